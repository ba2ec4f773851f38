import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_analysis import AnalysisError, load_samples, summarize, write_report
from acts_analysis.support.labels import short_labels
from running import acts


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


@pytest.mark.parametrize(("cut", "warned"), [(1, False), (2, True)])
def test_a_budget_that_often_cuts_replies_off_is_named_first(run, tmp_path, cut, warned):
    run.write([row | {"truncated": int(row["instance_id"]) < cut} for row in run.all_rows()])
    assert has_note(write_report([run.path], tmp_path), "cut off over 25%", "1 of 1") == warned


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
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=x"]
    labels = [*formulas, 'a=b, "c"']
    samples = pl.DataFrame({"task": "t", "instance_id": "1", "label": labels, "correct": True})
    samples.write_parquet(tmp_path / "in.parquet")
    report = write_report([tmp_path / "in.parquet"], tmp_path)
    assert {row["label"] for row in read(tmp_path / "summary.csv")} == {"'" + f.strip() for f in formulas} | {
        labels[-1]
    }
    assert set(report.summary["label"]) == set(map(str.strip, labels))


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


def test_stale_files_go_and_a_users_own_stay(run, tmp_path):
    out, outside = tmp_path / "report", tmp_path / "outside.csv"
    run.write(run.all_rows())
    write_report([run.path], out)
    (figure,) = out.glob("figures/accuracy-*.svg")
    assert (out / "pass_at_k.csv").exists()
    own = [out / "notes.csv", out / "figures" / "mine.svg", out / "spread.csv"]  # the last was ours, and is edited
    for path in own:
        path.write_text("mine")
    # The list of our files is itself a file that anyone could have written.
    ledger = json.loads((out / ".report.json").read_text())
    shutil.copy(out / "summary.csv", outside)
    (out / ".report.json").write_text(json.dumps(ledger | {"../outside.csv": ledger["summary.csv"]}))

    (tmp_path / "theirs.csv").write_text("task,instance_id,label,correct\nother,0,baseline,1\n")
    write_report([tmp_path / "theirs.csv"], out)
    assert not figure.exists() and not (out / "pass_at_k.csv").exists()
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert outside.exists()


def sweep(tmp_path, cells, instances=200):
    """A file of samples. `cells` maps a label to its share of right answers and its tokens."""
    rows = [
        {"task": "t", "instance_id": i, "label": label, "correct": i < share * instances, "total_tokens": tokens}
        for label, (share, tokens) in cells.items()
        for i in range(instances)
    ]
    pl.DataFrame(rows).write_parquet(tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.mark.parametrize(
    ("cells", "instances", "words"),
    [
        ({"baseline": (0.8, 100), "b": (0.799, 40), "c": (0.3, 9)}, 1000, "Deploy: b. It saves 60% of the tokens"),
        ({"baseline": (0.8, 100), "b": (0.8, 40)}, 10, "Best guess: b. It saves 60% of the tokens"),
        ({"baseline": (0.8, 100), "b": (0.3, 40)}, 200, "Deploy: baseline."),
        ({"a": (0.8, 100), "b": (0.3, 40)}, 200, "Most accurate: a. Accuracy 80.0% ["),
        ({"a": (0, 100), "b": (0, 40)}, 5, "Most accurate: None: every ranked configuration scored 0 on 5 instances."),
        ({"a": (1, 0)}, 1, "Only result: a. Accuracy 100.0%"),
    ],
)
def test_the_answer_in_words(tmp_path, cells, instances, words):
    assert words in acts("report", sweep(tmp_path, cells, instances)).out
    assert words.split(": ")[-1].split(". ")[-1] in (tmp_path / "report" / "index.html").read_text()


def test_a_large_report_says_what_it_leaves_to_the_files(tmp_path):
    cells = pl.DataFrame({"task": [f"t{i:02}" for i in range(50)]}).join(
        pl.DataFrame({"label": [f"m{i:02}" for i in range(70)], "total_tokens": range(70)}), how="cross"
    )
    rows = cells.join(pl.DataFrame({"instance_id": range(3)}), how="cross")
    rows.with_columns(correct=pl.col("label") == "m69").write_parquet(tmp_path / "in.parquet")
    assert "3,290 more rows are in the report" in acts("report", tmp_path / "in.parquet").out
    page = (tmp_path / "report" / "index.html").read_text()
    assert "Shown for 48 of 50 models and tasks" in page
    assert len(read(tmp_path / "report" / "tokens.csv")) == 3500
    figure = (tmp_path / "report" / "figures" / "accuracy-unknown-t00.svg").read_text()
    assert ">m69<" in figure and figure.count(">m") == 60 and "the 60 most accurate of 70" in figure


@pytest.mark.parametrize(
    ("option", "words"), [("--baseline=bsaeline", "try 'baseline'"), ("--margin=2", "0.02"), ("--resamples=5", "100")]
)
def test_a_bad_option_writes_nothing(tmp_path, option, words):
    result = acts("report", sweep(tmp_path, {"baseline": (0.5, 1), "b": (0.5, 2)}, 4), option)
    assert (result.code, words in result.err) == (2, True)
    assert not (tmp_path / "report").exists()


def test_shared_words_leave_the_labels_apart():
    assert short_labels(["a cot think=1 answer=8", "b(n=1) cot think=2 answer=8"]) == (
        ["a think=1", "b(n=1) think=2"],
        "cot answer=8",
    )
    assert short_labels(["a cot n=1", "a n=1 cot"]) == (["a cot n=1", "a n=1 cot"], "")


def test_labels_are_listed_in_the_order_of_their_numbers(tmp_path):
    labels = ["stop at=1e-05", "stop at=0.001", "stop at=64", "stop at=128"]
    pl.DataFrame({"task": "t", "instance_id": 0, "label": labels, "correct": True}).write_csv(tmp_path / "x.csv")
    printed = acts("report", tmp_path / "x.csv").out
    for text in (printed, (tmp_path / "report/tables/accuracy.md").read_text()):
        assert sorted(labels, key=text.index) == labels


def test_an_output_folder_that_cannot_be_made(run, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(AnalysisError, match="taken is a file"):
        write_report([run.path], tmp_path / "taken")


def test_the_package_stands_alone():
    code = "import sys, acts_analysis; assert not {'acts_ray', 'ray', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
