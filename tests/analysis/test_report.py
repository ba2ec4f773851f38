import csv
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import AnalysisError, load_samples, summarize, write_report


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def has_note(report, *words):
    return any(all(word in note for word in words) for note in report.notes)


def test_a_finished_run(run, tmp_path):
    run.write(run.all_rows())
    report = write_report([run.path], tmp_path / "new" / "report")
    (row,) = read(tmp_path / "new" / "report" / "summary.csv")
    assert list(row)[:9] == ["model", "task", "label", "demos", "n", "accuracy", "ci_low", "ci_high", "mean_tokens"]
    assert (row["model"], row["n"], row["accuracy"], row["mean_tokens"]) == ("tiny", "4", "0.625", "10.0")
    assert_frame_equal(report.summary, summarize(load_samples(run.path)))
    assert len(report.notes) == 1
    assert has_note(report, "Wilson", "1 of 1")
    assert report.win_rates.is_empty()


def test_a_run_with_no_file_yet(run, tmp_path):
    report = write_report([run.path], tmp_path)
    assert (tmp_path / "summary.csv").read_text().startswith("model,task,label,demos,n,")
    assert report.summary.is_empty()
    assert has_note(report, "8 of 8 samples missing")


def test_notes_say_what_is_left_out(run, tmp_path):
    rows = [run.row(0), run.row(1, correct=None, error="out of memory"), run.row(2, correct=None)]
    rows += [run.row(2, 1, correct=None), run.row(3, split="dev")]
    run.write([row | {"simulated": True} for row in rows])
    report = write_report([run.path], tmp_path)
    assert has_note(report, "3 of 8 samples missing")
    assert has_note(report, "failed to run: 1 ")
    assert has_note(report, "no verdict", ": 2 ")
    assert has_note(report, "split", ": 1 ")
    assert has_note(report, "Simulated", "tiny")


def test_a_copied_file_is_noticed(run, tmp_path):
    run.write(run.all_rows())
    run.write(run.all_rows()[:3], "copy.parquet")
    assert has_note(write_report([run.path], tmp_path), "3 more than its 8 planned")


def test_the_split_into_files_changes_nothing(run, other_run, tmp_path):
    rng = np.random.default_rng(0)
    rows = [run.row(i, s, rng.random() < 0.5, score=rng.random(), metric="f1") for i in range(120) for s in range(3)]
    for each in (run, other_run):
        each.task["instances"] = [f"hash{i}" for i in range(120)]
        each.config["seeds"] = 3
        each.save()
    run.write(rows)
    for part in range(7):
        other_run.write(rows[::-1][part::7], f"part-{part}.parquet")
    assert write_report([run.path], tmp_path / "a").summary["interval"].item() == "bootstrap"
    write_report([other_run.path], tmp_path / "b")
    assert (tmp_path / "a" / "summary.csv").read_bytes() == (tmp_path / "b" / "summary.csv").read_bytes()


def test_runs_and_files_go_side_by_side(run, tmp_path):
    run.write(run.all_rows())
    (tmp_path / "theirs.csv").write_text("task,instance_id,label,correct\nsums,0,baseline,1\n")
    report = write_report([tmp_path / "theirs.csv", run.path], tmp_path)
    assert report.summary.select("model", "accuracy").rows() == [("tiny", 0.625), ("unknown", 1.0)]
    assert has_note(report, "sums", "different numbers of instances")


def test_runs_with_the_same_cell_are_refused(run, other_run, tmp_path):
    run.write(run.all_rows())
    other_run.write(run.all_rows())
    with pytest.raises(AnalysisError, match=r"run and .*other both have model 'tiny', task 'sums', label 'baseline'"):
        write_report([run.path, other_run.path], tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_text_does_not_become_a_formula(tmp_path):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tx"]
    labels = [*formulas, 'a=b, "c"']
    samples = pl.DataFrame({"task": "t", "instance_id": "1", "label": labels, "correct": True})
    samples.write_parquet(tmp_path / "in.parquet")
    report = write_report([tmp_path / "in.parquet"], tmp_path)
    assert {row["label"] for row in read(tmp_path / "summary.csv")} == {"'" + f for f in formulas} | {'a=b, "c"'}
    assert set(report.summary["label"]) == set(labels)


def test_win_rates_name_their_judge_and_do_not_outlive_their_task(run, tmp_path):
    rng = np.random.default_rng(0)
    run.task |= {"metric": "win_rate", "judge": "my-judge", "instances": [f"hash{i}" for i in range(150)]}
    run.save()
    scores = rng.random(150)
    texts = [{"response": "é" * rng.integers(200), "meta": json.dumps({"difficulty": rng.normal()})} for _ in scores]
    run.write([run.row(i, metric="win_rate", score=scores[i], gold="x" * 100, **texts[i]) for i in range(150)])
    report = write_report([run.path], tmp_path)
    (row,) = read(tmp_path / "win_rates.csv")
    assert (row["judge"], row["lc_terms"]) == ("my-judge", "length and difficulty")
    assert float(row["win_rate"]) == pytest.approx(scores.mean())
    assert float(row["lc_low"]) < float(row["lc_win_rate"]) < float(row["lc_high"])
    assert has_note(report, "my-judge", "leaderboard")

    run.write(run.all_rows())
    write_report([run.path], tmp_path)
    assert not (tmp_path / "win_rates.csv").exists()


def test_an_output_folder_that_cannot_be_made(run, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(AnalysisError, match="taken: File exists"):
        write_report([run.path], tmp_path / "taken")


def test_the_package_stands_alone():
    code = "import sys, acts_analysis; assert not {'acts_ray', 'ray', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
