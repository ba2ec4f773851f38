"""A folder of nights in an object store."""

import json
from concurrent.futures import ThreadPoolExecutor

from acts_analysis.io.locations import locate, parts_of
from acts_ray.results.nights import folder_for_tonight
from acts_ray.runs.plan import make_plan
from running import SIM, acts, job_file


def checkpoint(step):
    return {"id": "sim", "name": f"step-{step}", "options": {"think_length": 20 + step}}


def test_checkpoints_that_start_together_get_a_folder_each(s3):
    plans = [make_plan(SIM | {"models": checkpoint(step)}) for step in range(6)]
    with ThreadPoolExecutor(len(plans)) as pool:
        first, again = (list(pool.map(lambda plan: str(folder_for_tonight(s3, plan)), plans)) for _ in "12")
    assert (len(set(first)), again) == (6, first)


def test_nights_are_judged_pruned_and_reported(s3, tmp_path):
    for step in range(3):
        job = job_file(tmp_path, models=checkpoint(step))
        options = ["--nightly", "--max-loss", 0.5, "--junit", f"{s3}/ci.xml"]
        ended = acts("run", job, "--local", "--no-report", "--out", s3, *options)
        assert ended.code == 0, ended.err
    assert b"of step-2 on" in locate(f"{s3}/ci.xml").read_bytes()
    assert acts("prune", s3, "--keep", 1).code == 0
    nights = json.loads(acts("history", s3, "--json").out)["nights"]
    assert [(night["state"], night["models"][0]["line"]) for night in nights] == [("passed", "step-0 → step-2")] * 3
    assert [len(parts_of(locate(s3) / night["night"], "traces")) for night in nights] == [1, 0, 1]
    assert acts("status", f"{s3}/{nights[1]['night']}").code == 0
    assert "acts history" in acts("status", s3).err
    assert acts("report", s3).code == 0
    assert locate(f"{s3}/report/figures/trend.svg").is_file()
