import os
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings

pytest_plugins = ["browsing"]
_DRAWING = ("test_history", "test_nights_on_s3", "test_walkthroughs")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_worker_niceness", "0")  # or the other test process starves the replicas


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so do all that share the cluster."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("cluster" if "ray_cluster" in item.fixturenames else item.path.stem))


@pytest.fixture(autouse=True)
def _figures_only_where_tested(request, monkeypatch):
    """Writing figures takes most of a small report's time."""
    if request.path.parent.name not in ("analysis", "report") and request.path.stem not in _DRAWING:
        monkeypatch.setattr("acts_analysis.report.page.FILED", 0)


@pytest.fixture(scope="session")
def ray_cluster():
    """One real Ray for the whole test run. `acts_ray.run` joins it, and so do commands given its address."""
    import ray

    context = ray.init(address="local", num_cpus=2, include_dashboard=False, log_to_driver=False)
    yield context.address_info["gcs_address"]
    ray.shutdown()


@pytest.fixture(scope="session")
def real_servers(tmp_path_factory):
    """Gives `vllm` or `llama.cpp`, started on first use."""
    from real_model import SMALL
    from servers.conversion import write_gguf
    from servers.real import llama_server, vllm_server

    starts = {
        "vllm": lambda: vllm_server(SMALL),
        "llama.cpp": lambda: llama_server(write_gguf(tmp_path_factory.mktemp("gguf") / "smollm2.gguf")),
    }
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(starts[name]()))
