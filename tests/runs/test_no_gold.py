"""With `target: null`, a run gives cost and agreement, and never an accuracy."""

import polars as pl
import pytest

import acts_analysis
from acts_ray import InputError
from acts_ray.runs.plan import make_plan
from running import SIM, acts, job_file, samples

MODEL = {"id": "sim", "options": {"think_length": 40, "accuracy": 0.9, "think_needed": 30}}
METHODS = ["baseline", {"name": "baseline", "budget": {"think": 4}}]


@pytest.fixture
def task(tmp_path):
    pl.DataFrame({"question": [f"What is {n} - {n - 1}?" for n in range(12)], "answer": 1}).write_csv(
        tmp_path / "q.csv"
    )
    return {"name": "own", "path": str(tmp_path / "q.csv"), "grader": "number", "target": None}


def run(tmp_path, tasks, *more):
    job = job_file(tmp_path, models=MODEL, methods=METHODS, tasks=tasks, budget={"think": 60, "answer": 90})
    return acts("run", "--local", job, "--out", tmp_path / "run", *more)


def test_it_reports_agreement_and_gains_verdicts_later_without_decoding(tmp_path, task):
    done, rows = run(tmp_path, task), samples(tmp_path / "run")
    assert (done.code, rows["correct"].count(), rows["answer"].count()) == (0, 0, 48)
    assert ("agreement [95%]" in done.out, "accuracy" in done.out) == (True, False)
    paired = rows.pivot("think_budget", index=["instance_id", "seed"], values="answer")
    table = pl.read_csv(tmp_path / "run/report/agreement.csv")
    assert table["agreement"].to_list() == pytest.approx([(paired["4"] == paired["60"]).mean(), 1])
    assert 0 < table["agreement"][0] < 1
    assert "Agreement with the baseline, held out" in acts("recommend", tmp_path / "run").out
    assert "again" not in run(tmp_path, task, "--no-report").err
    labelled = run(tmp_path, task | {"target": "answer"}, "--no-report")
    assert ("graded 48 stored samples again" in labelled.err, "units" in labelled.err) == (True, False)
    assert samples(tmp_path / "run")["correct"].count() == 48


def test_beside_a_task_with_gold_it_enters_no_accuracy_and_passes_no_gate(tmp_path, task):
    assert run(tmp_path, [task, *SIM["tasks"]]).code == 0
    results = acts_analysis.read_results(tmp_path / "run")
    assert "own" not in acts_analysis.summarize(results)["task"]
    assert acts_analysis.coverage(results).is_empty()
    compared = acts("compare", tmp_path / "run", tmp_path / "run")
    assert (compared.code, "no drop can be tested on 'own'" in compared.out) == (3, True)


@pytest.mark.parametrize(
    ("of_task", "of_job", "refusal"),
    [
        ({"pool": "q.csv"}, {}, "pool"),
        ({"grader": "label"}, {}, "needs a list of all the `labels`"),
        ({}, {"prompts": {"demos": "auto"}}, "needs gold answers"),
        ({}, {"heads": True}, "needs gold answers"),
    ],
)
def test_what_needs_gold_answers_is_refused(task, of_task, of_job, refusal):
    with pytest.raises(InputError, match=refusal):
        make_plan(SIM | {"tasks": task | of_task} | of_job)
