"""Each policy on written-out signals. Positions count from 0, so a stop at position p keeps p tokens."""

import pytest

from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import CRITIQUE, ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.methods.registry import METHODS
from scripted import Script, play

POLICIES = {name for name, method in METHODS.items() if ".stopping." in method.__module__}
ALWAYS = range(10**6)
SILENT = Script()
FIRST = Script({0: 0.5}, ratings={0: 5})
LAST = Script({19: 0.5}, ratings={19: 5})  # the last token that a budget of 20 allows
BEYOND = Script({20: 0.5}, ratings={20: 5})
RUN = Script({4: 0.5, 5: 0.5, 6: 0.5}, ratings={4: 5, 5: 5, 6: 5})
EAGER = Script(attempts=ALWAYS)

CASES = [
    ("baseline", {}, Script({3: 0.9}, attempts=[7]), 7, "model"),
    ("baseline", {}, FIRST, 20, "budget"),
    ("baseline", {}, Script(attempts=[19]), 19, "model"),
    ("baseline", {}, EAGER, 0, "model"),
    ("wait", {"n": 0}, Script(attempts=[3, 8]), 3, "model"),
    ("wait", {"n": 2}, Script({5: 0.9}, attempts=[3, 8, 12, 15]), 12, "model"),
    ("wait", {"n": 1}, Script(attempts=[19]), 20, "budget"),
    ("wait", {"n": 5}, EAGER, 5, "model"),
    ("wait", {"n": 500}, EAGER, 20, "budget"),
    ("n_spike", {}, FIRST, 0, "policy"),
    ("n_spike", {}, LAST, 19, "policy"),
    ("n_spike", {"n": 3}, RUN, 6, "policy"),
    ("n_spike", {"n": 4}, RUN, 20, "budget"),
    ("n_spike", {"threshold": 0.5}, RUN, 20, "budget"),  # a spike is strictly above
    ("n_spike", {"n": 2}, Script({2: 0.0625, 9: 0.5}, attempts=[2]), 9, "policy"),  # an attempt counts, however faint
    ("n_spike", {"n": 3}, EAGER, 2, "model"),
    ("accumulated", {"total": 1}, Script({1: 0.25, 2: 0.25, 8: 0.25, 11: 0.25}), 11, "policy"),  # at least, not above
    ("accumulated", {"total": 0.5}, FIRST, 0, "policy"),
    ("accumulated", {"total": 0.5}, LAST, 19, "policy"),
    ("accumulated", {"total": 1.5}, RUN, 6, "policy"),
    ("accumulated", {"total": 1}, Script({9: 0.125}, attempts=[3]), 9, "policy"),  # the sum carries over a Wait
    ("accumulated", {"total": 3}, EAGER, 3, "model"),
    ("last_interval", {}, Script({9: 0.5}), 20, "budget"),  # step 10, and 10 + 10 does not exceed 20
    ("last_interval", {}, Script({10: 0.5}), 10, "policy"),
    ("last_interval", {}, Script({7: 0.5, 13: 0.5, 17: 0.5}), 17, "policy"),
    ("last_interval", {}, FIRST, 20, "budget"),
    ("last_interval", {}, LAST, 19, "policy"),
    ("last_interval", {}, RUN, 20, "budget"),
    ("last_interval", {}, EAGER, 19, "model"),
    ("self_critique", {}, Script({3: 0.5, 8: 0.5, 12: 0.5}, ratings={3: 4, 8: 5, 12: 5}), 8, "policy"),
    ("self_critique", {}, Script(attempts=[3, 8], ratings={8: 5}), 8, "model"),
    ("self_critique", {}, FIRST, 0, "policy"),
    ("self_critique", {}, LAST, 19, "policy"),
    ("self_critique", {}, RUN, 4, "policy"),
    ("self_critique", {}, EAGER, 20, "budget"),
    ("n_critique", {"n": 2}, Script({3: 0.5, 8: 0.5, 12: 0.5}, ratings={3: 5, 8: 2, 12: 5}), 12, "policy"),
    ("n_critique", {"n": 3}, RUN, 6, "policy"),
    ("n_critique", {"n": 2}, FIRST, 20, "budget"),
    ("n_critique", {"n": 2}, LAST, 20, "budget"),
    ("n_critique", {"n": 2}, Script(attempts=ALWAYS, ratings={6: 5, 11: 5}), 11, "model"),
    ("peak_threshold", {"observe": 0.5}, Script({4: 0.25, 12: 0.125, 15: 0.25, 17: 0.5}), 15, "policy"),
    ("peak_threshold", {"observe": 0.5}, Script({9: 0.5, 10: 0.25}), 20, "budget"),  # 9 is the last one watched
    ("peak_threshold", {"observe": 0.5}, Script({9: 0.25, 10: 0.5}), 10, "policy"),
    ("peak_threshold", {}, Script({0: 0.25, 19: 0.5}), 19, "policy"),
    ("peak_threshold", {}, FIRST, 20, "budget"),
    ("peak_threshold", {"observe": 0.25}, RUN, 5, "policy"),
    ("peak_threshold", {}, SILENT, 7, "policy"),  # nothing seen was higher than nothing
    ("peak_threshold", {}, EAGER, 7, "model"),
    ("peak_threshold", {"observe": 1}, RUN, 20, "budget"),
    ("prophet_lookback", {}, Script({3: 0.25, 8: 0.5, 12: 0.375}), 8, "policy"),
    ("prophet_lookback", {}, Script({3: 0.25}, attempts=[9]), 9, "model"),
    ("prophet_lookback", {}, Script({3: 0.9375, 14: 1}, attempts=[9]), 3, "policy"),
    ("prophet_lookback", {}, FIRST, 0, "policy"),
    ("prophet_lookback", {}, LAST, 19, "policy"),
    ("prophet_lookback", {}, RUN, 4, "policy"),  # of equal peaks, the first
    ("prophet_lookback", {}, EAGER, 0, "model"),
    # A quiet warm-up of 8 gives a rate of 0.1: a spike adds ln 4 = 1.386, and any other token takes ln 1.5 = 0.405.
    ("phase_shift", {"warmup": 8}, Script(dict.fromkeys([10, 11, 12], 0.5)), 12, "policy"),
    ("phase_shift", {"warmup": 8}, Script(dict.fromkeys([10, 12, 14], 0.5)), 14, "policy"),  # 3.35
    ("phase_shift", {"warmup": 8}, Script(dict.fromkeys([10, 12, 15], 0.5)), 20, "budget"),  # 2.94
    ("phase_shift", {"warmup": 8, "evidence": 1}, LAST, 19, "policy"),
    ("phase_shift", {"warmup": 8, "evidence": 1}, Script({7: 0.5, 8: 0.5}), 8, "policy"),
    ("phase_shift", {"evidence": 1}, FIRST, 20, "budget"),
    ("phase_shift", {}, EAGER, 20, "budget"),  # it cannot spike faster than it did
    ("fork", {}, Script({3: 0.5}, attempts=[9, 14]), 9, "model"),
    ("fork", {"waits": 1}, Script({3: 0.5}, attempts=[9, 14]), 14, "model"),
    ("fork", {"waits": 3}, EAGER, 3, "model"),
]


