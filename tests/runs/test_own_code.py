"""A user's methods and graders on the replicas, sound and faulty."""

import random
import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_ray.methods.registry import METHODS
from running import SIM, acts, all_samples, job_file, run_locally, samples

DOCS = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
EXAMPLE, VOTE, CHECK, DECLARED = re.findall(r"```python\n(.*?)```", DOCS, re.S)

FAULTY = """
import os
import re, time
from pathlib import Path

async def raises(think, *, flag: str):
    if Path(flag).exists():
        raise ValueError("not today")
    return await think.answer()

async def spins(think):
    await think.until()
    while True:
        pass

async def freezes(think):
    re.match("(a+)+b", "a" * 100)  # holds the interpreter's lock, so that no other thread can answer

async def crashes(think):
    os._exit(1)

def slow_grader(response, gold):
    time.sleep(3)
    return True

def grader(response, gold):
    if Path(FLAG).exists():
        raise KeyError("no such rule")
    return True
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    run_locally(SIM, out=run, report=False)
    return samples(run)


@pytest.fixture
def flag(tmp_path):
    path = tmp_path / "flag"
    path.touch()
    (tmp_path / "faulty.py").write_text(FAULTY.replace("FLAG", repr(str(path))))
    return path


def test_the_documented_method_runs_on_the_replicas_and_passes_the_check(ray_cluster, tmp_path, monkeypatch):
    assert len(EXAMPLE.splitlines()) < 20
    (tmp_path / "mine.py").write_text(EXAMPLE)
    job = job_file(tmp_path, methods={"name": "mine:two_close_spikes", "within": [2, 50], "threshold": 0.01})
    assert acts("run", job, "--out", tmp_path / "run").code == 0
    thought = samples(tmp_path / "run").group_by("params").agg(pl.col("think_tokens").mean()).sort("params")
    assert thought["params"].to_list() == [f'{{"threshold": 0.01, "within": {n}}}' for n in (2, 50)]
    assert thought["think_tokens"][0] > thought["think_tokens"][1]
    monkeypatch.syspath_prepend(tmp_path)
    exec(CHECK, {})

    assert "did you mean 'within'" in acts("plan", job, "--set", "methods.witin=3").err
    assert "should be a valid integer" in acts("plan", job, "--set", "methods.within=soon").err


def test_the_documented_declaration_passes_the_check():
    exec(DECLARED, names := {})
    acts_ray.check_method(names["first_forks"])


def test_an_edit_to_a_module_that_the_method_imports_gives_new_samples(ray_cluster, tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "stops.py").write_text(
        "async def at(think):\n    from lab.limits import WHERE\n"
        "    await think.until(position=WHERE)\n    return await think.answer()\n"
    )
    # An edit during a run waits for the next one.
    monkeypatch.setattr(
        "acts_ray.runtime.launcher.RayLauncher.check",
        lambda *_, **__: (tmp_path / "lab" / "limits.py").write_text("WHERE = 9"),
    )
    for where in (1, 2):
        (tmp_path / "lab" / "limits.py").write_text(f"WHERE = {where}\n")
        acts_ray.run(job_file(tmp_path, methods="lab.stops:at", seeds=1), out=tmp_path / "run", limit=1, report=False)
    assert sorted(all_samples(tmp_path / "run")["think_tokens"]) == [1, 2]


def test_a_method_that_raises_fails_only_its_own_samples_which_are_retried_in_place(undisturbed, tmp_path, flag):
    job = job_file(tmp_path, methods=[*SIM["methods"], {"name": "faulty:raises", "flag": str(flag)}])
    result = acts("run", "--local", job, "--out", tmp_path / "run")
    assert result.code == 3
    assert "12 × raises, line 8: ValueError: not today" in result.out
    assert_frame_equal(samples(tmp_path / "run").filter(pl.col("error").is_null()), undisturbed)
    flag.unlink()
    assert acts("run", "--local", job, "--out", tmp_path / "run", "--no-report").code == 0
    assert samples(tmp_path / "run")["error"].null_count() == 48


@pytest.mark.parametrize(
    ("name", "cause"), [("spins", "without yielding"), ("freezes", "without yielding"), ("crashes", "crashed")]
)
def test_a_method_that_never_yields_is_named_and_left_out(ray_cluster, undisturbed, tmp_path, flag, name, cause):
    job = job_file(tmp_path, methods=[f"faulty:{name}", *SIM["methods"]], timeouts={"method": 2})
    result = acts("run", job, "--out", tmp_path / "run", "--no-report")
    assert result.code == 3
    assert re.search(f"faulty:{name} .*{cause}.*going on without it", result.err)
    rows = samples(tmp_path / "run")
    assert rows["error"].str.contains(cause).sum() == 12
    assert_frame_equal(rows.filter(pl.col("error").is_null()), undisturbed)


def test_a_grading_fault_loses_no_generation(tmp_path, flag, monkeypatch):
    (tmp_path / "mine.jsonl").write_text('{"q": "One?", "a": "1"}\n')
    task = {"name": "mine", "path": "mine.jsonl", "input": "q", "target": "a", "grader": "faulty:grader"}
    job = job_file(tmp_path, tasks=task)
    assert acts("run", "--local", job, "--out", tmp_path / "run", "--no-report").code == 3
    before = samples(tmp_path / "run")
    assert before["grade_error"].str.contains("no such rule").sum() == before["correct"].null_count() == 6
    flag.unlink()
    monkeypatch.setattr("acts_ray.runs.run.decode", lambda *_, **__: pytest.fail("it decoded"))
    assert acts("run", "--local", job, "--out", tmp_path / "run", "--no-report").code == 0
    after = samples(tmp_path / "run")
    assert (after["response"].to_list(), after["correct"].sum()) == (before["response"].to_list(), 6)


def test_slow_grading_is_not_taken_for_a_stuck_engine(tmp_path, flag):
    (tmp_path / "mine.jsonl").write_text('{"q": "One?", "a": "1"}\n')
    task = {"name": "mine", "path": "mine.jsonl", "input": "q", "target": "a", "grader": "faulty:slow_grader"}
    job = job_file(tmp_path, tasks=task, methods="baseline", seeds=1, timeouts={"engine": 2})
    result = acts("run", "--local", job, "--out", tmp_path / "run", "--no-report")
    assert (result.code, "lost a replica" in result.err) == (0, False)


@pytest.mark.parametrize("name", METHODS)
def test_our_own_methods_pass_the_check(name):
    acts_ray.check_method(METHODS[name])


async def rolls_dice(think):
    await think.until(position=random.randrange(1000))
    return await think.answer()


async def ignores_the_budget(think):
    while not think.stopping:
        await think.until()
    return await think.answer()


async def undeclared(think):
    think.inject()
    return await think.answer()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (rolls_dice, "different results"),
        (ignores_the_budget, "did not end"),
        (undeclared, "@needs_thinking"),
        (lambda think: None, "async def"),
    ],
)
def test_the_check_finds_faults(method, message, monkeypatch):
    if method is ignores_the_budget:
        monkeypatch.setattr("acts_ray.methods.check.SECONDS", 1.0)
    with pytest.raises(acts_ray.ActsError, match=message):
        acts_ray.check_method(method)


def test_the_documented_vote_passes_the_check_and_runs_on_a_model_and_on_a_pool(tmp_path):
    (tmp_path / "votes.py").write_text(VOTE)
    exec(VOTE, names := {})
    acts_ray.check_method(names["two_ahead"], samples=5)
    methods = {"name": "votes:two_ahead", "samples": 5}
    assert run_locally(job_file(tmp_path, methods=methods), out=tmp_path / "live", report=False).is_complete
    (tmp_path / "pool.csv").write_text("instance_id,answer,tokens,gold\n" + "a,2,100,2\n" * 5)
    (tmp_path / "pool.yaml").write_text(f"{{pools: {{path: pool.csv, grader: number}}, methods: {methods}}}")
    run_locally(tmp_path / "pool.yaml", out=tmp_path / "recorded", report=False)
    assert samples(tmp_path / "recorded").select("correct", "total_tokens").rows() == [(True, 200)]
