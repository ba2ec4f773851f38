import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from acts_ray.job.schema import PromptEntry
from acts_ray.prompts.phasepilot import PhasePilot
from acts_ray.runs.plan import make_plan
from acts_ray.tasks import STATE_NAMES, load_tasks
from acts_ray.tasks.task import Step
from running import SIM, acts, job_file
from shared_data import DATA, needs_data

SWITCHES = {
    key: PromptEntry.model_fields[key].annotation.__args__ for key in ("ablation", "audit", "scaffold", "query_state")
}
switches = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in SWITCHES.items()})
generated = st.tuples(st.sampled_from(sorted(STATE_NAMES)), st.integers(3, 6))


@cache
def task_of(name, depth):
    return load_tasks({"name": name, "depth": depth, "limit": 8}, folder=Path(), data_dir=None)[0]


def words(text):
    return sorted(re.findall(r"\w+|[-+*()\[\]{}<>]", text))


def demo(**settings):
    task = task_of("deduction", 2)
    return PhasePilot(task, **settings).prefix(task.pool()[:1]).split("\n\n")[1]


@given(generated, switches, st.integers(0, 7))
def test_no_query_holds_its_answer_or_a_step_toward_it(setting, settings, index):
    task = task_of(*setting)
    style, instance = PhasePilot(task, **settings), task.instances[index]
    query = style.query(instance)
    secrets = {
        "gold": "SECRET",
        "solution": "SECRET",
        "state": dict.fromkeys(task.state, "SECRET"),
        "steps": [Step("SECRET", task.state[0], "SECRET")],
        "distractors": "SECRET",
        "proof": {},
    }
    assert style.query(replace(instance, **secrets)) == query
    assert "Reasoning" not in query
    # Apart from the question, in one of its two forms, there are only the template's own words and empty markers.
    for line in [instance.question, *instance.layout]:
        query = query.replace(line, "")
    assert set(re.findall(r"\w+", query)) <= {"QUERY", "Input", "State", *sum(STATE_NAMES.values(), ())}
    assert set(re.findall(r"=(.)", query)) <= {"?"}


@given(st.sampled_from(["deduction", "logictree", "distractor"]), st.integers(2, 6), st.integers(0, 7))
def test_the_layout_lists_every_fact_in_the_questions_order(name, depth, index):
    instance = task_of(name, depth).instances[index]
    names = r"\b(?!RULES|FACTS|GOAL|Do\b|Does|Answer)[A-Z]\w*"
    assert re.findall(names, " ".join(instance.layout)) == re.findall(names, instance.question)


def test_a_demonstration_has_four_fields_in_order():
    header, *lines = demo().splitlines()
    assert header == "DEMO 1"
    assert [line.partition(":")[0] for line in lines] == ["Input"] * 3 + ["State", "Reasoning", "Answer"]


@pytest.mark.parametrize(
    ("ablation", "gone", "kept"),
    [
        ("no_state", ["State", "known"], ["RULES=", "Reasoning:"]),
        ("free_form", ["DEMO", "Input", "State", "Reasoning"], ["RULES=", "known is"]),
        ("no_layout", ["RULES="], ["implies", "State: known=", "Reasoning:"]),
    ],
)
def test_an_ablation_takes_out_its_own_part(ablation, gone, kept):
    text = demo(ablation=ablation)
    assert [part for part in gone + kept if part in text] == kept


def test_audits_and_scaffolds_change_the_form_and_not_the_content():
    plain = demo()
    swapped = {"known": "goal", "goal": "known"}
    assert demo(audit="permuted_names") == re.sub("known|goal", lambda name: swapped[name[0]], plain)
    assert demo(scaffold="modarith") == plain.replace("known", "value").replace("goal", "modulus")
    shuffled = demo(audit="shuffled_fields")
    assert shuffled != plain
    assert words(shuffled) == words(plain)
    for audit in "removed_delimiters", "corrupted_delimiters":
        body, _, answer = demo(audit=audit).rpartition("\n")
        assert not re.search(r"(Input|State|Reasoning):|;|\d\)", body)
        assert answer == plain.rpartition("\n")[2]
        assert re.findall(r"\b[A-Z]\b", body) == re.findall(r"\b[A-Z]\b", plain)


def test_every_switch_is_an_axis_with_a_label_and_a_prompt_of_its_own():
    prompts = [{"style": "phasepilot", "demos": 2, key: list(values)} for key, values in SWITCHES.items()]
    plan = make_plan(SIM | {"prompts": prompts, "methods": "baseline"})
    texts = {group.prefix(0) + group.cases[0].query for group in plan.groups}
    # Less the defaults, which are one prompt, and modarith's own scaffold.
    assert len(texts) == len(plan.groups) == len(plan.counts()["labels"]) == 1 + 3 + 4 + 4 + 1


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("Reasoning: 1) a\n\n2) b\nAnswer: 3\nmore", "Reasoning: 1) a\n\n2) b\nAnswer: 3"),
        ("Reasoning: 1) a\n\nDEMO 3\n", "Reasoning: 1) a\n"),
        ("Reasoning: 1) a\nInput: b", "Reasoning: 1) a"),
        ("QUERY\nInput: a\n\nReasoning: 1) a", None),
    ],
)
def test_a_reply_ends_at_its_answer_or_the_next_problem_and_not_at_a_blank_line(reply, kept):
    match = re.search(PhasePilot(task_of("deduction", 2)).stop(2), reply)
    assert (match and reply[: match.start(match.lastindex)]) == kept


def test_show_prints_a_users_task_with_its_own_state(tmp_path):
    (tmp_path / "test.csv").write_text("question,answer,cash,work\nSpend 3 of 9?,6,777,hidden\n")
    (tmp_path / "pool.csv").write_text("question,answer,cash,work\nSpend 1 of 5?,4,5,5 less 1 is 4\n")
    task = {"name": "till", "path": "test.csv", "pool": "pool.csv", "solution": "work", "state": ["cash"]}
    job = job_file(tmp_path, tasks=task | {"grader": "number"}, prompts={"style": "phasepilot", "demos": 1})
    shown = acts("plan", job, "--show").out
    assert (
        "DEMO 1\nInput: Spend 1 of 5?\nState: cash=5\nReasoning: 1) 5 less 1 is 4\nAnswer: 4\n\n"
        "QUERY\nInput: Spend 3 of 9?\nState: cash=?"
    ) in shown
    assert not re.search("777|hidden", shown)


@needs_data
def test_a_benchmark_takes_its_reasoning_from_the_worked_solution():
    job = SIM | {"tasks": {"name": "gsm8k", "limit": 2}, "prompts": {"style": "phasepilot", "demos": [0, 1]}}
    bare, shown = make_plan(job, data_dir=DATA).groups
    assert all(field in bare.prefix(0) for field in ("Input", "State", "Reasoning", "Answer"))
    assert f"Reasoning: 1) {shown.demos[0].solution.splitlines()[0].strip()}" in shown.prefix(0)
