"""What is written into a trace, under each profile, and what a faulty method gets."""

import asyncio
import re

import pytest

from acts_ray import Outcome
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.prompts.styles import Prose
from acts_ray.tasks.task import Task
from scripted import Script, play


def test_an_accepted_stop_attempt_is_the_models_own_output():
    run = play("baseline", Script(attempts=[5]))
    assert run.contexts == [""]
    assert (run.usage.think_tokens, run.usage.answer_tokens, run.usage.sampled_tokens) == (5, 5, 10)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [({}, " so so\n</think>\n\n"), ({1: "\n"}, " so\n</think>\n\n"), ({0: "\n", 1: "\n"}, "\n\n</think>\n\n")],
)
def test_closing_leaves_out_newlines_that_are_there(texts, expected):
    assert play("n_spike", Script({2: 0.5}, texts=texts)).contexts[-1] == expected


def test_an_earlier_spike_keeps_its_token_unless_it_is_a_stop_attempt():
    run = play("n_spike", Script({1: 0.5, 5: 0.5}, attempts=[3], texts={1: " it"}), n=3)
    assert run.contexts[-1] == " so it soHm so\n</think>\n\n"


def test_end_of_sequence_during_thinking_is_a_stop_attempt():
    script = Script(texts={2: "<|im_end|>"}, attempts=[6])
    assert play("baseline", script).contexts == ["", " so so\n</think>\n\n"]
    assert play("wait", script).contexts == ["", " so soHm"]


def test_s1_gets_its_cue_only_when_it_is_stopped():
    stopped, natural = (
        play("n_spike", Script({1: 0.5}), profile="s1"),
        play("baseline", Script(attempts=[1]), profile="s1"),
    )
    assert stopped.contexts[-1] == " so\n<|im_start|>answer\nFinal Answer:"
    assert stopped.outcome.candidates[0].text == "Final Answer:abc def"
    assert natural.contexts[-1] == " so<|im_start|>answer"


def test_prompted_ends_the_turn_and_asks():
    context = play("baseline", Script(attempts=[1]), profile="prompted").contexts[-1]
    assert re.fullmatch(
        r" so<\|im_end\|>\n<\|im_start\|>user\n.*final answer.*\n<\|im_start\|>assistant\nAnswer:", context
    )


def test_a_wait_of_two_tokens_counts_twice_and_never_overruns_the_budget():
    eager = Script(attempts=range(100))
    run = play("wait", eager, n=50, budget=5, wait="Wait")
    assert (run.usage.think_tokens, run.outcome.stop_reason) == (4, "budget")
    assert run.contexts[-1] == "WaitWait\n</think>\n\n"


@pytest.mark.parametrize(
    ("method", "settings", "tokens", "reason", "truncated"),
    [
        ("n_spike", {}, 2, "policy", False),
        ("n_spike", {"n": 5}, 6, "model", False),  # its own end stands
        ("accumulated", {"total": 9}, 6, "model", False),
        ("last_interval", {}, 6, "model", False),
        ("peak_threshold", {}, 6, "model", False),
        ("phase_shift", {}, 6, "model", False),
        ("baseline", {"budget": 4}, 4, "budget", True),
    ],
)
def test_under_plain_to_stop_is_to_end_the_text(method, settings, tokens, reason, truncated):
    run = play(method, Script({2: 0.5}, attempts=[6]), profile="plain", **settings)
    (candidate,) = run.outcome.candidates
    assert (candidate.text, candidate.truncated) == ((" so" * tokens).strip(), truncated)
    assert (run.outcome.stop_reason, run.usage.think_tokens, run.contexts) == (reason, 0, [""])


def test_watching_eos_leaves_the_thinking_alone():
    script = Script({1: 0.5}, attempts=[5], answer="abcdefghijkl", answer_signals={2: 0.5})
    run = play("n_spike", script, eos=True)
    assert (run.usage.think_tokens, run.outcome.candidates[0].text) == (5, "abcdef")
    assert (run.outcome.stop_reason, run.contexts) == ("policy", [""])


