import re
from pathlib import Path

import pytest

from acts_ray.tasks import load_tasks
from tasks.solvers import read_relations, read_rules
from tasks.surface import accuracy_on, held_out_accuracy


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "deduction", "depth": 2},
        {"name": "deduction"},
        {"name": "logictree", "depth": 2},
        {"name": "logictree"},
        {"name": "logictree", "depth": 3, "full": True},
        {"name": "distractor", "depth": 2, "rate": 0},
        {"name": "distractor", "depth": 2, "rate": 0.85},
        {"name": "distractor", "depth": 3},
        {"name": "distractor", "depth": 4, "rate": 0},
        {"name": "distractor"},
        {"name": "dyck", "depth": 3},
        {"name": "dyck"},
    ],
    ids=lambda entry: "-".join(map(str, entry.values())),
)
def test_surface_cues_stay_near_chance(entry):
    assert accuracy_on({**entry, "size": 2000}) < 0.55  # chance and three standard errors


def without_the_goals_rule(question):
    return question.replace(f" {read_rules(question)[2]}.", " A.")


def with_another_relation(question):
    hop = read_relations(question)[2][2]
    return re.sub(rf"(show that .*){hop}", rf"\1{'boss' if hop != 'boss' else 'coach'}", question)


def with_another_closer(question):
    return re.sub(r"[)\]}>]", lambda closer: ")]"[closer[0] == ")"], question, count=1)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("deduction", without_the_goals_rule),
        ("logictree", without_the_goals_rule),
        ("distractor", with_another_relation),
        ("dyck", with_another_closer),
    ],
)
def test_the_classifier_catches_a_generator_that_just_changes_one_link(name, spoil):
    (task,) = load_tasks({"name": name, "size": 2000}, folder=Path(), data_dir=None)
    positives = [one.question for one in task.instances if one.gold == "yes"]
    questions = [spoil(question) if index % 2 else question for index, question in enumerate(positives)]
    assert held_out_accuracy(name, questions, ["yes", "no"] * 500) > 0.7
