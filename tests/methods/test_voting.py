"""Voting methods as a user meets them: written, checked, put in a job, and applied."""

import json
from collections import Counter

import polars as pl
import pytest

import acts_ray
from acts_ray import ActsError, Bound, InputError, Outcome, Traces, check_method, method
from acts_ray.methods.registry import METHODS
from acts_ray.runs.plan import make_plan
from running import SIM, acts, job_file, run_locally, samples

SMALL = {"samples": 4}
NEW = {
    "adaptive_consistency": SMALL,
    "window_consistency": SMALL | {"window": 2},
    "short_m": SMALL,
    "deepconf": SMALL | {"warm_up": 2, "window": 8},
    "parallel_probe": SMALL | {"every": 16, "warm_up": 1, "patience": 1, "stable": 2},
}
ENTRIES = [{"name": name, **settings} for name, settings in NEW.items()]
COMPARED = ["sample_id", "response", "correct", "total_tokens", "steps", "calls", "stop_reason"]


async def two_ahead(traces: Traces, *, samples: int = 6) -> Outcome:
    drawn = []
    while len(drawn) < samples:
        drawn += traces.draw(1)
        await traces.advance()
        *_, second, first = 0, 0, *sorted(Counter(each.answer for each in drawn if each.answer is not None).values())
        if first - second >= 2:
            break
    return traces.vote(drawn)


@pytest.mark.parametrize(("function", "settings"), [(two_ahead, {}), *((METHODS[name], NEW[name]) for name in NEW)])
def test_they_pass_the_check(function, settings):
    check_method(function, **settings)


@pytest.mark.parametrize("ending", ["the commonest", "all as candidates"])
def test_the_check_catches_a_vote_among_copies_of_one_cursor(ending):
    async def copies(think):
        outcomes = []
        for _ in range(3):
            own = think.copy()
            await own.until()
            outcomes.append(await own.answer())
        if ending == "the commonest":
            return max(outcomes, key=outcomes.count)
        return Outcome([each.candidates[0] for each in outcomes], "majority", "model")

    with pytest.raises(ActsError, match=r"bookmarks in one trace.*@method\(over=Traces\)"):
        check_method(copies)


def test_the_check_lets_two_bookmarks_answer_from_two_places():
    async def early_or_late(think):
        await think.until(position=3)
        early = await think.answer()
        await think.until()
        return max(early, await think.answer(), key=lambda outcome: outcome.candidates[0].logprob)

    check_method(early_or_late)


@pytest.mark.parametrize(
    ("declared", "breach"),
    [
        ({"needs": {"pauses"}}, "add 'confidence' to its `needs`"),
        ({"needs": {"confidence"}}, "uses 'pauses', which is not among its `needs`"),
        ({"needs": {"pauses", "confidence"}, "bound": Bound(traces=2)}, "took 3 traces, and its `bound` allows 2"),
    ],
)
def test_the_check_holds_a_vote_to_its_word(declared, breach):
    @method(over=Traces, **declared)
    async def surest(traces):
        drawn = traces.draw(3)
        await traces.advance(8)
        best = max(drawn, key=lambda trace: trace.confidence(4))
        for trace in set(drawn) - {best}:
            trace.drop()
        await traces.advance()
        return traces.vote([best])

    with pytest.raises(ActsError, match=breach):
        check_method(surest)


def test_a_fresh_run_a_grown_one_and_an_unshared_one_agree(tmp_path):
    methods = [*ENTRIES, {"name": f"{__name__}:two_ahead", "each": [None, {"name": "answer_confidence"}]}]
    job = SIM | {"methods": methods, "seeds": 1, "confidence": True}
    run_locally(job | {"methods": {"name": "self_consistency", "samples": 2}}, out=tmp_path / "grown", report=False)
    for name, changes in {"grown": {}, "fresh": {}, "apart": {"share": False}}.items():
        status = run_locally(job | changes, out=tmp_path / name, report=False)
        assert status.is_complete
    fresh = samples(tmp_path / "fresh").select(COMPARED)
    assert fresh.equals(samples(tmp_path / "grown").select(COMPARED))
    assert fresh.equals(samples(tmp_path / "apart").select(COMPARED))


