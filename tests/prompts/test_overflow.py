import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.runs.plan import make_plan
from real_model import SMALL
from running import SIM

JOB = SIM | {"methods": "baseline", "tasks": {"name": "distractor", "depth": 3, "rate": 0.3, "limit": 5}, "seeds": 1}


def group_of(overflow, cap, style="phasepilot", **changes):
    prompts = [{"style": style, "demos": 4, "overflow": overflow}, {"style": "direct", "overflow": overflow}]
    return make_plan(JOB | {"prompts": prompts, "budget": {"prompt": cap}} | changes).groups[0]


def length(group, instance, cut, ordering=0):
    return len(group.model.chat_format.prompt(group.prefix(ordering, cut) + group.cases[instance].query))


@pytest.mark.parametrize("model", ["sim", SMALL])
@settings(max_examples=6)
@given(
    overflow=st.sampled_from(["skip", "drop_demos", "shorten"]),
    style=st.sampled_from(["cot", "phasepilot"]),
    share=st.floats(0.45, 0.99),
)
def test_each_prompt_gets_the_mildest_cut_that_fits(model, overflow, style, share):
    changes = {"models": model, "orderings": 2}
    cap = int(share * group_of("error", 4000, style, **changes).longest_prompt)
    group = group_of(overflow, cap, style, **changes)
    harshest = {"skip": WHOLE, "drop_demos": -4, "shorten": 4 * group.style.parts}[overflow]
    for ordering, cuts in enumerate(group.cuts[..., 0].tolist()):
        for instance, cut in enumerate(cuts):
            if cut == SKIPPED:
                assert length(group, instance, harshest, ordering) > cap
                continue
            assert length(group, instance, cut, ordering) <= cap
            if cut != WHOLE:
                assert length(group, instance, cut - cut // abs(cut), ordering) > cap


def test_shortening_cuts_reasoning_then_state_from_the_earliest():
    group = group_of("shorten", 4000)

    def has(field, cut):
        return [f"\n{field}:" in demo for demo in group.prefix(0, cut).split("DEMO ")[1:]]

    assert (has("Reasoning", 2), has("State", 2)) == ([False, False, True, True], [True] * 4)
    assert (has("Reasoning", 5), has("State", 5)) == ([False] * 4, [False, True, True, True])
    assert has("Answer", 8) == [True] * 4


def test_dropping_leaves_the_smaller_draw_in_any_order():
    group = group_of("drop_demos", 4000, "cot", orderings=3)
    for ordering in range(3):
        assert [demo.question in group.prefix(ordering, -2) for demo in group.demos] == [True, True, False, False]


def test_planning_says_once_what_becomes_of_them():
    tasks = {"name": "modarith", "depth": [2, 3], "limit": 2}
    prompts = {"demos": [1, 32, 64], "overflow": "skip"}
    plan = make_plan(JOB | {"tasks": tasks, "prompts": prompts, "budget": {"prompt": 500}})
    assert plan.samples == 4
    assert [warning for warning in plan.warnings if "cap" in warning] == [
        "prompts over the cap are skipped: modarith(depth=2) from 32 demonstrations, "
        "modarith(depth=3) from 32 demonstrations"
    ]
