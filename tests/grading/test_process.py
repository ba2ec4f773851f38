import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from acts_ray.grading import GradingProcess, Rubric, Submission, self_mismatches

PLUGINS = """
import os, pathlib, sys, time

def moody(response, gold):
    print("noise")
    with open(pathlib.Path(__file__).with_name("calls"), "a") as calls:
        calls.write(f"{os.getpid()} {response}\\n")
    while response == "spin":
        pass
    if response == "sleep":
        time.sleep(3600)
    if response == "nap":
        time.sleep(0.8)
    if response == "raise":
        raise KeyError("oops")
    if response == "exit":
        sys.exit(1)
    if response == "crash":
        os._exit(9)
    if response == "hoard":
        bytes(64 << 30)
    return {"text": "yes", "large": 2.0, "nan": float("nan"), "half": 0.5}.get(response, response in (gold, "nap"))

def imported(response, gold):
    return " ".join(sorted({"sympy", "math_verify", "torch", "ray", "polars"} & set(sys.modules))), True
"""


def one(grader, gold, *texts, pick="last", **settings):
    return Submission(
        rubric=Rubric(grader=grader, accepted=(gold,), **settings).to_json(),
        texts=texts,
        logprobs=[0.0] * len(texts),
        pick=pick,
    )


def moody(*texts, **settings):
    return one("plugins_under_test:moody", "ok", *texts, **settings)


@pytest.fixture
def process(tmp_path):
    (tmp_path / "plugins_under_test.py").write_text(PLUGINS)
    with GradingProcess(str(tmp_path), timeout=0.5) as process:
        yield process


def calls(folder):
    return [line.split() for line in (folder / "calls").read_text().splitlines()]


def test_a_hang_costs_one_candidate_and_is_waited_for_once(process, tmp_path):
    before, hung, mixed, after = process.grade([moody("ok"), moody("spin"), moody("spin", "ok"), moody("no")])
    assert (before.correct, before.error, after.correct, after.error) == (True, None, False, None)
    assert (hung.correct, hung.score) == (False, 0.0)
    assert "timed out" in hung.error
    assert (mixed.corrects, mixed.correct, mixed.error) == ([False, True], True, hung.error)
    process.close()
    assert process.grade([moody("spin")]) == [hung]
    assert [text for _, text in calls(tmp_path)].count("spin") == 1


def test_a_symbolic_hang_leaves_the_vote_to_the_other_candidates(process):
    texts = [r"\boxed{\sqrt{8}}", r"\boxed{2\sqrt2}", r"\boxed{9^{9^{9^{9}}}}"]
    (verdict,) = process.grade([one("math", r"2\sqrt{2}", *texts, pick="vote")])
    assert (verdict.chosen, verdict.corrects, verdict.correct) == (1, [True, True, False], True)
    assert verdict.answers[2] == "9^{9^{9^{9}}}"
    assert "timed out" in verdict.error


def test_waiting_is_not_cpu_time_but_has_a_limit_too(process, monkeypatch):
    assert process.grade([moody("nap")])[0].correct
    monkeypatch.setattr("acts_ray.grading.process.WALL_FLOOR_S", 0.5)
    monkeypatch.setattr("acts_ray.grading.process.WALL_FACTOR", 1)
    (verdict,) = process.grade([moody("sleep")])
    assert verdict.correct is False
    assert "timed out" in verdict.error


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_memory_is_bounded(process):
    (verdict,) = process.grade([moody("hoard")])
    assert (verdict.correct, verdict.error) == (False, "the comparison ran out of memory")


def test_a_faulty_grader_gives_no_verdict_and_says_why(process, capfd):
    causes = {"raise": "KeyError", "exit": "SystemExit", "crash": "status 9", "text": "'yes'", "large": "2.0"}
    causes["nan"] = "nan"
    *faulty, sound = process.grade([*map(moody, causes), moody("ok")])
    for cause, verdict in zip(causes.values(), faulty, strict=True):
        assert (verdict.correct, verdict.corrects, verdict.score) == (None, [None], None)
        assert cause in verdict.error
    assert (sound.correct, sound.error) == (True, None)
    assert "noise" not in capfd.readouterr().out


