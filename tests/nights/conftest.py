"""Nights for tests. Each is a copy of one real run with planted verdicts, and decodes nothing."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from acts_ray.results import nights as nights_module
from acts_ray.results.folder import RunFolder
from acts_ray.runs import run
from running import acts, job_file

JOB = {"tasks": {"name": "modarith", "depth": 3, "modulus": 11, "size": 200}, "methods": "baseline", "seeds": 1}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    assert acts("run", "--local", job_file(folder, **JOB), "--out", folder / "run", "--no-report").code == 0
    return folder


class Nights:
    def __init__(self, finished, out):
        self.finished, self.out, self.now = finished, out, datetime(2030, 1, 1, tzinfo=UTC) - timedelta(days=1)

    def plant(self, right, *, tokens=100, failed=0):
        """Store the next day's run, in which the first `right` of the 200 instances are right, and the last fail."""
        self.now += timedelta(days=1)
        folder = RunFolder(shutil.copytree(self.finished / "run", self.out / f"{self.now:%Y-%m-%d}"))
        parts = {name: folder.read_table(name) for name in folder.parts("samples")}
        order = sorted(each for table in parts.values() for each in table["instance_id"].to_pylist())
        correct = pl.col("instance_id").is_in(order[:right])
        for name, table in parts.items():
            rows = pl.DataFrame(table).with_columns(correct=correct, score=correct.cast(float), total_tokens=tokens)
            fails = pl.col("instance_id").is_in(order[len(order) - failed :])
            rows = rows.with_columns(
                pl.when(~fails).then(pl.col("correct", "score")), error=pl.when(fails).then(pl.lit("OOM"))
            )
            folder.write_table(name, rows.to_arrow().cast(table.schema))
        return folder

    def run(self, *options):
        job = self.finished / "job.yaml"
        return acts("run", "--local", job, "--nightly", "--out", self.out, "--no-report", *options)

    def night(self, right, *options, **planted):
        self.plant(right, **planted)
        with pytest.MonkeyPatch.context() as patch:
            if planted.get("failed"):  # or they would be tried again
                patch.setattr(run, "decode", lambda *_, **__: None)
            return self.run(*options)

    def codes(self, *rights):
        return [self.night(right).code for right in rights]

    def verdict(self, name):
        return json.loads((self.out / name / "verdict.json").read_text())

    def history(self):
        told = acts("history", self.out, "--json")
        assert told.code == 0, told.err
        return json.loads(told.out)

    def references(self):
        """For each night, the night that it took as the reference."""
        checks = (self.verdict(path.name)["checks"] for path in sorted(self.out.iterdir()))
        return [int(each[0]["old"][-2:]) if each else None for each in checks]


@pytest.fixture
def nights(finished, tmp_path, monkeypatch):
    nights = Nights(finished, tmp_path / "nights")
    monkeypatch.setattr(nights_module, "datetime", SimpleNamespace(now=lambda zone: nights.now))
    return nights
