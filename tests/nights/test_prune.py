"""`acts prune` deletes traces, and nothing that the samples need."""

import json
import shutil
from itertools import count

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis.io.layout import PRUNED
from acts_analysis.report.finder import Query
from acts_analysis.report.live import LivePage
from acts_analysis.report.options import Options
from acts_ray.results.cut_offs import CutOffs
from acts_ray.results.folder import RunFolder
from running import acts, all_samples, job_file, samples
from stored_runs import RELEASE

# Budgets that cut some traces in their thinking alone, and others in their answer too.
CUT = {
    "models": {"id": "sim", "options": {"think_length": 40, "answer_length": 16}},
    "budget": {"think": 30, "answer": 40},
}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoded")
    job = job_file(folder, **CUT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("acts_ray.results.writer.SEAL_BYTES", 1)  # so that there are several parts
        for seeds in (3, 4, 2):
            assert resume(job, folder / "run", "--set", f"seeds={seeds}").code == 0
    return folder


@pytest.fixture
def night(decoded, tmp_path):
    shutil.copy(decoded / "job.yaml", tmp_path)
    return shutil.copytree(decoded / "run", tmp_path / "nights/2030-01-01")


def resume(job, run, *options):
    return acts("run", job, "--local", "--no-report", "--out", run, *options)


def prune(night, *options):
    return acts("prune", night.parent, "--keep", 0, *options)


def status(run):
    told = acts("status", run, "--json")
    assert told.code == 0, told.err
    return {key: value for key, value in json.loads(told.out).items() if key.startswith("samples") or "tokens" in key}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def with_traces(out):
    return sorted({int(path.parts[-3][-2:]) for path in out.glob("*/traces/*.parquet")})


def cut_offs(run):
    CutOffs(RunFolder(run)).mark(rows := all_samples(run).to_dicts())
    return [(each["truncated"], each["cut_off"]) for row in rows for each in row["candidates"]]


def test_it_spares_the_latest_the_unfinished_and_those_that_the_gate_tests_against(nights):
    assert nights.codes(160, 159, 158, 120, 120) == [0, 0, 0, 1, 1]
    manifest = nights.plant(160).path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"samples_planned": 400}))
    assert nights.codes(120) == [1]
    history, before = nights.history(), files(nights.out)
    assert "Would delete the traces of 3 nights" in acts("prune", nights.out, "--keep", 1, "--dry-run").out
    assert [acts("prune", nights.out, *keep).code for keep in ([], ["--keep", -1], ["--keep", 9])] == [2, 2, 0]
    assert files(nights.out) == before

    assert acts("prune", nights.out, "--keep", 1).code == 0
    assert with_traces(nights.out) == [1, 3, 6, 7]
    for index in (1, 3, 4):
        history["nights"][index]["pruned"] = True
    assert nights.history() == history
    assert acts("accept", nights.out, "2030-01-04").code == 0
    assert nights.codes(120, 90) == [0, 1]


def test_a_pruned_night_is_whole(night, decoded):
    before, marks = status(night), cut_offs(night)
    assert {(True, True), (True, False)} <= set(marks)
    assert (prune(night).code, with_traces(night.parent)) == (0, [])
    assert (status(night), cut_offs(night)) == (before, marks)
    assert "; 0 verdicts changed" in acts("grade", night).out
    assert_frame_equal(all_samples(night), all_samples(decoded / "run"))
    assert "were pruned" in acts("report", night).out
    assert acts("compare", decoded / "run", night).code == 0
    shown = acts("show", night, samples(night)["sample_id"][0])
    assert (shown.code, "was pruned" in shown.out, "Verdict" in shown.out) == (0, True, True)
    finder, row = LivePage([night], Options(resamples=100)).edition.finder, samples(night).row(0, named=True)
    assert finder.search(Query(find=row["sample_id"]))["total"] == 1
    assert finder.open(row["sample_id"])["sample"]["response"] == row["response"]


def test_a_job_may_do_all_but_decode_in_a_pruned_night(night, tmp_path):
    assert prune(night).code == 0
    job, before, rows = tmp_path / "job.yaml", files(night), all_samples(night)
    for change in ("methods=[baseline, wait]", "budget.think=99", "seeds=5"):
        refused = resume(job, night, "--set", change)
        assert (refused.code, "was pruned" in refused.err, files(night) == before) == (2, True, True), refused.err
    assert [resume(job, night, "--set", f"seeds={seeds}").code for seeds in (2, 4)] == [0, 0]
    assert_frame_equal(samples(night), rows)


@pytest.mark.parametrize("lost", [["manifest.json"], ["checksums.json"], [PRUNED], ["checksums.json", PRUNED]])
def test_it_stays_pruned_when_a_file_is_lost(night, tmp_path, lost):
    assert prune(night).code == 0
    job, rows = tmp_path / "job.yaml", all_samples(night)
    for name in lost:
        (night / name).unlink()
    assert resume(job, night).code == 0
    assert "was pruned" in resume(job, night, "--set", "seeds=5").err
    assert acts("grade", night).code == (2 if PRUNED in lost else 0)
    assert_frame_equal(all_samples(night), rows)


@pytest.mark.parametrize("old_format", [False, True])
def test_a_kill_at_any_write_leaves_a_whole_night(decoded, tmp_path, monkeypatch, old_format):
    source, job = (RELEASE if old_format else decoded) / "run", (RELEASE if old_format else decoded) / "job.yaml"
    before, rows, marks, attempt = status(source), all_samples(source), cut_offs(source), RunFolder._try
    for last in count():
        night, writes = shutil.copytree(source, tmp_path / f"{last}/2030-01-01"), count()

        def mortal(self, verb, *arguments, last=last, writes=writes):
            if verb in ("write", "delete") and next(writes) >= last:
                raise Killed
            return attempt(self, verb, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(RunFolder, "_try", mortal)
            try:
                assert prune(night).code == 0
                break
            except Killed:
                pass
        assert status(night) == before
        if last % 2:
            assert resume(job, night).code == 0
        assert (prune(night).code, with_traces(night.parent), status(night)) == (0, [], before)
        assert_frame_equal(all_samples(night), rows)
        assert cut_offs(night) == marks
    assert (last > 7, with_traces(night.parent)) == (True, [])
    assert len(pl.read_parquet(night / "samples/*.parquet")) == before["samples_done"]


def test_a_night_that_is_in_use_or_damaged_is_left_and_stops_no_other(night):
    damaged, _ = (shutil.copytree(night, night.with_name(f"2030-01-0{day}")) for day in (2, 3))
    part = damaged / "samples/part-000000.parquet"
    part.write_bytes(part.read_bytes().replace(b"PAR1", b"PAR0", 1))
    with RunFolder(night).writing():
        ended = prune(night)
    assert (ended.code, with_traces(night.parent)) == (2, [1, 2])
    assert ("another acts process" in ended.out, "is damaged" in ended.out) == (True, True)
