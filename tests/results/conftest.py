import pytest

from stored_runs import StoredRun


@pytest.fixture
def stored(tmp_path):
    return StoredRun(tmp_path)


@pytest.fixture
def no_decoding(monkeypatch):
    monkeypatch.setattr("acts_ray.runtime.launcher.Launcher.run", lambda *_, **__: pytest.fail("it asked for replicas"))