@pytest.mark.parametrize(("method", "settings", "script", "position", "reason"), CASES)
def test_where_it_stops(method, settings, script, position, reason):
    outcome = play(method, script, **settings).outcome
    assert (outcome.candidates[-1].position, outcome.stop_reason) == (position, reason)
    assert outcome.candidates[-1].text == "abc def"


@pytest.mark.parametrize("script", [SILENT, BEYOND])
@pytest.mark.parametrize("method", sorted(POLICIES - {"peak_threshold", "prophet_lookback"}))
def test_with_no_spike_in_the_budget_it_thinks_to_the_budget_and_answers(method, script):
    run = play(method, script)
    assert (run.outcome.stop_reason, run.usage.think_tokens) == ("budget", 20)
    assert run.contexts == ["", " so" * 20 + "\n</think>\n\n"]


@pytest.mark.parametrize("profile", ["qwen3", "s1", "prompted"])
@pytest.mark.parametrize("script", [SILENT, EAGER, Script(dict.fromkeys(range(500), 0.5))])
@pytest.mark.parametrize("method", sorted(POLICIES))
def test_a_context_that_fills_up_still_leaves_room_to_answer(method, script, profile):
    chat_format = ChatFormat(PROFILES[profile], SimTokenizer())
    context = len(chat_format.prompt("?")) + chat_format.reserve(8) + 30
    run = play(method, script, budget=10_000, context=context, profile=profile, wait="Wait")
    assert run.error is None
    assert run.usage.think_tokens <= 30
    assert run.outcome.stop_reason != "budget"
    assert run.outcome.candidates[-1].text.endswith("abc def")
    if script is SILENT and method == "baseline":
        assert (run.outcome.stop_reason, run.usage.think_tokens) == ("context", 30)