def test_watching_eos_still_says_that_the_thinking_was_cut():
    script = Script(answer="abcdefghijkl", answer_signals={2: 0.5})
    whole, stopped = play("baseline", script, eos=True), play("n_spike", script, eos=True)
    assert whole.outcome == play("baseline", script).outcome
    assert (whole.outcome.stop_reason, stopped.outcome.stop_reason) == ("budget", "policy")
    assert stopped.outcome.candidates[0].truncated
    assert stopped.usage.events[0][:2] == (20 + 4 + 2, "spike")  # thinking, closing text, answer
    assert play("baseline", script, eos=True, force_answer=False).outcome.candidates[0].text == ""


def test_greedy_answers_from_one_point_are_decoded_once():
    run = play("fork", Script({2: 0.5}, attempts=[5]), answers=3, temperature=0)
    assert [candidate.position for candidate in run.outcome.candidates] == [2, 2, 2, 5, 5, 5, 5]
    assert run.usage.sampled_tokens == 6 + 2 * 4


@pytest.mark.parametrize(
    ("grader", "answer", "kept"),
    [
        ("choice", "Hm.\nAnswer: B\nAnswer: C", "Hm.\nAnswer: B"),
        ("choice", "Answer:\nB\n\nQuestion: x", "Answer:\nB"),
        ("number", "Answer: 3\nSo 4.\nQuestion: x", "Answer: 3\nSo 4."),
    ],
)
def test_after_demonstrations_an_answer_ends_at_its_line_or_the_next_question(grader, answer, kept):
    tokens = SimTokenizer().encode(answer)
    script = Script(texts={at: SimTokenizer().decode([token]) for at, token in enumerate(tokens)})
    stop = Prose("cot", Task(name="t", grader=grader, instances=[], revision="")).stop(demos=2)
    run = play("baseline", script, profile="plain", budget=40, stop=stop)
    assert (run.outcome.candidates[0].text, run.outcome.stop_reason) == (kept, "model")
    assert run.usage.sampled_tokens < len(tokens)


def test_a_stop_pattern_ends_the_answer_but_never_the_thinking():
    script = Script(texts={1: "\n", 2: "Q", 3: ":"}, attempts=[8], answer="a:b\nQ:cdefgh")
    run = play("baseline", script, stop=r"\S(\nQ:)")
    (candidate,) = run.outcome.candidates
    assert (candidate.position, candidate.text, candidate.truncated) == (8, "a:b", False)
    assert run.usage.sampled_tokens == 9 + 6


def test_a_method_can_pause_at_a_position_and_read_the_text():
    seen = []

    async def every_third(think):
        while await think.until(position=think.position + 2.5):
            seen.append((think.position, think.text))
        return await think.answer()

    play(every_third, Script(texts={4: " it"}), budget=8)
    assert seen == [(3, " so so so"), (6, " so so so so it so")]


async def raises(think):
    think.fork(2)
    return 1 / 0


async def exits(think):
    raise SystemExit(4)


async def forgets_to_answer(think):
    await think.until()


async def sleeps(think):
    await asyncio.sleep(0)


async def injects_nothing(think):
    think.inject("")


async def passes_none(think):
    await think.until(spike=None)


async def has_no_candidate(think):
    return Outcome([], "last", "policy")


async def goes_in_circles(think):
    while True:
        await think.critique()


@pytest.mark.parametrize(
    ("method", "error"),
    [
        (raises, r"raises, line \d+: ZeroDivisionError"),
        (exits, "SystemExit: 4"),
        (forgets_to_answer, "must end with"),
        (sleeps, "can await only its cursor"),
        (injects_nothing, "needs some text"),
        (passes_none, "TypeError"),
        (has_no_candidate, "must end with"),
        (goes_in_circles, "decisions without ending"),
    ],
)
def test_a_faulty_method_fails_with_its_cause(method, error, monkeypatch):
    monkeypatch.setattr("acts_ray.decoding.policy_run.MAX_EVENTS", 100)
    run = play(method, Script())
    assert run.outcome is None
    assert re.search(error, run.error)
