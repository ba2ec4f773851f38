"""`budget.total` holds on the bill, whatever the method."""

from dataclasses import replace
from itertools import product

import pytest
from hypothesis import assume, given, settings, strategies as st

from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.job.configs import configure
from acts_ray.methods.registry import METHODS, call_of
from acts_ray.methods.spec import spec_of
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import InputError
from voting import RUBRIC, InlineSorter

OPTIONS = {"think_length": 40, "answer_length": 8, "spike_rate": 0.2}
MANY = ("deepconf", "parallel_probe", "adaptive_consistency", "window_consistency")  # of traces, by default
ENTRIES = [
    *({"name": name, **({"samples": 5} if name in MANY else {})} for name in METHODS),
    {"name": "wait", "n": 5},
    {"name": "n_critique", "n": 9, "threshold": 0.01},
    {"name": "n_spike", "signal": "boundary", "n": 9},
    {"name": "fork", "min_score": 1, "threshold": 0.01, "max_forks": 3, "answers": 2, "waits": 2},
    {"name": "answer_confidence", "every": "paragraph", "min_confidence": 1.0},
    {"name": "answer_agreement", "every": 4, "n": 50},
    {"name": "best_of_n", "samples": 3, "watch": "eos"},
    {"name": "prophet_lookback", "watch": "eos"},
    {"name": "tree_of_thought", "watch": "eos"},
    {"name": "deepconf", "samples": 6, "warm_up": 2, "window": 4},
    {"name": "parallel_probe", "samples": 3, "every": 4, "warm_up": 1, "patience": 2},
    {"name": "short_m", "samples": 3, "m": 2, "each": {"name": "n_critique", "n": 9, "threshold": 0.01}},
    {"name": "window_consistency", "samples": 3, "each": {"name": "answer_agreement", "every": 4, "n": 50}},
]


def decode(calls, profile, prompt="?", key="unit", stored=()):
    chat_format = ChatFormat(PROFILES[profile], SimTokenizer())
    unit = TreeJob(
        key=key, prompt=chat_format.prompt(prompt), calls=calls, stored=stored, rubric=RUBRIC, confidence=True
    )
    (tree_run,) = Runner(SimEngine(chat_format, SimOptions(**OPTIONS)), chat_format, 10_000, sorter=InlineSorter()).run(
        [unit]
    )
    assert [run.error for run in tree_run.policies] == [None] * len(calls)
    return tree_run


def spent(tree_run, index=0):
    usage = tree_run.policies[index].usage
    return len(tree_run.job.prompt) + usage.think_tokens + usage.answer_tokens + usage.probe_tokens


def answered(run):
    """The model wrote some of every candidate."""
    return all(candidate.end > 0 for candidate in run.outcome.candidates)


def group_of(method, budget, profile="qwen3"):
    task = {"name": "modarith", "depth": 1, "limit": 1}
    job = {"models": {"id": "sim", "profile": profile}, "tasks": task, "methods": method, "budget": budget}
    (group,) = make_plan(job | {"sampling": {"temperature": 1}}).groups
    return group


def works_on(entry, profile):
    if entry["name"] == "no_thinking":  # it has a prompt of its own, which is as under `plain`
        return profile == "plain"
    if profile == "plain":
        return "thinking" not in spec_of(METHODS[entry["name"]]).needs and not entry.keys() & {
            "signal",
            "watch",
            "each",
        }
    return profile != "prompted" or "signal" not in entry


