import re
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.grading import Rubric, Submission
from acts_ray.grading.verdicts import Examiner
from acts_ray.support.hashing import digest
from acts_ray.tasks import STATE_NAMES, load_tasks
from tasks import solvers

ENTRIES = [*({"name": name} for name in STATE_NAMES), {"name": "dyck", "complete": True}]
each_generator = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: "-".join(map(str, entry.values())))
quick = settings(max_examples=12)
seeds = st.integers(0, 2**32)


def generated(**entry):
    (task,) = load_tasks(entry, folder=Path(), data_dir=None)
    return task


def checked(**entry):
    """Some test problems and demonstrations, once the whole of both is known to be balanced and distinct."""
    task = generated(size=31, **entry)
    everything = [*task.instances, *task.pool()]
    assert len({one.id for one in everything}) == len({one.question for one in everything}) == len(everything)
    if task.grader == "label":
        assert sorted(Counter(one.gold for one in task.instances).values()) == [15, 16]
        assert Counter(one.gold for one in task.pool()) == {"yes": 128, "no": 128}
    assert {one.meta["depth"] for one in everything} == {entry["depth"]}
    return everything[:50]


def yes_if(condition):
    return "yes" if condition else "no"


@quick
@given(depth=st.integers(1, 14), chains=st.integers(2, 4), seed=seeds)
def test_deduction(depth, chains, seed):
    for one in checked(name="deduction", depth=depth, chains=chains, seed=seed):
        rules, facts, goal = solvers.read_rules(one.question)
        assert solvers.read_rule_lists(one.layout) == (rules, facts, goal)
        known = solvers.rounds_to_derive(rules, facts)
        assert one.gold == yes_if(goal in known) and known.get(goal, depth) == max(known.values()) == depth
        assert len(rules) == depth * chains == depth * one.meta["branching"]
        unused = [f"{premises[0]} implies {head}." for premises, head in rules if head not in known]
        assert one.distractors == " ".join(unused)


