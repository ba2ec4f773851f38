import os
from pathlib import Path

import polars as pl
import pytest

from acts_analysis import AnalysisError, load_samples, summarize

HEADER = b"task,instance_id,label,correct"


def test_only_the_current_jobs_rows_are_loaded(run):
    run.manifest["configs"].append(run.config | {"config_id": "old", "current": False})
    run.manifest["tasks"].append(run.task | {"name": "other", "instances": ["hash9"]})
    run.save()
    stale = [run.row(0, seed=2), run.row(0, ordering=1), run.row(9)]
    stale += [run.row(0, config_id="old"), run.row(0, config_id="unlisted")]
    run.write([*stale[:2], run.row(1), *stale[2:]])
    run.write([run.row(2, seed=1)], "part-1.parquet")
    assert load_samples(run.path, ["seed", "instance_id"]).rows() == [(0, "1"), (1, "2")]


def test_rows_take_the_manifests_names(run):
    run.write([run.row(0, label="old name"), run.row(1, model="old model")])
    assert summarize(load_samples(run.path)).select("model", "label", "n").rows() == [("tiny", "baseline", 2)]


def test_long_texts_are_loaded_only_when_asked_for(run):
    run.write(run.all_rows())
    columns = set(load_samples(run.path).columns)
    assert {"sample_id", "answer", "think_tokens"} <= columns
    assert not {"response", "candidates", "events"} & columns
    assert load_samples(str(run.path), ["response"]).rows() == [("4",)] * 8
    with pytest.raises(AnalysisError, match="got 'respons'; try 'response'"):
        load_samples(run.path, ["respons"])


def test_a_run_with_no_file_yet(run):
    assert summarize(load_samples(run.path)).is_empty()
    assert load_samples(run.path, ["label", "think_tokens"]).columns == ["label", "think_tokens"]


def test_a_file_replaced_while_it_is_read(run, monkeypatch):
    part = run.write([run.row(0)])
    newer = run.write(run.all_rows(), ".newer.parquet")
    plain_open = Path.open
    monkeypatch.setattr(
        "acts_analysis.io.manifest.check_run", lambda *_: None
    )  # it would be the first to open the part

    def open_then_replace(path, *args, **kwargs):
        handle = plain_open(path, *args, **kwargs)
        if path == part and newer.exists():
            os.replace(newer, part)
        return handle

    monkeypatch.setattr(Path, "open", open_then_replace)
    assert len(load_samples(run.path)) == 1
    assert len(load_samples(run.path)) == 8


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('{"format_version": 3}', "format version 3.*upgrade"),
        ('{"format_version": 1}', "no 'name'"),
        ('{"format_v', "not a run's manifest"),
        ("[]", "not a run's manifest"),
    ],
)
def test_a_bad_manifest(run, manifest, message):
    (run.path / "manifest.json").write_text(manifest)
    with pytest.raises(AnalysisError, match=f"manifest.json: .*{message}"):
        load_samples(run.path)


def test_a_configuration_listed_twice(run):
    run.manifest["configs"].append(run.config | {"label": "twin"})
    run.save()
    with pytest.raises(AnalysisError, match="listed twice"):
        load_samples(run.path)


def test_paths_that_hold_no_samples(run, tmp_path):
    run.write([]).write_bytes(b"not Parquet at all")
    (tmp_path / "notes.md").touch()
    for path, message in [
        (run.path, "part-0.parquet cannot be read"),
        (tmp_path, "no manifest.json"),
        (tmp_path / "absent", "No such file"),
        (tmp_path / "notes.md", "expected a run folder"),
    ]:
        with pytest.raises(AnalysisError, match=message):
            load_samples(path)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_spreadsheets_csv(tmp_path, separator):
    lines = ["task|instance_id|label|correct", 't|007|"a,b;c"|TRUE', "t|7|NA| false", "", "t|7.0|é|1", "t|8|é|", ""]
    path = tmp_path / "theirs [1].csv"
    path.write_bytes("\r\n".join(lines).replace("|", separator).encode("utf-8-sig"))
    assert load_samples(path, ["instance_id", "label", "correct", "score", "split"]).rows() == [
        ("007", "a,b;c", True, 1.0, "test"),
        ("7", "NA", False, 0.0, "test"),
        ("7.0", "é", True, 1.0, "test"),
        ("8", "é", None, None, "test"),
    ]


def test_another_harnesss_parquet(tmp_path):
    theirs = {"task": "t", "instance_id": [1, 2], "label": "a", "correct": [1.0, 0.0], "error": "", "mine": 5}
    pl.DataFrame(theirs | {"score": -3.2}).write_parquet(tmp_path / "theirs.parquet")
    samples = load_samples(tmp_path / "theirs.parquet")
    assert samples.select("instance_id", "correct", "score", "error", "mine").rows() == [
        ("1", True, 1.0, None, 5),
        ("2", False, 0.0, None, 5),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"task,id,label,correct\nt,1,a,1\n", "no column 'instance_id'; its columns are 'task', 'id'"),
        (HEADER + b"\nt,1,a,1\nt,2,a,maybe\n", "line 3: 'correct' should be true, false, 1 or 0, got 'maybe'"),
        (HEADER + b"\nt,1,a,0.5\n", "got '0.5'"),
        (HEADER + b"\nt,,a,1\n", "line 2: 'instance_id' is empty"),
        (HEADER + b",demos\nt,1,a,1,2.5\n", "'demos' should be a whole number"),
        (HEADER + b",total_tokens\nt,1,a,1,many\n", "'total_tokens' should be a whole number"),
        (HEADER + b",metric,score\nt,1,a,1,f1,85\n", "'score' should be a number from 0 to 1, got '85'"),
        (HEADER + b",metric,score\nt,1,a,1,f1,inf\n", "'score' should be a number from 0 to 1, got 'inf'"),
        (HEADER + b",correct\nt,1,a,1,0\n", "two columns named 'correct'"),
        (HEADER + b"\nt,1,a,1,0\n", "line 2: more values"),
        (HEADER + b"\nt,1,\xe9,1\n", "(?i:utf)"),
        (b"", "no rows"),
    ],
)
def test_a_bad_csv_is_named(tmp_path, content, message):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(AnalysisError, match=f"x.csv.*{message}"):
        load_samples(tmp_path / "x.csv")
