"""The boundary signal, landmarks, confidence bars and trial answers: where each stops, and what it writes and costs."""

import json
from math import log

import pytest

from acts_ray import InputError, check_method, needs_thinking
from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.registry import load_engine
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.sampling import GREEDY
from acts_ray.formats.trials import NO_ANSWER, TRIAL_TOKENS, read_trial
from acts_ray.runs.plan import make_plan
from real_model import SMALL, resolve, spec_of
from scripted import Script, play

END = ".\n\n"
PARAGRAPHS = {2: END, 5: END, 8: END}  # so they end at positions 3, 6 and 9


def thinking(**more):
    return Script(**{"texts": PARAGRAPHS, "attempts": [12, 15], "twins": {2: 0.125, 5: 0.5, 8: 0.25}} | more)


def events(run, kind):
    return [(event.position, event.value) for event in run.usage.events if event.kind == kind]


@pytest.mark.parametrize(
    ("method", "settings", "stop", "reason"),
    [
        ("n_spike", {"threshold": 0.1}, 3, "policy"),
        ("n_spike", {"threshold": 0.125}, 6, "policy"),
        ("n_spike", {"threshold": 0.2, "n": 2}, 9, "policy"),
        ("n_spike", {"threshold": 0.5}, 12, "model"),
        ("accumulated", {"total": 0.625}, 6, "policy"),
        ("accumulated", {"total": 1.75}, 12, "model"),  # a stop attempt adds its own 0.875
        ("accumulated", {"total": 1.8}, 15, "model"),
        ("last_interval", {"threshold": 0.2, "budget": 12}, 6, "policy"),
        ("peak_threshold", {"observe": 0.2}, 6, "policy"),
        ("peak_threshold", {"observe": 0.1}, 3, "policy"),  # it stops watching at the very token that ends one
        ("peak_threshold", {"observe": 0.4}, 12, "model"),
        ("prophet_lookback", {"budget": 11}, 6, "policy"),
        ("phase_shift", {"threshold": 0.2, "warmup": 4, "evidence": 1}, 6, "policy"),
        ("n_spike", {"threshold": 0.1, "budget": 3}, 3, "budget"),
    ],
)
def test_policies_read_the_boundary_in_place_of_the_control_signal(method, settings, stop, reason):
    run = play(method, thinking(signals={1: 0.9, 7: 0.95}), signal="boundary", **settings)
    assert (run.outcome.candidates[-1].position, run.outcome.stop_reason) == (stop, reason)


def test_a_boundary_costs_one_step_and_its_full_stop_stays():
    run = play("n_spike", thinking(), signal="boundary")
    assert run.contexts[-2:] == [" so so.\n\n so so", " so so.\n\n so so.\n\n</think>\n\n"]
    assert (run.usage.think_tokens, run.usage.probe_tokens, events(run, "spike")) == (6, 2, [(6, 0.5)])
    waited = play("self_critique", thinking(ratings={12: 5}), signal="boundary")
    assert " so so.\n\n so so.\n\nHm" in waited.contexts


@pytest.mark.parametrize(
    ("texts", "stops"),
    [
        ({1: "\n", 2: "\n", 3: "\n", 6: "\n", 8: END, 9: "\n"}, [3, 9]),
        ({0: "\n", 3: ".\n", 4: "\n", 5: END}, [5, 6]),
    ],
)
def test_a_paragraph_ends_once_however_its_newlines_are_split(texts, stops):
    run = play("fork", Script(texts=texts, attempts=[12]), every="paragraph")
    assert [position for position, _ in events(run, "fork")] == [*stops, 12]


def test_a_critique_at_a_paragraph_leaves_the_trace_alone_and_can_go_by_confidence():
    script = thinking(ratings={3: 5, 6: 5, 9: 5}, fives={3: 0.5, 6: 0.75, 9: 0.875, 12: 0.25, 15: 1.0})
    for bar, stop, waits in (None, 3, []), (0.75, 6, []), (0.8, 9, []), (0.9, 15, [(12, None)]):
        run = play("self_critique", script, every="paragraph", min_confidence=bar)
        assert (run.usage.think_tokens, events(run, "inject")) == (stop, waits)
    forked = play("fork", script, every="paragraph", min_confidence=0.75)
    assert [candidate.position for candidate in forked.outcome.candidates] == [6, 9, 12]


def test_a_critique_asked_twice_at_one_point_is_charged_once():
    """The paragraph ends at 12, where the model then tries to stop."""
    twice = play("self_critique", Script(texts={11: END}, attempts=[12, 15], ratings={15: 5}), every="paragraph")
    once = play("self_critique", Script(texts={11: END}, attempts=[12, 15], ratings={15: 5}))
    assert [position for position, _ in events(twice, "critique")] == [12, 12, 15]
    assert (twice.usage.probe_tokens, twice.usage.calls) == (once.usage.probe_tokens, once.usage.calls)


