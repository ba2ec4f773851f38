"""Can a label be told without solving the problem? Run `python -m tasks.surface` in tests/ for the manual's table."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

from acts_ray.tasks import load_tasks
from tasks.solvers import PAIRS, heights, read_brackets, read_relations, read_rules


def rule_cues(question):
    rules, facts, goal = read_rules(question)
    heads = [head for _, head in rules]
    premises = Counter(premise for left, _ in rules for premise in left)
    last = heads.index(goal) if goal in heads else -1
    first = next((place for place, (left, _) in enumerate(rules) if set(left) <= set(facts)), -1)
    return {
        "goal": goal,
        "rules for the goal": heads.count(goal),
        "rules from the goal": premises[goal],
        "rules from the facts": sum(premises[fact] for fact in facts),
        "rules for the facts": sum(heads.count(fact) for fact in facts),
        "facts in the goal's rule": len(set(rules[last][0]) & set(facts)),
        "derived in the goal's rule": len(set(rules[last][0]) & set(heads)),
        "sources": len(premises.keys() - heads),
        "sinks": len(set(heads) - premises.keys()),
        "most rules for one symbol": max(Counter(heads).values()),
        "place of the goal's rule": last,
        "place of the first rule to fire": first,
        "fires before the goal's rule": first < last,
        "goal sorts before the facts": goal < facts[0],
    }


def relation_cues(question):
    facts, start, hops, goal = read_relations(question)
    owners, relations, others = zip(*facts, strict=True)
    into = {(other, relation) for _, relation, other in facts}
    out_of = {(owner, relation) for owner, relation, _ in facts}
    return {
        "facts": len(facts),
        "degrees of the start": (owners.count(start), others.count(start)),
        "degrees of the goal": (owners.count(goal), others.count(goal)),
        "hops that no fact could serve": (Counter(hops) - Counter(relations)).total(),
        "the first hop is given": (start, hops[0]) in out_of,
        "the last hop is given": (goal, hops[-1]) in into,
        "repeats in the query": sum(one == other for one, other in pairwise(hops)),
        "repeats in the facts": len(into & out_of),
        "place of the start": owners.index(start),
        "place of the goal": others.index(goal),
        "first and last hop": (hops[0], hops[-1]),
    }


def bracket_cues(question):
    text = read_brackets(question)
    neighbours = Counter(map("".join, pairwise(text)))
    by_kind = [heights([bracket for bracket in text if bracket in pair]) or [0] for pair in PAIRS]
    return {
        "start": text[:2],
        "end": text[-2:],
        "the ends match": text[0] + text[-1] in PAIRS,
        "height": max(heights(text)),
        "outermost pairs": heights(text).count(0),
        "kinds that do not add up": sum(kind[-1] != 0 for kind in by_kind),
        "kinds that close too early": sum(min(kind) < 0 for kind in by_kind),
        "kinds": len(set(text)),
        "neighbours that match": sum(neighbours[pair] for pair in PAIRS),
        "neighbours that clash": sum(n for two, n in neighbours.items() if heights(two) == [1, 0] and two not in PAIRS),
    }


CUES = {"deduction": rule_cues, "logictree": rule_cues, "distractor": relation_cues, "dyck": bracket_cues}


def held_out_accuracy(name, questions, labels):
    """Ridge regression on one column for each value of each cue; fitted on the first half, scored on the second."""
    rows = []
    for question in questions:
        counts = Counter(re.findall(r"\w+|\S", question))
        cues = {"characters": len(question) // 4, "words": counts.total(), **CUES[name](question)}
        rows.append([*cues.items(), *(((word,), count) for word, count in counts.items())])
    half = len(rows) // 2
    common = [cue for cue, count in Counter(cue for row in rows[:half] for cue in row).items() if count >= 10]
    columns = {cue: column for column, cue in enumerate(common)}
    x = np.zeros((len(rows), len(columns)))
    for index, row in enumerate(rows):
        x[index, [columns[cue] for cue in row if cue in columns]] = 1
    y = np.array([1.0 if label == "yes" else -1.0 for label in labels])
    weights = np.linalg.solve(x[:half].T @ x[:half] + 100 * np.eye(len(columns)), x[:half].T @ y[:half])
    return float(np.mean(x[half:] @ weights * y[half:] > 0))


def accuracy_on(entry):
    (task,) = load_tasks(entry, folder=Path(), data_dir=None)
    return held_out_accuracy(entry["name"], *zip(*((one.question, one.gold) for one in task.instances), strict=True))


if __name__ == "__main__":
    rates = [{"name": "distractor", "rate": rate} for rate in (0, 0.5, 0.85)]
    for entry in [{"name": "deduction"}, {"name": "logictree"}, *rates, {"name": "dyck"}]:
        depths = range(3 if entry["name"] == "dyck" else 2, 10)
        scores = [accuracy_on({**entry, "depth": depth, "size": 4000}) for depth in depths]
        print(entry, " | ".join(f"{100 * score:.0f}" for score in scores))
