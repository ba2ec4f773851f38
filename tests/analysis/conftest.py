import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from acts_analysis.io.schemas import SAMPLES
from made_manifests import write_manifest


class Run:
    """A run folder in the real schema: one task of four instances, and one configuration with two seeds."""

    def __init__(self, path):
        self.path = path
        self.task = {"name": "sums", "split": "test", "suite": None, "revision": "r", "grader": "number"}
        self.task |= {"metric": "accuracy", "judge": None, "instances": [f"hash{i}" for i in range(4)]}
        self.config = {"config_id": "c", "model": "tiny", "task": "sums", "label": "baseline", "demos": 0}
        self.config |= {"demo_seed": 0, "orderings": 1, "seeds": 2, "current": True}
        self.manifest = {"name": "run", "job": {}, "libraries": {}, "models": [{"name": "tiny"}]}
        self.manifest |= {"samples_planned": 8, "tasks": [self.task], "configs": [self.config]}
        path.mkdir()
        self.save()

    def save(self):
        write_manifest(self.path, self.manifest)

    def row(self, instance, seed=0, correct=True, **changes):
        row = {"config_id": "c", "model": "tiny", "task": "sums", "label": "baseline", "demos": 0, "split": "test"}
        row |= {"instance_id": str(instance), "instance_hash": f"hash{instance}", "seed": seed, "ordering": 0}
        row |= {"correct": correct, "metric": "accuracy", "score": None if correct is None else float(correct)}
        row |= {"total_tokens": 10, "stop_reason": "model", "truncated": False, "simulated": False, "response": "4"}
        return row | changes

    def all_rows(self, **changes):
        return [self.row(i, seed, i + seed < 3, **changes) for i in range(4) for seed in range(2)]

    def write(self, rows, name="part-0.parquet"):
        (self.path / "samples").mkdir(exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, SAMPLES), self.path / "samples" / name)
        return self.path / "samples" / name


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run")


@pytest.fixture
def other_run(tmp_path):
    return Run(tmp_path / "other")
