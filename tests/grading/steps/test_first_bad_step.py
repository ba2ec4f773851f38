import random
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.grading.steps import first_bad_step, follow
from acts_ray.tasks import load_tasks

ENTRIES = {
    "modarith": {"name": "modarith"},
    "deduction": {"name": "deduction"},
    "logictree": {"name": "logictree"},
    "full": {"name": "logictree", "depth": 3, "full": True},
    "distractor": {"name": "distractor"},
    "dyck": {"name": "dyck"},
    "complete": {"name": "dyck", "complete": True},
}
EDGES = {
    "modarith-deep": {"name": "modarith", "depth": 40, "modulus": 3},
    "modarith-wide": {"name": "modarith", "modulus": 9973},
    "deduction-1": {"name": "deduction", "depth": 1},
    "deduction-numbered": {"name": "deduction", "depth": 12, "chains": 3},
    "logictree-1": {"name": "logictree", "depth": 1},
    "logictree-wide": {"name": "logictree", "depth": 9, "branching": 8},
    "distractor-bare": {"name": "distractor", "depth": 2, "rate": 0},
    "distractor-crowded": {"name": "distractor", "depth": 9, "rate": 0.85},
    "dyck-3": {"name": "dyck", "depth": 3},
    "dyck-long": {"name": "dyck", "depth": 20, "extra": 20},
}


@cache
def instances(key):
    (task,) = load_tasks({**(ENTRIES | EDGES)[key], "limit": 40}, folder=Path(), data_dir=None)
    return task.instances


def structured(steps):
    return "Reasoning: " + " ".join(f"{n}) {step.text}; {step.name}={step.value}" for n, step in enumerate(steps, 1))


def renamed(steps):
    return "\n".join(f"{step.text}; x_1 = {step.value}" for step in steps)


def stateless(steps):
    return " ".join(f"{n}) {step.text}" for n, step in enumerate(steps, 1))


forms = pytest.mark.parametrize("form", [structured, renamed, stateless])


def classes(key, write):
    return {first_bad_step(one.proof, write(one)) for one in instances(key)}


@pytest.mark.parametrize("key", ENTRIES | EDGES)
def test_worked_traces_are_sound_in_every_form(key):
    for one in instances(key):
        state = "State: " + "; ".join(map("=".join, one.state.items()))
        echo = "".join(f"Input: {line}\n" for line in one.layout)
        traces = [one.solution, renamed(one.steps), stateless(one.steps), f"{echo}{state}\n{structured(one.steps)}"]
        for trace in [*traces, f"{one.question}\n{one.solution}"]:
            assert follow(one.proof, f"{trace}\nAnswer: {one.gold}") == "sound", trace


@pytest.mark.parametrize("key", ENTRIES)
def test_a_wrong_answer_after_right_steps_is_computation(key):
    assert classes(key, lambda one: f"{one.solution}\nAnswer: 99") == {"computation"}


@pytest.mark.parametrize("key", ENTRIES)
def test_no_step_is_none(key):
    for response in ["", "Answer: yes", r"\boxed{3}", "I cannot tell. It is a hard one.", "Answer: ) ]"]:
        assert first_bad_step(instances(key)[0].proof, response) is None
    assert first_bad_step({}, instances(key)[0].solution) is None


@forms
@pytest.mark.parametrize("key", ENTRIES)
def test_stopping_short_is_chain(key, form):
    long = [one for one in instances(key) if len(one.steps) > 2]
    assert {first_bad_step(one.proof, form(one.steps[:1])) for one in long} == {"chain"}


@forms
@pytest.mark.parametrize("key", ["modarith", "deduction", "logictree", "distractor"])
def test_a_dropped_step_is_chain(key, form):
    long = [one for one in instances(key) if len(one.steps) > 2]
    assert {first_bad_step(one.proof, form([one.steps[0], *one.steps[2:]])) for one in long} == {"chain"}