@pytest.mark.parametrize(
    ("script", "settings", "positions"),
    [
        (Script({3: 0.5, 6: 0.5}, attempts=[9]), {}, [3, 6, 9, 9]),
        (Script({3: 0.5, 6: 0.5}, attempts=[9]), {"max_forks": 1, "answers": 3}, [3, 3, 3, 9]),
        (Script({3: 0.5, 6: 0.5}, attempts=[9], ratings={3: 3, 6: 4}), {"min_score": 4}, [6, 9]),
        (FIRST, {}, [0, 20]),
        (LAST, {"min_score": 5}, [19, 20]),
        (RUN, {}, [4, 5, 6, 20]),
    ],
)
def test_where_it_forks(script, settings, positions):
    run = play("fork", script, **settings)
    candidates = run.outcome.candidates
    assert [candidate.position for candidate in candidates] == positions
    assert len({(candidate.branch_id, candidate.end) for candidate in candidates}) == len(positions)  # none votes twice
    assert (run.outcome.pick, run.usage.think_tokens) == ("vote", positions[-1])


def test_forks_run_beside_the_thinking():
    usage = play("fork", Script({3: 0.5, 6: 0.5}), answers=2).usage
    # 20 thinking tokens, and five answers of three tokens and an end, each after four closing tokens.
    assert (usage.forks, usage.calls, usage.sampled_tokens, usage.steps) == (2, 6, 20 + 5 * 4, 20 + 4)
    assert (usage.think_tokens, usage.answer_tokens) == (20, 5 * 8)


def test_a_critique_is_charged_and_leaves_no_mark_on_the_trace():
    run = play("self_critique", Script({2: 0.5, 4: 0.5}, ratings={2: 3, 4: 5}))
    assert run.contexts == [
        "",
        " so so" + CRITIQUE,
        " so soHm",
        " so soHm so" + CRITIQUE,
        " so soHm so\n</think>\n\n",
    ]
    assert run.usage.probe_tokens == 2 * (len(SimTokenizer().encode(CRITIQUE)) + 1)
    assert [(event.position, event.kind, event.value) for event in run.usage.events] == [
        (2, "spike", 0.5),
        (2, "critique", 3),
        (2, "inject", None),
        (4, "spike", 0.5),
        (4, "critique", 5),
        (4, "stop", None),
    ]


def test_looking_back_is_charged_for_all_it_decoded():
    usage = play("prophet_lookback", Script({3: 0.5})).usage
    assert (usage.think_tokens, usage.steps) == (20, 20 + 4)


def test_the_baseline_can_leave_cut_off_thinking_unanswered():
    (candidate,) = play("baseline", SILENT, force_answer=False).outcome.candidates
    assert (candidate.text, candidate.truncated) == ("", True)
    assert play("baseline", Script(attempts=[5]), force_answer=False).outcome.candidates[0].text == "abc def"
