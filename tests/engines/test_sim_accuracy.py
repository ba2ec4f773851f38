"""The simulator can be given an accuracy, so that a gate or a threshold can be rehearsed."""

import polars as pl
import pytest

from acts_analysis.curves import thresholds
from acts_ray.runs.plan import make_plan
from running import SIM, acts, job_file, run_locally, samples

TASK = {"name": "modarith", "depth": 2, "size": 300}


def job(options, **changes):
    model = {"id": "sim", "options": {"think_length": 40, "answer_length": 2} | options}
    return {"models": model, "tasks": TASK, "budget": {"think": 400, "answer": 64}} | changes


def accuracies(run, by):
    return dict(samples(run).group_by(by).agg(pl.mean("correct")).rows())


@pytest.mark.parametrize("task", [TASK, {"name": "deduction", "size": 300}, {"name": "dyck", "size": 300}])
def test_it_is_right_as_often_as_asked_on_any_kind_of_answer(task, tmp_path):
    run_locally(job({"accuracy": 0.8}, tasks=task), out=tmp_path, report=False)
    assert samples(tmp_path)["correct"].mean() == pytest.approx(0.8, abs=0.07)


def test_less_thinking_costs_accuracy_down_to_the_floor(tmp_path):
    options = {"accuracy": 0.9, "floor": 0.1, "think_length": 200, "think_needed": 80, "spread": 0.1}
    run_locally(job(options, budget={"think": [0, 40, 400], "answer": 64}), out=tmp_path, report=False)
    assert accuracies(tmp_path, "think_budget") == pytest.approx({0: 0.12, 40: 0.52, 400: 0.9}, abs=0.08)


def test_a_planted_threshold_comes_back(tmp_path):
    prompts = {"style": "direct", "demos": [1, 2, 4, 8, 16, 32]}
    run_locally(job({"accuracy": 0.9, "floor": 0.2, "n_c": 6}, prompts=prompts), out=tmp_path, report=False)
    assert thresholds(tmp_path, resamples=100)["n_c"].item() == pytest.approx(6, rel=0.15)


def test_only_an_accuracy_makes_it_another_model():
    plain, slow, right = ({}, {"load_time": 3.0, "accuracy": None}, {"accuracy": 0.5})
    identities = [make_plan(job(options)).models[0].identity for options in (plain, slow, right)]
    assert identities[0] == identities[1] != identities[2]


def test_a_threshold_needs_an_accuracy(tmp_path):
    result = acts("plan", job_file(tmp_path, models=SIM["models"][0] | {"options": {"n_c": 8}}))
    assert (result.code, "`n_c` has no effect without `accuracy`" in result.err) == (2, True)