def test_answer_confidence_stops_in_place_of_the_reflection_word():
    texts = {2: END, 3: "Hmm", 5: END, 6: "Hmm", 8: END, 9: "Hmm"}
    script = thinking(texts=texts, trials={3: ("{1} so", 0.5), 6: ("{12} so", 0.96), 9: ("{12}", 1.0)})
    run = play("answer_confidence", script)
    assert run.contexts[-1] == " so so.\n\nHmm so.\n\n</think>\n\n"
    assert events(run, "trial") == [(3, pytest.approx(0.5)), (6, pytest.approx(0.96))]
    cue = len(SimTokenizer().encode("So the final answer is $\\boxed"))
    assert (run.usage.think_tokens, run.usage.probe_tokens) == (6, cue + 3 + cue + 4)
    assert play("answer_confidence", script, every="paragraph", min_confidence=1.0).usage.think_tokens == 9
    assert play("answer_confidence", script, max_trials=1).outcome.stop_reason == "model"
    assert play("answer_confidence", thinking(texts=texts), min_confidence=0.0).outcome.stop_reason == "model"


@pytest.mark.parametrize(
    ("answers", "n", "stop"),
    [("1 2 2 2 2", 3, 8), ("1 1 2 1 1", 3, 11), ("1 1 - 1 1", 3, 11), ("- - - - -", 2, 11), ("- 7 7 7 7", 1, 4)],
)
def test_answer_agreement_needs_answers_in_a_row(answers, n, stop):
    trials = {2 + 2 * i: (f"{{{answer.strip('-')}}}", 0.5) for i, answer in enumerate(answers.split())}
    run = play("answer_agreement", Script(attempts=[11], trials=trials), every=2, n=n)
    assert (run.usage.think_tokens, run.outcome.stop_reason) == (stop, "model" if stop == 11 else "policy")


@pytest.mark.parametrize(("text", "decoded"), [("{" + "1" * 50, TRIAL_TOKENS), ("{1<|im_end|>", 3), ("{1\n2}", 3)])
def test_a_trial_that_rambles_is_cut_and_gives_no_answer(text, decoded):
    run = play("answer_agreement", Script(attempts=[3], trials={2: (text, 1.0)}), every=2, n=1)
    assert (events(run, "trial"), run.usage.sampled_tokens) == ([(2, 0.0)], 4 + decoded + 4)


@pytest.mark.parametrize(
    ("pieces", "answer", "counted"),
    [
        ("{|18|}\n", "18", [1]),
        ("{-|3|}.", "-3", [0, 1]),
        ("{\\|frac|{|1|}{|2|}}", "\\frac{1}{2}", range(7)),
        ("{\\|{|1|\\|}|}", "\\{1\\}", range(5)),
        ("{\\|text|{|Not| valid|}}", "Not valid", [3, 4]),
        ("{|(B|)}", "(B)", [1, 2]),
    ],
)
def test_confidence_covers_the_tokens_of_the_answer_alone(pieces, answer, counted):
    pieces = pieces.split("|")
    logprobs = [log(0.9) if index in counted else -9.0 for index in range(len(pieces))]
    assert read_trial(pieces, logprobs) == (answer, pytest.approx(0.9))
    assert read_trial(pieces[:-1], logprobs[:-1]) is None


def test_what_is_not_a_box_is_no_answer():
    assert [read_trial(pieces, [0.0, 0.0]) for pieces in ([" 5", "}"], ["{", " }"])] == [NO_ANSWER] * 2


def plan(*methods, model="sim", **more):
    return make_plan({"models": model, "tasks": {"name": "modarith", "limit": 1}, "methods": list(methods), **more})


def test_the_papers_policies_have_one_id_and_label_however_they_are_written():
    def configs(entry):
        return [(config.id, config.label, json.loads(config.params)) for config in plan(entry).groups[0].configs]

    axes = {"signal": ["control", "boundary"], "every": ["spike", "paragraph"], "min_confidence": None}
    first, paragraph, boundary = configs({"name": "self_critique", **axes})
    assert [first] == configs("self_critique")
    assert first[1:] == (
        "self_critique(threshold=0.25) cot think=2048 answer=1024",
        {"threshold": 0.25, "question": None},
    )
    assert boundary[1].startswith("self_critique(threshold=0.25, signal=boundary) ")
    assert [paragraph] == configs({"name": "self_critique", **paragraph[2]})
    assert paragraph[1].startswith("self_critique(every=paragraph) ")


