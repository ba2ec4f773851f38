"""Which demonstrations a prompt shows, and in which orders."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from math import factorial

from acts_ray.support.hashing import shuffled
from acts_ray.tasks.task import Instance


def draw(pool: Sequence[Instance], demo_seed: int | str) -> list[Instance]:
    """The whole pool in a seeded order. N demonstrations are its first N, so larger sets contain smaller ones."""
    drawn = shuffled(pool, "demos", demo_seed, key=lambda instance: instance.question)
    answers = {instance.gold for instance in pool}
    if not any(instance.options for instance in pool) and 4 * len(answers) > len(pool):
        return drawn  # open answers: there are no labels to balance
    seen: Counter[str] = Counter()
    rounds = []
    for instance in drawn:
        rounds.append(seen[instance.gold])
        seen[instance.gold] += 1
    return [drawn[i] for i in sorted(range(len(drawn)), key=rounds.__getitem__)]


def orderings(demos: int, wanted: int, demo_seed: int) -> list[tuple[int, ...]]:
    """Distinct permutations, as many as wanted or as exist. The first is the order of the draw."""
    found = {tuple(range(demos)): None}
    attempts = count()
    while len(found) < min(wanted, factorial(min(demos, 12))):
        found[tuple(shuffled(range(demos), "ordering", demo_seed, next(attempts)))] = None
    return list(found)
