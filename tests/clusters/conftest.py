import shutil
import sys

import pytest

from clusters.nodes import Cluster
from clusters.store import Store


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("weed"):
        pytest.skip("needs Linux, and SeaweedFS's `weed` on the PATH")
    with Store(tmp_path_factory.mktemp("s3")) as started:
        yield started


@pytest.fixture
def s3(store, monkeypatch, request):
    """A URI of this test's own."""
    for name, value in store.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://runs/{request.node.originalname}"


@pytest.fixture(scope="package")
def orders(tmp_path_factory):
    return tmp_path_factory.mktemp("orders")


@pytest.fixture(scope="package")
def cluster(store, orders):
    """A head, a worker with two logical GPUs, and a worker with one."""
    with Cluster(store.environment | {"ACTS_TEST_ORDERS": str(orders)}) as started:
        yield started.start(2, 1)