@pytest.mark.parametrize(
    ("method", "model", "message"),
    [
        ({"name": "n_spike", "every": "paragraph", "threshold": 0.1}, "sim", "threshold: has no effect with `every"),
        ({"name": "fork", "every": "paragraph", "signal": "boundary"}, "sim", "signal: has no effect with `every"),
        ({"name": "fork", "min_score": 4, "min_confidence": 0.5}, "sim", "two gates"),
        ({"name": "n_spike", "signal": "boundary", "watch": "eos"}, "sim", "`signal: boundary` needs a thinking"),
        ({"name": "n_spike", "every": "paragraph"}, {"id": "sim", "profile": "plain"}, "paragraph` needs a thinking"),
        ({"name": "accumulated", "signal": "boundary"}, {"id": "sim", "profile": "prompted"}, "no newline leads"),
        ("answer_agreement", {"id": "sim", "profile": "plain"}, "answer_agreement needs a thinking phase"),
        ({"name": "n_spike", "signal": "boundary"}, {"id": SMALL, "profile": "s1"}, "blank line as two tokens"),
    ],
)
def test_planning_refuses_what_cannot_work(method, model, message):
    with pytest.raises(InputError, match=message):
        plan(method, model=model)


@pytest.mark.parametrize(
    "method",
    [
        {"name": "answer_agreement", "every": 1, "n": 99},
        {"name": "answer_confidence", "every": "paragraph", "min_confidence": 1.0},
        {"name": "fork", "signal": "boundary", "threshold": 0.0, "min_confidence": 1.0, "max_forks": 1},
    ],
    ids=lambda method: method["name"],
)
def test_the_plan_bounds_the_tokens_and_context_of_the_worst_trace(method):
    planned = plan(method, budget={"think": 12, "answer": 8})
    (group,) = planned.groups
    rambling = dict.fromkeys(range(12), ("{" + "1" * 50, 0.5))
    script = Script(texts=dict.fromkeys(range(12), END), twins=dict.fromkeys(range(12), 0.5), trials=rambling)
    context = group.context - group.longest_prompt + len(group.model.chat_format.prompt("?"))
    usage = play(method["name"], script, budget=12, context=context, **group.configs[0].settings).usage
    spent = usage.think_tokens + usage.answer_tokens + usage.probe_tokens
    assert usage.think_tokens == 12
    assert spent <= planned.counts()["max_tokens"] < 1.3 * spent


def test_planning_warns_of_too_few_trials_to_agree():
    warnings = plan("answer_agreement", budget={"think": [192, 193]}).warnings
    assert warnings[1:] == ["answer_agreement(every=64, n=3) cannot stop within a thinking budget of 192"]


def test_a_users_method_can_use_them_all():
    @needs_thinking
    async def both(think, *, every="reflection"):
        while await think.until(spike=0.05, signal="boundary", every=every) and not think.stopping:
            if (await think.trial()).confidence > 0.9:
                break
        return await think.answer()

    check_method(both)
    assert "knows the signals" in play(both, Script(), every="sentence").error


def test_a_real_model_gives_the_answer_itself_and_is_paused_at_its_blank_lines():
    model = resolve(engine="torch", profile="prompted")
    chat_format, answers, texts = model.chat_format, {}, []

    async def tries(think, thought):
        think.inject(thought)
        answers[thought] = (await think.trial()).answer
        return await think.answer()

    async def reads(think):
        await think.until(every="paragraph")
        texts.append(think.text)
        return await think.answer()

    cases = {
        "What is 3 - 8? Put your final answer in \\boxed{}.": "3 - 8 = -5.",
        "Which is a fruit?\nA. Iron\nB. Apple\nC. Granite": "An apple is a fruit. The answer is B.",
        "All cats are animals. Tom is a cat. Is Tom an animal? Answer yes or no.": "Tom is a cat, so yes.",
    }
    asked = [
        (question, Call(method=tries, settings={"thought": thought}, sampling=GREEDY, think=40, answer=1))
        for question, thought in cases.items()
    ]
    asked.append(
        ("Write a very short letter to Tom.", Call(method=reads, settings={}, sampling=GREEDY, think=40, answer=1))
    )
    runner = Runner(load_engine(spec_of(model), chat_format), chat_format, 512)
    list(
        runner.run(TreeJob(key=question, prompt=chat_format.prompt(question), calls=[call]) for question, call in asked)
    )
    assert [answers[thought].lower() for thought in cases.values()] == ["-5", "b", "yes"]
    assert [text.index("\n\n") for text in texts] == [len(texts[0]) - 2]
