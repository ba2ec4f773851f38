"""Runs on a real S3 server, and the lease that keeps a second driver off them."""

import json
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_analysis import AnalysisError, load_samples
from acts_analysis.io.locations import ObjectPath, locate
from acts_analysis.report.finder import Query
from acts_analysis.report.live import LivePage
from acts_analysis.report.options import Options
from acts_ray.results import lease
from acts_ray.results.folder import RunFolder
from running import SIM, acts, job_file, samples


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    for name, seconds in (("RENEW_S", 0.2), ("EXPIRY_S", 2.0), ("SETTLE_S", 0.05)):
        monkeypatch.setattr(lease, name, seconds)


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    return str(tmp_path / "run") if request.param == "disk" else request.getfixturevalue("s3")


def test_every_command_works_on_s3_as_on_a_disk(s3, tmp_path):
    job, local = job_file(tmp_path), tmp_path / "run"
    assert acts("run", "--local", job, "--out", s3, "--limit", 3, "--no-report").code == 0
    resumed = acts("run", "--local", job, "--out", s3 + "/")
    assert (resumed.code, f"{s3}/report/index.html" in resumed.out) == (0, True), resumed.err
    acts("run", "--local", job, "--out", local)
    rows = samples(local)
    assert_frame_equal(load_samples(s3, rows.columns).sort("sample_id"), rows)
    tables = sorted(path.name for path in (local / "report").glob("*.csv"))
    assert sorted(path.name for path in (locate(s3) / "report").glob("*.csv")) == tables
    for name in ("summary.csv", "comparisons.csv", "spikes.csv"):
        assert (locate(s3) / "report" / name).read_bytes() == (local / "report" / name).read_bytes()
    status, twin = (json.loads(acts("status", run, "--json").out) for run in (s3, local))
    assert status == twin | {"run": s3} | {measured: status[measured] for measured in ("hours", "models")}
    assert acts("show", s3, rows["sample_id"][0]).out == acts("show", local, rows["sample_id"][0]).out
    remote, near = (LivePage([locate(run)], Options(resamples=100)).edition.finder for run in (s3, local))
    assert remote.search(Query(find="so so")) == near.search(Query(find="so so"))
    assert remote.open(rows["sample_id"][0]) == near.open(rows["sample_id"][0])
    assert "0 verdicts changed" in acts("grade", s3).out
    assert acts("compare", local, s3).code == 0
    assert acts("report", f"{s3}/report/../x").code == 2
    assert not (locate(s3) / lease.NAME).exists()


def test_another_harnesss_file_is_read_from_s3(s3):
    (locate(s3) / "theirs.csv").write_bytes(b"task;instance_id;label;correct\nt;007;a;1\nt;7;a;0\n")
    assert load_samples(f"{s3}/theirs.csv")["instance_id"].to_list() == ["007", "7"]


def test_a_reader_gets_one_whole_version_of_a_file_that_keeps_growing(place):
    folder, name, done = RunFolder(place), "samples/part-000000.parquet", threading.Event()

    def grow():
        size = 0
        while not done.wait(0.03):
            size += 500
            folder.write_table(name, pa.table({"row": range(size), "size": [size] * size}))

    with folder.writing():
        folder.write_table(name, pa.table({"row": [0], "size": [1]}))
        (writer := threading.Thread(target=grow)).start()
        seen = set()
        try:
            for turn in range(100_000):
                table = pl.DataFrame(RunFolder(place).read_table(name, ["row", "size"] if turn % 2 else None))
                assert table["row"].to_list() == list(range(len(table)))
                assert set(table["size"]) == {len(table)}
                seen.add(len(table))
                if len(seen) == 30:
                    break
        finally:
            done.set()
            writer.join()
    assert len(seen) == 30


def rewrite_lease(place, **changes):
    path = locate(place) / lease.NAME
    path.write_bytes(json.dumps(json.loads(path.read_bytes()) | changes).encode())


def leave_lease(place, **changes):
    """As a driver that was killed does."""
    with RunFolder(place).writing():
        content = (locate(place) / lease.NAME).read_bytes()
    (locate(place) / lease.NAME).write_bytes(content)
    rewrite_lease(place, **changes)


def test_a_second_driver_is_refused_here_and_from_another_machine(place, monkeypatch):
    with RunFolder(place).writing():
        with pytest.raises(acts_ray.InputError, match="another acts process"), RunFolder(place).writing():
            pass
        ours = lease._machine()
        main = threading.current_thread()
        monkeypatch.setattr(lease, "_machine", lambda: "other" if threading.current_thread() is main else ours)
        monkeypatch.setattr("acts_ray.results.folder.FileLock.acquire", lambda *_, **__: threading.Lock())
        with pytest.raises(acts_ray.InputError, match="another acts process"), RunFolder(place).writing():
            pass