@forms
@pytest.mark.parametrize("key", ["dyck", "complete"])
def test_a_misread_bracket_is_chain(key, form):
    def write(one):
        first = one.steps[0]
        return form([first._replace(text=first.text[:-1] + "(["[first.text[-1] == "("]), *one.steps[1:]])

    assert classes(key, write) == {"chain"}


@forms
@pytest.mark.parametrize("key", ["deduction", "logictree", "full", "distractor"])
def test_an_irrelevant_statement_is_distractor(key, form):
    pick = random.Random(0).choice

    def write(one):
        text = pick(one.distractors.removesuffix(".").split(". "))
        return form([one.steps[0], one.steps[1]._replace(text=text), *one.steps[2:]])

    assert classes(key, write) == {"distractor"}


@forms
@pytest.mark.parametrize(
    ("key", "pattern", "wrong"),
    [
        ("modarith", r"(?<==)-?\d+", lambda found: str(int(found[0]) + 1)),
        ("modarith", r"\d+$", lambda found: str(int(found[0]) + 1)),
        ("deduction", r"\w$", "A"),
        ("logictree", r"^\w", "A"),
        ("distractor", r"(?<= is ).*", "Xavier"),
    ],
)
def test_the_right_step_with_a_wrong_result_is_computation(key, pattern, wrong, form):
    for one in instances(key):
        spoiled = one.steps[1]._replace(text=re.sub(pattern, wrong, one.steps[1].text))
        assert follow(one.proof, form([one.steps[0], spoiled, *one.steps[2:]])) == "computation"


@pytest.mark.parametrize("form", [structured, renamed])
@pytest.mark.parametrize("key", ENTRIES)
def test_a_wrong_update_is_computation(key, form):
    for one in instances(key):
        first = one.steps[0]
        value = str(int(first.value) + 18) if key == "modarith" else f"{first.value} (" if "open" in first.text else "A"
        assert follow(one.proof, form([first._replace(value=value), *one.steps[1:]])) == "computation"


@forms
def test_passing_a_mismatch_is_computation(form):
    for one in instances("dyck"):
        if one.gold == "no":
            passed = one.steps[-1]._replace(text=f"close {one.steps[-1].text[0]}")
            assert follow(one.proof, form([*one.steps[:-1], passed])) == "computation"


SUM = {"kind": "arithmetic", "start": 16, "operations": "*14 +14 -12", "modulus": 17}  # 3, 0, 5
CHAIN = {"kind": "rules", "rules": "X Y,C D,W X,B C", "facts": "B", "goal": "Y"}
TREE = {"kind": "rules", "rules": "B C D,B D E,B M X,C X Y", "facts": "B C", "goal": "E"}
HOPS = {
    "kind": "relations",
    "facts": "Ann coach Tim,Bob coach Eva,Ann boss Bob",
    "query": ["Ann", "boss", "coach", "Eva"],
}
OPEN = {"kind": "brackets", "text": "([]{"}
CROSSED = {"kind": "brackets", "text": "([)]"}


