"""Logs that lm-eval writes in these tests, and that Inspect wrote through `write_inspect_logs.py`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from transformers import AutoTokenizer

from acts_analysis import load_samples
from acts_analysis.io.logs.inspect import zipfile
from harness_tasks import library_task
from real_model import SMALL
from running import acts, run_locally

INSPECT = Path(__file__).with_name("inspect_logs")
LONG, MIDDLE, SHORT = sorted(INSPECT.glob("*.eval"))
(JUDGED,) = INSPECT.glob("*.json")
BY_LIKELIHOOD = {"task": "bones", "output_type": "multiple_choice", "doc_to_target": "answer", "filter_list": None}
BY_LIKELIHOOD |= {"doc_to_choice": "choices", "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}]}


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Two commands of lm-eval on a real model, into one folder."""
    folder = tmp_path_factory.mktemp("lm-eval")
    library_task(folder, "gsm8k", num_fewshot=2, task="sums")
    library_task(folder, "mmlu_anatomy_generative", **BY_LIKELIHOOD)
    for tasks, most in (["gsm8k.yaml", "mmlu_anatomy_generative.yaml"], 24), (["gsm8k.yaml"], 3):
        command = [sys.executable, "-m", "lm_eval", "run", "--model", "hf", "--device", "cpu", "--batch_size", "6"]
        command += ["--model_args", f"pretrained={SMALL},dtype=float32", "--tasks", *tasks, "--apply_chat_template"]
        command += ["--gen_kwargs", f"max_gen_toks={most}", "--log_samples", "--output_path", "out"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def copied(logged, tmp_path):
    """The first command's file of results, and its samples of one task, in a folder that a test may damage."""
    shutil.copytree(logged / "out", tmp_path / "out")
    return min(tmp_path.glob("out/*/results_*")), min(tmp_path.glob("out/*/samples_sums_*"))


def summary(tmp_path, *paths):
    result = acts("report", *paths, "--out", tmp_path / "report")
    assert result.code == 0, result.err
    return pl.read_csv(tmp_path / "report/summary.csv")


def test_a_report_of_lm_evals_folder_has_its_means(logged, tmp_path):
    expected = {}
    for file in logged.glob("out/*/results_*.json"):
        results = json.loads(file.read_text())
        label = f"baseline max_gen_toks={results['config']['gen_kwargs']['max_gen_toks']}"
        for task, means in results["results"].items():
            for metric, _, name in (key.partition(",") for key in means if "," in key and "stderr" not in key):
                expected[f"{task}/{metric if name == 'none' else name}", label] = means[f"{metric},{name}"]
    rows = summary(tmp_path, logged / "out")
    assert len(expected) == 6 and len(set(expected.values())) > 1
    assert {(task, label): mean for task, label, mean in rows["task", "label", "accuracy"].rows()} == pytest.approx(
        expected
    )
    assert set(rows["model", "demos"].rows()) == {(SMALL, 0), (SMALL, 2)}


def test_its_replies_are_counted_so_that_a_policy_can_be_recommended(logged, copied):
    results, samples = copied
    replies = [json.loads(line)["resps"][0][0] for line in samples.read_text().splitlines()]
    counts = list(map(len, AutoTokenizer.from_pretrained(SMALL)(replies, add_special_tokens=False)["input_ids"]))
    assert load_samples(samples)["total_tokens"].to_list() == counts
    rows = json.loads(acts("recommend", logged / "out", "--max-tokens", 30, "--json").out)["recommendations"]
    verdicts = {row["task"]: row["label"] or row["verdict"] for row in rows}
    assert (verdicts["sums/flexible-extract"], verdicts["bones/acc"]) == ("baseline max_gen_toks=24", "no cost")

    # Under this argument the log holds only what followed the thinking.
    results.write_text(results.read_text().replace('"dtype": "float32"', '"think_end_token": "</think>"'))
    assert load_samples(samples)["total_tokens"].null_count() == len(counts)


def test_our_run_of_the_same_task_pairs_with_its_log(logged, copied, tmp_path):
    job = {"models": {"id": SMALL, "name": SMALL, "engine": "torch", "dtype": "float32"}}
    job |= {"tasks": {"lm_eval": str(logged / "gsm8k.yaml")}, "budget": {"answer": 24}, "sampling": {"temperature": 0}}
    run_locally(job, out=tmp_path / "run", report=False)
    result = acts("compare", copied[1], tmp_path / "run", "--json")
    rows = json.loads(result.out)["comparisons"]
    assert [(row["task"], row["n"], row["delta"]) for row in rows] == [
        ("sums/flexible-extract", 6, 0),
        ("sums/strict-match", 6, 0),
    ]


def test_a_file_of_results_stands_for_its_samples_and_samples_can_stand_alone(copied, tmp_path):
    results, samples = copied
    assert load_samples(results)["task"].n_unique() == 4
    whole = load_samples(samples)
    alone = tmp_path / samples.name
    alone.write_bytes(b"\xef\xbb\xbf" + samples.read_bytes().replace(b"\n", b"\r\n"))
    assert load_samples(alone)["task", "instance_id", "correct"].equals(whole["task", "instance_id", "correct"])
    assert set(load_samples(alone)["model"]) == {"unknown"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "line 12: not valid JSON"),
        (lambda text: "".join(text.splitlines(True)[:-1]), "has 11 rows, and should have one for each of 12"),
        (lambda text: text * 2, "has 24 rows"),
        (lambda text: text.replace('"resps"', '"other"'), "is not a whole log of lm-eval"),
        (
            lambda text: text.replace('"exact_match": ', '"exact_match": -1, "x": '),
            "no metric that is a mean of scores",
        ),
    ],
)
def test_a_damaged_log_of_lm_eval_is_refused(copied, damage, message):
    copied[1].write_text(damage(copied[1].read_text()))
    result = acts("recommend", copied[1])
    assert result.code == 2 and message in result.err


