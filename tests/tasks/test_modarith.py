import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.tasks import load_tasks


def modarith(**entry):
    (task,) = load_tasks({"name": "modarith", **entry}, folder=Path(), data_dir=None)
    return task


def parts(instance):
    expression, modulus = re.fullmatch(r"What is ([-+*() \d]+) mod (\d+)\?", instance.question).groups()
    return expression, int(modulus)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(depth=st.integers(3, 12), modulus=st.integers(5, 60), seed=st.integers(), size=st.integers(1, 120))
def test_problems_are_right_balanced_and_apart_from_the_pool(depth, modulus, seed, size):
    task = modarith(depth=depth, modulus=modulus, seed=seed, size=size)
    everything = [*task.instances, *task.pool()]
    assert len(task.instances) == size and len(task.pool()) >= 64
    assert len({one.question for one in everything}) == len({one.id for one in everything}) == len(everything)
    counts = Counter(one.gold for one in task.instances)
    assert max(counts.values()) - min(counts[str(value)] for value in range(modulus)) <= 1
    for instance in everything:
        expression, asked = parts(instance)
        assert asked == modulus and len(re.findall("[-+*]", expression)) == depth
        assert str(eval(expression) % modulus) == instance.gold  # Python's own arithmetic is the solver


@pytest.mark.parametrize("modulus", [12, 17])
def test_each_line_of_a_trace_follows_from_the_last(modulus):
    for instance in modarith(depth=5, modulus=modulus, size=100).instances:
        expression, _ = parts(instance)
        value = int(re.search(r"\d+", expression)[0])
        steps = re.findall(r"([-+*] \d+)\)", expression)
        for step, line in zip(steps, instance.solution.splitlines(), strict=True):
            exact = eval(f"{value} {step}")
            assert line == f"{value} {step} = {exact}, and {exact} mod {modulus} = {exact % modulus}."
            value = exact % modulus


def test_no_step_wipes_out_the_start():
    for instance in modarith(modulus=12, size=100).instances:
        expression, _ = parts(instance)
        assert len({eval(re.sub(r"\d+", str(start), expression, count=1)) % 12 for start in range(12)}) == 12


def test_more_contains_less_and_leaves_the_pool_alone():
    small, large, limited = modarith(size=40), modarith(size=900), modarith(limit=40)
    assert large.instances[:40] == small.instances == limited.instances
    assert small.pool() == large.pool()
    assert modarith(size=40, seed=1).instances != small.instances


def test_the_default_problems_never_change():
    assert modarith().instances[0].question == "What is ((((16 * 14) + 14) * 15) - 12) mod 17?"


@pytest.mark.parametrize("depth", [1, 2])
def test_shallow_settings_fill_the_default_size(depth):
    task = modarith(depth=depth)
    assert len(task.instances) == 500 and len(task.pool()) >= 64


def test_every_problem_can_be_drawn_but_no_more(refusal):
    # Modulo 7 there are 7 starts, each with 6 sums, 6 differences and 5 products: 119, of which 70 are the pool.
    task = modarith(depth=1, modulus=7, size=49)
    assert len({one.question for one in [*task.instances, *task.pool()]}) == 119
    error = refusal(name="modarith", depth=1, modulus=7, size=50)
    assert error.place == ("size",) and "119 distinct" in str(error) and "to 49" in str(error)


def test_names_carry_the_settings(load_all):
    tasks = load_all(name="modarith", depth=[2, 4], modulus=[17, 11], limit=3)
    assert [task.name for task in tasks] == [
        "modarith(depth=2)",
        "modarith(depth=2, modulus=11)",
        "modarith(depth=4)",
        "modarith(depth=4, modulus=11)",
    ]
