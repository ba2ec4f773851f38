"""A tune through `acts submit` on sixteen simulated replicas, of which one node's are killed."""

from clusters.faults import ACTS
from clusters.nodes import Cluster, until
from tuned_jobs import MODEL, write_job, write_prompts

BATCH, STEP_S = 4, 0.05
CHANGES = {"tune": {"max_loss": 0.03}, "replicas": 16}


def disturbed_tune(folder):
    """Give the run's folder."""
    write_prompts(folder, 700)
    slow = MODEL | {"gpus": 1, "max_batch": BATCH, "options": MODEL["options"] | {"step_time": STEP_S}}
    with Cluster() as cluster:
        cluster.start(4, 4, 4, 4)
        options = ["--address", cluster.url, "--out", folder / "there", "--no-report", "--tune"]
        client = cluster.spawn("client", *ACTS, "submit", write_job(folder, models=slow, **CHANGES), *options)
        until(lambda: "16 running" in client.log.read_text(), "all replicas to load", 300)
        cluster.add_worker(cluster.kill_worker(cluster.replicas()[0].node))
        assert client.wait(600) == 0 and "its node is gone" in client.log.read_text(), client.log.read_text()
    return folder / "there"