def test_results_without_samples_are_refused(copied, tmp_path):
    result = acts("recommend", shutil.copy(copied[0], tmp_path))
    assert result.code == 2 and "--log_samples" in result.err


def test_a_report_of_inspects_folder_counts_failures_and_leaves_out_the_graders_tokens(tmp_path):
    rows = summary(tmp_path, INSPECT).sort("task", "label")
    assert rows["task", "label", "n", "accuracy", "score", "failed"].rows() == [
        ("doubles", "baseline max_tokens=100", 40, 0.75, 0.75, 1),
        ("doubles", "baseline max_tokens=20", 40, 0.25, 0.25, 1),
        ("doubles", "baseline max_tokens=400", 40, 0.75, 0.75, 1),
        ("judged/f1", "baseline max_tokens=100", 2, 0.0, 0.5, 0),
        ("judged/model_graded_fact", "baseline max_tokens=100", 2, 1.0, 1.0, 0),
    ]
    assert rows["mean_tokens"].to_list() == [50, 10, 200, 50, 50]
    assert load_samples(JUDGED)["seed"].sort().to_list() == [1] * 4 + [2] * 4


def test_inspects_logs_give_a_recommendation_and_a_regression():
    (row,) = json.loads(acts("recommend", LONG, MIDDLE, SHORT, "--max-loss", 0.2, "--json").out)["recommendations"]
    assert (row["label"], row["baseline"], row["saving"]) == (
        "baseline max_tokens=100",
        "baseline max_tokens=400",
        0.75,
    )
    assert [acts("compare", LONG, new, "--max-failed", 0.05).code for new in (MIDDLE, SHORT)] == [0, 1]


def test_samples_that_a_killed_run_never_reached_have_no_verdict(tmp_path):
    with zipfile.ZipFile(LONG) as whole, zipfile.ZipFile(tmp_path / "killed.eval", "w") as part:
        for name in "_journal/start.json", *(f"samples/{number}_epoch_1.json" for number in range(1, 11)):
            part.writestr(name, whole.read(name))
    rows = load_samples(tmp_path / "killed.eval")
    assert (len(rows), rows["correct"].null_count()) == (40, 30)
    assert acts("compare", LONG, tmp_path / "killed.eval").code == 3


def test_of_two_logs_of_the_same_the_later_counts(tmp_path, caplog):
    log = json.loads(JUDGED.read_text())
    (tmp_path / "b.json").write_text(json.dumps(log))
    log["eval"]["created"] = "2099-01-01T00:00:00+00:00"
    log["samples"][0]["scores"]["model_graded_fact"]["value"] = "P"
    (tmp_path / "a.json").write_text(json.dumps(log))
    assert load_samples(tmp_path).filter(task="judged/model_graded_fact")["score"].to_list() == [0.5, 1, 1, 1]
    assert "b.json, since a.json is a later log" in caplog.text


def test_a_secret_among_a_tasks_arguments_stays_out_of_the_label(tmp_path):
    log = json.loads(JUDGED.read_text())
    log["eval"]["task_args_passed"] = {"cot": True, "grader_api_key": "hunter2", "hf_token": "hunter2"}
    log["plan"]["config"] |= {"extra_headers": {"x": "hunter2"}, "max_connections": 3}
    (tmp_path / "a.json").write_text(json.dumps(log))
    assert set(load_samples(tmp_path)["label"]) == {"baseline cot=true max_tokens=100"}


@pytest.mark.parametrize("log", [LONG, JUDGED])
def test_a_log_of_inspect_that_was_cut_off_is_refused(tmp_path, log):
    (tmp_path / log.name).write_bytes(log.read_bytes()[:20_000])
    result = acts("recommend", tmp_path)
    assert result.code == 2 and "is not a whole log of Inspect" in result.err