def test_a_run_without_confidences_refuses_deepconf_and_stays_as_it_was(tmp_path):
    run = tmp_path / "run"
    run_locally(SIM | {"name": "job"}, out=run, report=False)
    before = (run / "manifest.json").read_text()
    refused = acts("run", "--local", job_file(tmp_path, methods=ENTRIES[3]), "--out", run)
    assert (refused.code, (run / "manifest.json").read_text()) == (2, before)
    assert "run it into a new folder, and set `confidence: true`" in refused.err
    # With other sampling it reads none of those traces.
    assert run_locally(
        SIM | {"methods": ENTRIES[3], "sampling": {"temperature": 0.9}}, out=run, report=False
    ).is_complete


def test_only_a_method_that_reads_answers_depends_on_the_grader(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\nOne half?,0.5\n")

    def ids(grader):
        job = SIM | {"tasks": {"name": "own", "path": str(tmp_path / "q.csv"), "grader": grader}}
        plan = make_plan(job | {"methods": ["self_consistency", "short_m", "adaptive_consistency"]})
        return [config.id for config in plan.groups[0].configs]

    assert [one == other for one, other in zip(ids("number"), ids("math"), strict=True)] == [True, True, False]


def test_each_is_an_axis_with_labels_of_its_own_and_comes_back_as_generate_takes_it(tmp_path):
    each = [None, "wait", {"name": "answer_confidence", "min_confidence": [0.5, 0.9]}]
    run_locally(SIM | {"methods": {"name": "self_consistency", "samples": 2, "each": each}}, out=tmp_path, report=False)
    rows = samples(tmp_path).unique("label").sort("label")
    assert [label.partition(" cot")[0] for label in rows["label"]] == [
        "self_consistency(samples=2)",
        "self_consistency(samples=2, each=answer_confidence(min_confidence=0.5))",
        "self_consistency(samples=2, each=answer_confidence(min_confidence=0.9))",
        "self_consistency(samples=2, each=wait(n=1))",
    ]
    chosen = {"name": "self_consistency", **json.loads(rows["params"][1])}
    (reply,) = acts_ray.generate("sim", ["What is 2 + 2?"], method=chosen, grader="number")
    assert reply.probe_tokens > 0
    assert samples(tmp_path).filter(pl.col("events").list.len() > 0).is_empty()


@pytest.mark.parametrize("entry", ENTRIES, ids=list(NEW))
def test_generate_applies_them(entry):
    (reply,) = acts_ray.generate("sim", ["What is 2 + 2?"], method=entry, grader="number")
    assert "boxed" in reply.text
    with pytest.raises(InputError, match="compares answers; say how"):
        acts_ray.generate("sim", ["What is 2 + 2?"], method=entry)


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"methods": {"name": "n_spike", "each": "wait"}}, "each: is for the methods that vote over traces"),
        ({"methods": {"name": "short_m", "each": "fork"}}, "each: should be a stopping policy"),
        ({"methods": {"name": "short_m", "each": "short_m"}}, "each: should be a stopping policy"),
        ({"methods": {"name": "short_m", "each": {"name": "wait", "m": 1}}}, "each.m: unknown key"),
        ({"methods": {"name": "short_m", "each": {"name": "wait", "budget": {}}}}, "belongs to the voting method"),
        ({"methods": {"name": "short_m", "each": 3}}, "each: should be a stopping policy"),
        ({"methods": {"name": "short_m", "each": "wait", "watch": "eos"}}, "wait needs a thinking phase"),
        ({"methods": f"{__name__}:two_ahead", "sampling": {"temperature": 0}}, "needs a temperature above 0"),
    ],
)
def test_planning_refuses_what_cannot_work(changes, refusal):
    with pytest.raises(InputError, match=refusal):
        make_plan(SIM | changes)
