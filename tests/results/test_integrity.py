"""Damage to a run is noticed, with a way to recover, and never becomes a number."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import acts_analysis
from acts_ray.results import folder
from running import acts, samples, trace_tokens
from stored_runs import StoredRun

SAMPLES, TRACES = "samples/part-000000.parquet", "traces/part-000000.parquet"


@pytest.fixture
def checked(stored):
    """The release's run, once this version has written to it."""
    stored.resume()
    return stored


def flip_a_bit(path, share=0.5):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 1
    path.write_bytes(content)


def refusals(stored, tmp_path, commands=("report", "status")):
    """The one message that each command gives, with nothing stored changed."""
    before, messages = stored.files(), set()
    for command in commands:
        arguments = [stored.job, "--out", stored.path] if command == "run" else [stored.path]
        done = acts(command, *arguments, *["--out", tmp_path / "report"] * (command == "report"))
        assert (done.code, done.out) == (2, ""), done.err
        messages.add(" ".join(done.err.splitlines()[-1].split()))
    assert stored.files() == before
    (message,) = messages
    return message


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6, 0.999])
@pytest.mark.parametrize("part", [SAMPLES, TRACES])
def test_a_flipped_bit_is_noticed(checked, tmp_path, part, share):
    flip_a_bit(checked.path / part, share)
    message = refusals(checked, tmp_path, ["report", "status", "run", "grade"])
    assert f"{part} is damaged" in message and "move it out of the run and run the job again" in message


def test_the_library_notices_too(checked):
    flip_a_bit(checked.path / SAMPLES)
    for read in acts_analysis.load_samples, acts_analysis.read_results:
        with pytest.raises(acts_analysis.AnalysisError, match="does not match its checksum"):
            read(checked.path)


@pytest.mark.parametrize("migrated", [True, False], ids=["format 2", "format 1"])
@pytest.mark.parametrize("copy", ["samples/part-000000 (1).parquet", "traces/part-000007.parquet"])
def test_a_copied_part_is_noticed(stored, tmp_path, migrated, copy):
    if migrated:
        stored.resume()
    shutil.copy(stored.path / copy.partition("/")[0] / "part-000000.parquet", stored.path / copy)
    message = refusals(stored, tmp_path, ["report", "status", "run"])
    assert copy in message and "Move it out of the run" in message


@pytest.mark.parametrize("migrated", [True, False], ids=["format 2", "format 1"])
def test_a_deleted_part_of_traces_is_noticed(stored, tmp_path, migrated):
    if migrated:
        stored.resume()
    (stored.path / TRACES).unlink()
    assert "run the job again" in refusals(stored, tmp_path)


@pytest.mark.parametrize("lost", [SAMPLES, TRACES, "manifest.json", "checksums.json"])
def test_running_the_job_again_makes_what_was_lost(checked, tmp_path, lost):
    same = ["sample_id", "response", "correct", "total_tokens"]
    rows, traces = samples(checked.path).select(same), trace_tokens(checked.path)
    (checked.path / lost).unlink()
    assert f"{lost} is missing" in refusals(checked, tmp_path)
    assert checked.resume().samples_done == 70
    assert_frame_equal(samples(checked.path).select(same), rows)
    # Either may be the longer, since a trace goes on while it is probed.
    again = trace_tokens(checked.path).items()
    assert all(traces[key][: len(tokens)] == tokens[: len(traces[key])] for key, tokens in again)
    assert acts("report", checked.path).code == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda manifest: manifest.pop("tasks"), "it has no 'tasks'"),
        (lambda manifest: manifest["configs"][0].update(seeds="2"), "configs.0.seeds"),
        (lambda manifest: manifest["configs"][0].update(seeds=0), "configs.0.seeds"),
        (lambda manifest: manifest["configs"].append(manifest["configs"][0]), "listed twice"),
        (lambda manifest: manifest["configs"][0].update(task="other"), "'other', which is not listed"),
    ],
)
def test_every_reader_gives_one_verdict_on_a_bad_manifest(checked, tmp_path, change, words):
    manifest = json.loads((checked.path / "manifest.json").read_text())
    change(manifest)
    (checked.path / "manifest.json").write_text(json.dumps(manifest))
    assert words in refusals(checked, tmp_path, ["report", "status", "recommend", "run", "grade"])


class Killed(BaseException):
    pass


def test_a_kill_between_any_two_writes_of_a_migration_and_an_edit_loses_nothing(tmp_path, monkeypatch, no_decoding):
    put, left = folder.put, [None]

    def put_until_killed(path, content):
        if left[0] == 0:
            raise Killed
        left[0] = left[0] and left[0] - 1
        put(path, content)

    monkeypatch.setattr(folder, "put", put_until_killed)
    whole = StoredRun(tmp_path / "whole")
    whole.resume()
    for writes in range(100):
        stored, left[0] = StoredRun(tmp_path / str(writes)), writes
        try:
            stored.resume(**{"budget.think": 40})
            break
        except Killed:
            left[0] = None
        assert len(acts_analysis.load_samples(stored.path)) <= 70
        assert stored.resume().samples_done == 70
        assert_frame_equal(samples(stored.path), samples(whole.path))
    assert 5 < writes < 99


def test_arrow_is_given_no_python_file(checked, monkeypatch):
    """With one, `acts show` aborted on about one exit in six: a race, which no quick test could lose for certain."""
    given, parquet_file = [], pq.ParquetFile
    monkeypatch.setattr(pq, "ParquetFile", lambda source: given.append(type(source)) or parquet_file(source))
    assert acts("show", checked.path, samples(checked.path)["sample_id"][0]).code == 0
    assert set(given) == {pa.OSFile}