@pytest.mark.parametrize("profile", ["qwen3", "prompted", "s1", "plain"])
def test_every_built_in_method_keeps_to_the_total_and_keeps_its_id_where_it_cannot_reach_it(profile):
    group = group_of([entry for entry in ENTRIES if works_on(entry, profile)], {"think": 30, "answer": 10}, profile)
    chat_format, prompt = group.model.chat_format, group.prefix(0) + group.cases[0].query

    def with_total(variant, total):
        return configure(group, replace(variant, budget=variant.budget.model_copy(update={"total": total})))

    for free, variant in zip(group.configs, group.variants, strict=True):
        call = free.call(tag=0)
        least = group.longest_prompt + 10**6 - with_total(variant, 10**6).prompt_budget  # that planning allows
        most = group.longest_prompt + group.most_tokens(variant, None)
        for total, seed in product({least, least + 1, least + 70, (least + most) // 2, most}, range(8)):
            if total <= group.longest_prompt + chat_format.longest_closing:
                continue
            bound = with_total(variant, total)
            assert (bound.id == free.id) == (bound.total is None) == (total >= most), free.label
            tree_run = decode([replace(call, total=bound.total), call], profile, prompt, f"unit {seed}")
            assert spent(tree_run) <= total, free.label
            lookback = free.watch_eos and free.method == "prophet_lookback"  # it may choose the empty answer
            assert answered(tree_run.policies[0]) or lookback or not answered(tree_run.policies[1]), free.label


ACTIONS = ["spike", "step", "end", "critique", "mark", "back", "answer", "paragraph", "inject", "fork", "trial"]


async def spendthrift(think, *, actions):
    """A user's method that does anything that a cursor allows."""
    mark = think.copy()
    for action in actions:
        match action:
            case "spike":
                await think.until(spike=0.01)
            case "step":
                await think.until(position=think.position + 3)
            case "end":
                await think.until()
            case "paragraph":
                await think.until(every="paragraph")
            case "critique":
                await think.critique()
            case "trial":
                await think.trial()
            case "inject":
                think.inject("But wait a moment")
            case "fork":
                think.fork(3)
            case "mark":
                mark = think.copy()
            case "back":
                think, mark = mark, think
            case "answer":
                await think.answer()
    await think.until()
    return await think.answer()


@settings(max_examples=600)
@given(
    actions=st.lists(st.sampled_from(ACTIONS), max_size=25),
    profile=st.sampled_from(["qwen3", "prompted", "s1", "plain"]),
    total=st.integers(30, 600),
    seed=st.integers(0, 9),
)
def test_a_users_method_keeps_to_the_total_whether_decoded_or_replayed(actions, profile, total, seed):
    chat_format = ChatFormat(PROFILES[profile], SimTokenizer())
    assume(total > len(chat_format.prompt("?")) + chat_format.longest_closing)
    if profile == "plain":
        actions = [action for action in actions if action not in ("paragraph", "inject", "fork", "trial")]
    call = call_of(
        method=spendthrift, settings={"actions": actions}, sampling=Sampling(), think=60, answer=12, total=total
    )
    first = decode([call], profile, key=f"unit {seed}")
    assert spent(first) <= total
    assert answered(first.policies[0])
    again = decode([call], profile, key=f"unit {seed}", stored=list(first.tree.new_segments()))
    assert (again.policies[0].outcome, again.policies[0].usage) == (first.policies[0].outcome, first.policies[0].usage)


async def forks_always(think):
    while await think.until(position=think.position + 1) and not think.stopping:
        think.fork()
    return await think.answer()


def test_what_forks_leave_is_spent_and_their_answers_are_whole():
    tree_run = decode(
        [call_of(method=forks_always, settings={}, sampling=Sampling(), think=60, answer=100, total=400)], "qwen3"
    )
    *forks, _ = tree_run.policies[0].outcome.candidates
    assert len(forks) == tree_run.policies[0].usage.forks > 400 // 100
    assert not any(fork.truncated for fork in forks)


def test_a_method_that_cannot_pay_for_a_critique_is_stopped_by_the_budget():
    call = call_of(
        method=METHODS["n_critique"],
        settings={"threshold": 0.0, "n": 99},
        sampling=Sampling(),
        think=60,
        answer=12,
        total=300,
    )
    (run,) = decode([call], "qwen3").policies
    assert run.outcome.stop_reason == "budget"
    assert run.usage.probe_tokens > 0


def test_totals_that_bind_are_told_apart():
    configs = group_of("self_critique", {"think": 30, "answer": 10, "total": [300, 400]}).configs
    assert [config.label.split()[-1] for config in configs] == ["total=300", "total=400"]


def test_a_users_method_has_the_total_in_its_id():
    budgets = [{}, {"total": 10**5}, {"total": 10**6}]
    assert len({group_of(f"{__name__}:forks_always", budget).configs[0].id for budget in budgets}) == 3


def test_a_total_that_leaves_no_answer_is_refused():
    budget = {"think": 0, "answer": 2}
    prompt = group_of("baseline", budget, "prompted").longest_prompt
    with pytest.raises(InputError, match="no answer fits"):
        group_of("baseline", budget | {"total": prompt + 2}, "prompted")