def test_a_dead_driver_of_this_machine_delays_nothing(place, monkeypatch, capsys):
    monkeypatch.setattr(lease, "EXPIRY_S", 3600.0)
    leave_lease(place, started=0)  # its process id now belongs to another
    with RunFolder(place).writing():
        assert "waiting" not in capsys.readouterr().err


def test_a_dead_driver_of_another_machine_is_waited_out(place, capsys):
    leave_lease(place, machine="other", host="gone", renewed=time.time() + 10_000)  # its clock was wrong
    with RunFolder(place).writing():
        assert "a driver on gone holds this run" in capsys.readouterr().err


def test_a_driver_that_has_lost_its_lease_writes_nothing(place, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", 3600.0)
    with (folder := RunFolder(place)).writing():
        folder.write("manifest.json", b"first")
        rewrite_lease(place, id="the taker's")
        with pytest.raises(acts_ray.ActsError, match="lost its lease"):
            folder.write("manifest.json", b"second")
    assert folder.read("manifest.json") == b"first"
    assert b"the taker's" in folder.read(lease.NAME)


def test_of_two_drivers_that_found_no_lease_on_s3_the_first_keeps_it(s3, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_S", 3600.0)
    first, late = RunFolder(s3), lease.Lease(locate(s3), locked=False)
    renew = late._renew
    with ExitStack() as stack:
        # The first claims the run between the other's read and its write.
        monkeypatch.setattr(late, "_renew", lambda *seen: (stack.enter_context(first.writing()), renew(*seen)))
        with pytest.raises(acts_ray.InputError, match="another acts process"), late.held():
            pass
        first.write("manifest.json", b"still its own")


def test_a_store_that_stays_down_ends_the_run(s3, store):
    with (folder := RunFolder(s3)).writing(patience=1):
        store.down = True
        try:
            with pytest.raises(acts_ray.ActsError, match=r"cannot write .* What was committed is intact"):
                folder.write("manifest.json", b"")
        finally:
            store.down = False


def test_a_wrong_key_is_refused_before_any_work_and_is_not_shown(s3, store, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.environment["AWS_ENDPOINT_URL"].replace("127.0.0.1", "localhost"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    result = acts("run", "--local", job_file(tmp_path), "--out", s3)
    assert (result.code, "cannot write a run there" in result.err, "hunter2" in result.err) == (2, True, False)


@pytest.mark.parametrize("uri", ["s3://key:hunter2@bucket/run", "s3://b/run?key=hunter2", "s3://", "hdfs://hunter2/x"])
def test_a_uri_holds_a_bucket_and_a_path_only(uri):
    with pytest.raises(AnalysisError) as refusal:
        locate(uri)
    assert "hunter2" not in str(refusal.value)


def test_a_uri_that_went_through_path_is_no_folder(tmp_path):
    assert locate(type(tmp_path)("gs://bucket/a/b")) == ObjectPath("gs", "bucket/a/b")


def test_a_night_is_compared_with_the_last_that_passed(place, tmp_path):
    def night(job, *arguments):
        return acts("run", "--local", job_file(tmp_path, **job), "--no-report", "--out", *arguments)

    (tmp_path / "mine.csv").write_text("\n".join(["question,answer", *(f"Number {n}?,1" for n in range(40))]))
    (tmp_path / "graders.py").write_text("def long(answer, gold):\n    return len(answer) > 60\n")
    job = SIM | {"tasks": {"name": "mine", "path": "mine.csv", "grader": "graders:long"}, "methods": "baseline"}
    bad, good = (job | {"models": {"id": "sim", "options": {"answer_length": n, "spread": 0}}} for n in (1, 30))
    first = night(bad, place, "--nightly")
    assert (first.code, "nothing to compare with" in first.out) == (0, True), first.err
    assert RunFolder(f"{place}/{datetime.now(UTC):%Y-%m-%d}").parts("samples")

    assert night(good, f"{place}/2020-01-01").code == 0
    unfinished = RunFolder(f"{place}/2020-01-02")
    with unfinished.writing():
        unfinished.save_checksums()
        unfinished.write("manifest.json", RunFolder(f"{place}/2020-01-01").read("manifest.json"))
    again = night(bad, place, "--nightly")
    assert (again.code, f"Against {place}/2020-01-01" in again.out) == (1, True)
    assert "Regression: against the reference" in again.out