@pytest.mark.parametrize(
    ("proof", "response", "finding"),
    [
        (SUM, "16 × 14 = 224\n224 + 14 = 238\n238 − 12 = 226\n226 mod 17 = 5", "sound"),
        (SUM, "1. \\(14 \\times 16 \\equiv 3 \\pmod{17}\\)\n2. $3+14 = 17$\n- **17 - 12 = 5**", "sound"),
        (SUM, "(16 * 14) mod 17 = 3, (3 + 14) % 17 = 0 and (0 - 12) mod 17 is 5.", "sound"),
        (SUM, "16*14=224. 17*13=221 and 224-221=3. 3+14=17. 0-12=-12, and -12+17=5", "sound"),
        (SUM, "(((16 * 14) + 14) - 12) mod 17 = 4", None),
        (SUM, "16 * 14 = 214", "computation"),
        (SUM, "16 * 14 = 224, and 224 mod 17 = 4.", "computation"),
        (SUM, "16 * 14 = 224. 14 - 12 = 2.", "chain"),
        (SUM, "16 * 14 = 224. 224 - 12 = 212.", "chain"),
        (SUM, "(16 * 14) + 14 = 224 + 14 = 239", "computation"),
        (SUM, "16 + 14 = 30", "chain"),
        (CHAIN, "B → C → D, and nothing more.", "sound"),
        (CHAIN, "We check whether B implies Y. If B is true, then C. Since C implies D, B implies D.", "sound"),
        (CHAIN, "B implies C, which implies D.", "sound"),
        (CHAIN, "B implies C and C implies D.", "sound"),
        (CHAIN, "1) B->C; known=[B,C] 2) C->D; known=[B,C,D]; goal=Y", "sound"),
        (CHAIN, "Y follows from X. X follows from W. W is not given.", "sound"),
        (CHAIN, "X implies Y, and W implies X.", "sound"),
        (CHAIN, "X implies Y. So Y follows.", "distractor"),
        (CHAIN, "Given: X->Y, C->D, W->X, B->C.\nB->C. C->Y.", "computation"),
        (CHAIN, "1) X->Y 2) C->D 3) W->X 4) B->C", "distractor"),
        (CHAIN, "B implies C. C implies D. D implies Y.", "computation"),
        (CHAIN, "B implies C. Q implies Y.", "chain"),
        (CHAIN, "No rule starts at B.", "chain"),
        (CHAIN, "B implies C. C implies D.\nAnswer: yes\n\nDEMO 9\nReasoning: 1) W -> X", "sound"),
        (TREE, "B and C imply D. D ∧ B ⇒ E.", "sound"),
        (TREE, "B, C -> D. B & M -> X.", "distractor"),
        (HOPS, "Is Ann's boss's coach Eva? The boss of Ann is Bob, and Eva is Bob’s coach.", "sound"),
        (HOPS, "Ann's boss is Bob. Ann's boss's coach is Eva.", "chain"),
        (HOPS, "1) Ann.boss=Bob 2) Bob.coach=Eva", "sound"),
        (HOPS, "Ann's boss is Bob. Ann's boss's coach is Tim.", "computation"),
        (HOPS, "Ann's boss is Bob. Bob's coach is not given.", "chain"),
        (HOPS, "Tim is the coach of Ann.", "distractor"),
        (OPEN, "0: empty stack\n1: ( ; stack: (\n2: [ ; stack: ( [\n3: ] ; stack: (\n4: { ; stack: ( {", "sound"),
        (OPEN, "Push '(' (first). Push '['. Stack: ['(', '[']. Pop '['. Push `{`. Close } ). Stack: []", "sound"),
        (OPEN, "Open ( [ . Close ] . Open { . To finish, close ) } .", "computation"),
        (OPEN, "Open ( [ . ] does not close [ .", "computation"),
        (CROSSED, "open ( [ ) does not close [", "sound"),
        (CROSSED, "Open ( [ . ) matches ( .", "computation"),
        (CROSSED, "Open ( [ . Close ] ) .", "computation"),
    ],
)
def test_other_ways_to_write_a_trace(proof, response, finding):
    assert follow(proof, response) == finding


PIECES = [
    *("B", "C", "Y", " -> ", " needs ", " and ", "if ", " then ", "Ann", "Bob", "'s boss", " is ", "not given", "\n"),
    *("16", "14", "9" * 5000, "٣", "*", "-", "=", " mod ", "0", "; x=", ", ", " ", "open ", "close ", "\\text{"),
    *"()[]{}<>",
]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_gets_a_class_or_none(response):
    for proof in (SUM, CHAIN, TREE, HOPS, OPEN, CROSSED):
        assert first_bad_step(proof, response) in ("chain", "distractor", "computation", None)


@pytest.mark.parametrize("piece", ["9", "1+", "B and ", "B->C;x=", "Ann's boss", "open ( ", " ", "x=", "\\text{"])
def test_huge_repeats_end(piece):
    for proof in (SUM, CHAIN, HOPS, OPEN):
        assert first_bad_step(proof, piece * 2_000_000) in ("chain", "computation", None)


def test_it_imports_nothing_heavy():
    code = "import sys, acts_ray.grading.steps; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pyarrow", "polars", "ray", "sympy", "torch"} & set(loaded)
