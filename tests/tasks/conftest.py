import json

import pytest

from acts_ray.support.errors import InputError
from acts_ray.tasks import load_tasks


@pytest.fixture
def load_all(tmp_path):
    return lambda data_dir=None, **entry: load_tasks(entry, folder=tmp_path, data_dir=data_dir)


@pytest.fixture
def load(load_all):
    def one(**entry):
        (task,) = load_all(**entry)
        return task

    return one


@pytest.fixture
def refusal(load_all):
    """The error that an entry gets."""

    def refused(**entry):
        with pytest.raises(InputError) as caught:
            load_all(**entry)
        return caught.value

    return refused


@pytest.fixture
def write(tmp_path):
    """Write bytes, text or rows in the job's folder. Rows take the format of the extension."""

    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".parquet") and isinstance(content, list):
            import pyarrow as pa
            import pyarrow.parquet as pq

            pq.write_table(pa.Table.from_pylist(content), path)
            return name
        if not isinstance(content, str | bytes):
            content = json.dumps(content) if name.endswith(".json") else "\n".join(map(json.dumps, content))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return written


@pytest.fixture
def offline_datasets(monkeypatch, tmp_path):
    """`datasets`, with no network and a cache of its own."""
    import datasets
    import huggingface_hub.constants

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    return datasets