def test_a_score_passes_at_the_rubrics_mark(process):
    verdicts = process.grade([moody("half"), moody("half", pass_at=0.5), moody("<think>ok")])
    assert [(verdict.correct, verdict.score) for verdict in verdicts] == [(False, 0.5), (True, 0.5), (False, 0.0)]


def test_bad_submissions_do_not_stop_a_batch(process):
    good = one("number", "4", "4")
    bad = {
        "JSON": replace(good, rubric="{"),
        "one or more texts": replace(good, texts=[]),
        "log-probability": replace(good, logprobs=[]),
        "did you mean 'vote'": replace(good, pick="votes"),
        "TypeError": replace(good, texts=[None]),
        "cannot grade": replace(good, texts=[lambda: "4"]),
        "did you mean 'number'": one("numbr", "4", "4"),
        "is not a number": one("number", "many", "4"),
        "cannot import": one("no_such_module:grade", "4", "4"),
    }
    first, *verdicts, last = process.grade([good, *bad.values(), good])
    assert first.correct and last.correct
    for cause, verdict in zip(bad, verdicts, strict=True):
        assert verdict.correct is None
        assert cause in verdict.error


def test_plain_numbers_need_no_heavy_import_and_any_thread_may_ask(process):
    batch = [one("math", "0.5", rf"\boxed{{\frac{{{n}}}{{2000}}}}") for n in range(1200)]
    with ThreadPoolExecutor(1) as pool:
        verdicts = pool.submit(process.grade, batch).result()
    assert [index for index, verdict in enumerate(verdicts) if verdict.correct] == [1000]
    assert process.grade([one("plugins_under_test:imported", "x", "x")])[0].answers == [""]


def test_a_child_that_was_killed_is_replaced(process, tmp_path):
    process.grade([moody("no")])
    psutil.Process(int(calls(tmp_path)[0][0])).kill()
    assert process.grade([moody("ok")])[0].correct


def test_a_busy_child_exits_when_its_parent_dies(tmp_path):
    (tmp_path / "orphan.py").write_text(
        "import os, time\ndef grade(response, gold):\n    print(os.getpid(), flush=True)\n    time.sleep(3600)"
    )
    script = (
        "import sys; from acts_ray.grading import *\n"
        "rubric = Rubric(grader='orphan:grade', accepted=('x',)).to_json()\n"
        "GradingProcess(sys.argv[1]).grade([Submission(rubric=rubric, texts=['x'])])"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stderr=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stderr.readline()))
        parent.kill()
        try:
            parent.communicate(timeout=60)  # the pipe closes only once the child has gone too
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()


def test_the_documented_grader(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "grading.md").read_text()
    (tmp_path / "dates.py").write_text(re.search(r"```python\n(# dates\.py.*?)```", page, re.S)[1])
    texts = ["It was 1969-07-20.", "On 1969-07-20, I think.", "1969-07-21", "No idea."]
    with GradingProcess(os.fspath(tmp_path)) as process:
        (verdict,) = process.grade([one("dates:same_day", "1969-07-20", *texts, pick="vote")])
    assert verdict.answers == ["1969-07-20", "1969-07-20", "1969-07-21", None]
    assert (verdict.chosen, verdict.correct) == (1, True)


def test_self_mismatches(process):
    sound = [
        Rubric(grader="number", accepted=("1,200",)),
        Rubric(grader="math", accepted=(r"\frac12",)),
        Rubric(grader="span", accepted=("] )",), format="boxed"),
    ]
    sound += [
        Rubric(grader="choice", accepted=("B",), options={"A": "x", "B": "y"}),
        Rubric(grader="plugins_under_test:moody", accepted=("ok",)),
    ]
    broken = [
        Rubric(grader="number", accepted=("twelve apples or so",)),
        Rubric(grader="number", accepted=("3 or 4",)),
        Rubric(grader="span", accepted=(" ",)),
    ]
    broken += [
        Rubric(grader="math", accepted=()),
        Rubric(grader="math", accepted=(r"\frac{1}{2",)),
        Rubric(grader="choice", accepted=("E",), options={"A": "x"}),
    ]
    broken += [
        Rubric(grader="label", accepted=("maybe",), options={"yes": "", "no": ""}),
        Rubric(grader="plugins_under_test:moody", accepted=("raise",)),
    ]
    found = self_mismatches(sound + broken + broken[:1], process.import_path)
    assert found == list(range(len(sound), len(sound) + len(broken) + 1))