@quick
@given(
    shape=st.tuples(st.integers(1, 12), st.integers(2, 5), st.just(False))
    | st.tuples(st.integers(1, 3), st.integers(2, 3), st.just(True)),
    seed=seeds,
)
def test_logictree(shape, seed):
    depth, branching, full = shape
    for one in checked(name="logictree", depth=depth, branching=branching, full=full, seed=seed):
        rules, facts, goal = solvers.read_rules(one.question)
        assert solvers.read_rule_lists(one.layout) == (rules, facts, goal)
        assert one.gold == yes_if(goal in solvers.rounds_to_derive(rules, facts))
        assert {len(set(premises)) for premises, _ in rules} == {branching} == {one.meta["branching"]}
        assert len(rules) == 2 * ((branching**depth - 1) // (branching - 1) if full else depth)
        # One missing fact is all that is wrong with a negative, and the proof is then as deep as was asked.
        (missing,) = {premise for premises, _ in rules for premise in premises} - {*facts, *(h for _, h in rules)}
        assert solvers.rounds_to_derive(rules, [*facts, missing])[goal] == depth
        kept = [rule for rule in rules if f" {rule[1]}." not in one.distractors]
        assert len(kept) == len(rules) // 2 and goal in solvers.rounds_to_derive(kept, [*facts, missing])


@quick
@given(depth=st.integers(4, 9), rate=st.sampled_from([0, 0.1, 0.25, 0.5, 0.7, 0.85]), seed=seeds)
def test_distractor(depth, rate, seed):
    for one in checked(name="distractor", depth=depth, rate=rate, seed=seed):
        facts, start, hops, goal = solvers.read_relations(one.question)
        assert solvers.read_relation_lists(one.layout) == (facts, start, hops, goal)
        assert len({fact[:2] for fact in facts}) == len(facts)  # nobody has two bosses
        assert solvers.reached(facts, start, hops) == ({goal} if one.gold == "yes" else set())
        (route,) = solvers.routes(facts, start, goal)
        assert len(route) == len(hops) == depth and sorted(hops) == sorted(fact[1] for fact in route)
        assert abs(len(facts) - depth / (1 - rate)) < 1 and one.meta["rate"] == rate
        assert one.distractors == " ".join("{}'s {} is {}.".format(*fact) for fact in facts if fact not in route)


@quick
@given(depth=st.integers(2, 3), rate=st.sampled_from([0, 0.1, 0.5, 0.85, 0.95]), seed=seeds)
def test_a_short_path_has_a_twin(depth, rate, seed):
    for one in checked(name="distractor", depth=depth, rate=rate, seed=seed):
        facts, start, hops, goal = solvers.read_relations(one.question)
        assert len({fact[:2] for fact in facts}) == len(facts)
        assert (solvers.reached(facts, start, hops) == {goal}) == (one.gold == "yes")
        links = [fact for fact in facts if "{}'s {} is {}.".format(*fact) not in one.distractors]
        ends = {owner: end for owner, _, _ in links for end in solvers.reached(links, owner, hops)}
        assert len(links) == 2 * depth and len(ends) == 2 and start in ends and goal in ends.values()
        assert abs(len(facts) - len(links) / (1 - rate)) < 1


@pytest.mark.parametrize(("depth", "rate"), [(2, 0.1), (5, 0), (5, 0.25), (3, 0.85), (2, 0.95)])
def test_rate_and_branching_hold_on_average(depth, rate):
    task = generated(name="distractor", depth=depth, rate=rate)
    shares, choices = [], []
    for one in task.instances:
        facts = solvers.read_relations(one.question)[0]
        links = [fact for fact in facts if "{}'s {} is {}.".format(*fact) not in one.distractors]
        shares.append(1 - len(links) / len(facts))
        choices += [sum(fact[0] == link[0] for fact in facts) for link in links]
    assert mean(shares) == pytest.approx(rate, abs=0.02)
    assert mean(choices) == pytest.approx(task.instances[0].meta["branching"], abs=0.05)


@quick
@given(depth=st.integers(3, 12), extra=st.integers(2, 6), seed=seeds)
def test_dyck(depth, extra, seed):
    for one in checked(name="dyck", depth=depth, extra=extra, seed=seed):
        text = solvers.read_brackets(one.question)
        assert one.layout[1].split()[1:] == list(text)
        assert one.gold == yes_if(not solvers.unmatched(text))
        assert max(solvers.heights(text)) == depth and len(text) == 2 * (depth + extra)


@quick
@given(depth=st.integers(2, 12), extra=st.integers(2, 6), seed=seeds)
def test_dyck_completion(depth, extra, seed):
    for one in checked(name="dyck", complete=True, depth=depth, extra=extra, seed=seed):
        text, closers = solvers.read_brackets(one.question), "".join(one.gold.split())
        assert one.layout[1].split()[1:] == list(text)
        assert set(closers) <= set(")]}>") and not solvers.unmatched(text + closers)
        assert max(solvers.heights(text)) == len(closers) == depth and len(text) == depth + 2 * extra


@quick
@given(depth=st.integers(1, 9), largest=st.integers(10, 500), seed=seeds)
def test_sums(depth, largest, seed):
    for one in checked(name="sums", depth=depth, largest=largest, seed=seed)[:31]:
        first, *added = map(int, re.findall(r"\d+", one.question))
        assert str(first + sum(added)) == one.gold == one.steps[-1].value
        assert len(added) == depth and min(first, *added) >= 1 and max(added) <= largest
        asked, replied = (turn.content for turn in one.history)
        *terms, total = map(int, re.findall(r"\d+", replied))
        assert asked != one.question and sum(terms) == total


def test_modariths_layout_and_steps_give_the_answer():
    for one in generated(name="modarith", depth=6, modulus=12, size=60).instances:
        layout = r"START=(\d+) OPS=\[(.*)\] GOAL=apply OPS in order, mod 12"
        value, operations = re.fullmatch(layout, " ".join(one.layout)).groups()
        assert one.state == {"value": value, "modulus": "12"}
        for operation, step in zip(operations.split(", "), one.steps, strict=True):
            value = str(eval(value + operation) % 12)
            assert step.value == value
        assert value == one.gold


@each_generator
def test_two_state_variables_and_no_step_names_them(entry):
    task = generated(**entry, size=40)
    assert task.state == STATE_NAMES[entry["name"]]
    names = {name for pair in STATE_NAMES.values() for name in pair}
    assert len(names) == 2 * len(STATE_NAMES)
    for one in task.instances:
        assert tuple(one.state) == task.state and one.meta["branching"] >= 1
        assert {step.name for step in one.steps} == {task.state[0]} and all(step.value for step in one.steps)
        assert not names & set(re.findall(r"\w+", " ".join(step.text for step in one.steps)))
        assert not re.search("[;\n]", "".join([*one.layout, *one.state.values(), *map("".join, one.steps)]))


@each_generator
def test_traces_grow_linearly(entry):
    def size(depth):
        instances = generated(**entry, depth=depth, size=40).instances
        return mean(len(re.findall(r"\w+|\S", " ".join(map(" ".join, one.steps)))) for one in instances)

    assert size(24) < 4 * size(8)  # three times the depth; squared, it would be nine


@each_generator
def test_worked_replies_grade_correct_and_another_answer_does_not(entry):
    task, marker = generated(**entry, size=60), Examiner()
    for one in task.instances:
        rubric = Rubric(grader=task.grader, accepted=(one.gold,), options=one.options, format="line").to_json()
        other = next(rival.gold for rival in task.instances if rival.gold != one.gold)
        steps = " ".join(f"{n}) {step.text}; {step.name}={step.value}" for n, step in enumerate(one.steps, 1))
        for trace in ("", f"{one.solution}\n", f"Reasoning: {steps}\n"):
            texts = [f"{trace}Answer: {answer}" for answer in (other, one.gold)]
            verdict = marker.grade(Submission(rubric=rubric, texts=texts, logprobs=[0.0, 0.0], pick="last"))
            assert verdict.corrects == [False, True] and verdict.correct_strict


def test_a_completion_needs_every_bracket_in_order():
    task, marker = generated(name="dyck", complete=True, depth=3, size=100), Examiner()
    for one in task.instances:
        gold, rubric = one.gold.split(), Rubric(grader=task.grader, accepted=(one.gold,)).to_json()
        for answer in (
            gold,
            gold[::-1],
            gold[1:],
            gold[:-1],
            [*gold, ")"],
            [*solvers.read_brackets(one.question), *gold],
        ):
            texts = [f"Answer: {space.join(answer)}" for space in ("", " ", ", ")]
            assert (
                marker.grade(Submission(rubric=rubric, texts=texts, logprobs=[0.0] * 3, pick="last")).corrects
                == [answer == gold] * 3
            )


@each_generator
def test_seeded_and_more_contains_less(entry):
    small, large = generated(**entry, limit=10), generated(**entry, size=30)
    assert small.instances == large.instances[:10] and small.pool() == large.pool()
    assert not {one.id for one in small.instances} & {one.id for one in generated(**entry, size=10, seed=1).instances}


def test_the_default_problems_never_change():
    tasks = [generated(**entry, limit=20) for entry in ENTRIES]
    assert {task.name: digest([(one.id, one.gold) for one in task.instances])[:8] for task in tasks} == {
        "dyck(depth=6)": "b0a5193b",
        "logictree(depth=5)": "dd210186",
        "modarith(depth=4)": "a611ebfe",
        "deduction(depth=7)": "f8a31168",
        "distractor(depth=5, rate=0.5)": "50b967cf",
        "sums(depth=1)": "c5cc390e",
        "dyck(depth=6, complete=True)": "2969a677",
    }


@each_generator
def test_the_shallowest_sweep_fills_the_default_size(entry):
    depths = (3, 4) if entry == {"name": "dyck"} else (2, 3)
    assert [len(generated(**entry, depth=depth).instances) for depth in depths] == [500, 500]


def test_no_demonstration_is_a_test_problem_with_its_rules_in_another_order():
    task = generated(name="deduction", depth=1, size=8000)
    problems = [solvers.read_rules(one.question) for one in (*task.instances, *task.pool())]
    assert len({repr((sorted(rules), facts, goal)) for rules, facts, goal in problems}) == len(problems)


@pytest.mark.parametrize("entry", [{"depth": 3, "extra": 1}, {"depth": 2, "complete": True}])
def test_the_size_that_a_refusal_offers_can_be_drawn(refusal, entry):
    error = refusal(name="dyck", size=10**6, **entry)
    most = int(re.search(r"lower `size` to ([\d,]+\d)", str(error))[1].replace(",", ""))
    assert error.place == ("size",) and "distinct problems" in str(refusal(name="dyck", size=most + 1, **entry))
    assert len({one.id for one in generated(name="dyck", size=most, **entry).instances}) == most


@pytest.mark.parametrize(
    ("entry", "key", "words"),
    [
        ({"name": "logictree", "depth": 64, "branching": 8, "full": True}, "depth", "limit of 255 rules"),
        ({"name": "logictree", "branching": 1}, "branching", "greater than or equal to 2"),
        ({"name": "deduction", "depth": 64, "chains": 16, "size": 10**6}, "size", "lower `size` to"),
        ({"name": "distractor", "rate": 1}, "rate", "less than or equal to 0.95"),
        ({"name": "distractor", "depth": 1}, "depth", "greater than or equal to 2"),
        ({"name": "dyck", "depth": 2}, "depth", "use 3 or more"),
        ({"name": "dyck", "depth": 10**9}, "depth", "less than or equal to 64"),
    ],
)
def test_absurd_settings_are_refused(refusal, entry, key, words):
    error = refusal(**entry)
    assert error.place == (key,) and words in str(error)


def test_the_most_crowded_problem_has_room_for_its_facts():
    (one,) = generated(name="distractor", depth=32, rate=0.95, size=1).instances
    assert len(solvers.read_relations(one.question)[0]) == 640


def test_the_rate_is_always_in_the_name(load_all):
    tasks = load_all(name="distractor", rate=[0, 0.0, 0.5], limit=1)
    assert [task.name for task in tasks] == ["distractor(depth=5, rate=0.0)", "distractor(depth=5, rate=0.5)"]


def test_a_users_file_may_have_a_generators_name(tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nWhy?,4\n")
    (task,) = load_tasks({"name": "sums", "path": "mine.csv", "grader": "number"}, folder=tmp_path, data_dir=None)
    assert [one.question for one in task.instances] == ["Why?"]
