"""Large commits go through writer actors. Here every commit counts as large."""

import json
import shutil

import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_analysis.io.checksums import checksum
from acts_analysis.io.schemas import TRACES
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import read_status
from acts_ray.runtime import writers
from clusters.nodes import until
from running import SIM, run_locally, samples, trace_tokens

JOB = SIM | {"tasks": {"name": "modarith", "size": 40}}


@pytest.fixture
def eager(monkeypatch):
    """Has the driver wait for its writers to start, and gives the parts that it stored itself."""
    own, parts_for, write_table = [], writers.Writers.parts_for, RunFolder.write_table
    for name, value in {"LEAST_BYTES": 0, "PART_BYTES": 40_000, "MOST_WRITERS": 2}.items():
        monkeypatch.setattr(writers, name, value)
    monkeypatch.setattr(writers.Writers, "parts_for", lambda *given: until(lambda: parts_for(*given), "a writer"))
    monkeypatch.setattr(RunFolder, "write_table", lambda *given: (own.append(given[1]), write_table(*given))[1])
    return own


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    run_locally(JOB, out=(out := tmp_path_factory.mktemp("plain")), report=False)
    return out


def assert_whole(run, plain):
    assert read_status(run).is_complete  # this verifies every checksum
    assert all(len(versions) == 1 for versions in json.loads((run / "checksums.json").read_text()).values())
    assert_frame_equal(samples(run), samples(plain))
    assert trace_tokens(run) == trace_tokens(plain)


def test_writers_store_a_run_that_can_grow(ray_cluster, eager, plain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not where Ray's workers start
    acts_ray.run(JOB | {"seeds": 1}, out=".", report=False)
    assert not [name for name in eager if name.startswith(("samples", "traces"))]
    assert len(list(tmp_path.glob("traces/*.parquet"))) > 1
    run_locally(JOB, out=tmp_path, report=False)
    assert_whole(tmp_path, plain)


def test_a_writer_that_does_not_find_the_drivers_lease_stores_nothing(
    ray_cluster, eager, plain, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(RunFolder, "holder", "another")
    acts_ray.run(JOB, out=tmp_path, report=False)
    assert "lease is not its driver's" in capsys.readouterr().err
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/part-*")} == set(eager)
    assert_whole(tmp_path, plain)


@pytest.mark.parametrize("count", [1, 2, 4, 8, 16])
def test_each_part_of_a_commit_holds_whole_traces(plain, count):
    folder = RunFolder(plain)
    rows = pa.concat_tables(map(folder.read_table, folder.parts("traces")))
    parts = [writers.share(rows, index, count) for index in range(count)]
    units = [set(part["unit_id"].to_pylist()) for part in parts]
    assert sum(map(len, parts)) == len(rows) and sum(map(len, units)) == len(set().union(*units)) == 80
    assert max(map(len, units)) <= 2.5 * 80 / count


def test_a_kill_before_a_writer_replaces_an_empty_part_leaves_the_run_sound(plain, tmp_path):
    def killed():
        raise KeyboardInterrupt

    folder, name = RunFolder(shutil.copytree(plain, tmp_path / "run")), "traces/part-000001.parquet"
    folder.write_table(name, TRACES.empty_table())
    with pytest.raises(KeyboardInterrupt):
        folder.add_parts({name: checksum(b"its next version")}, killed)
    assert read_status(folder.path).is_complete
