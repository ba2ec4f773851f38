"""What all generated tasks share: seeded draws, balanced answers, no repeats, and a pool apart from the test set."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, Protocol, TypeVar

from pydantic import Field

from acts_analysis.io.files.limits import MAX_ROWS
from acts_ray.support.errors import InputError
from acts_ray.support.hashing import digest
from acts_ray.tasks.entry import Builtin, Entry, Places, task_name
from acts_ray.tasks.instances import revision_of
from acts_ray.tasks.task import Instance, Task, TaskInfo

POOL_SIZE = 256
SMALL_POOL_SIZE = 64  # where a full pool would take over a quarter of all the problems
MAX_TEXT = 100_000_000  # characters in all of a task's questions

# The variable that steps update, then the one that stays fixed. Prompts rename them by position.
STATE_NAMES: dict[str, tuple[str, str]] = {
    "dyck": ("stack", "length"),
    "logictree": ("pending", "target"),
    "modarith": ("value", "modulus"),
    "deduction": ("known", "goal"),
    "distractor": ("person", "sought"),
    "sums": ("total", "terms"),
}
YES_OR_NO = {"yes": "", "no": ""}

T = TypeVar("T")
E = TypeVar("E", bound="GeneratedEntry")


class GeneratedEntry(Entry):
    named_by: ClassVar[tuple[str, ...]] = ("depth",)  # in the task's name even at their defaults

    depth: int
    seed: int = 0
    size: int = Field(500, ge=1, le=MAX_ROWS)

    @property
    def count(self) -> int:
        return min(self.size, self.limit or self.size)


class Draws:
    """Seeded choices. They use only `random()`, the one method whose output Python keeps from release to release."""

    def __init__(self, *seed: object) -> None:
        self._random = random.Random(int(digest(*seed), 16)).random

    def choice(self, items: Sequence[T]) -> T:
        return items[int(self._random() * len(items))]

    def chance(self, probability: float) -> bool:
        return self._random() < probability

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())


class Family(Protocol):
    """The problems of one generator at one setting."""

    grader: str
    answers: Sequence[str]  # to be balanced; where there are too many, how they begin
    per_answer: int  # `make` can reach at least this many distinct questions for each answer

    def make(self, answer: str, draws: Draws) -> Instance:
        """A random problem with this answer, and its worked solution. The id is filled in later."""


def generator(info: TaskInfo, schema: type[E], family: Callable[[E], Family]) -> Builtin:
    def load(entry: E, places: Places) -> list[Task]:
        return [_generate(entry, family(entry))]

    return Builtin(info, schema, load)


def _generate(entry: GeneratedEntry, family: Family) -> Task:
    own = [key for key in type(entry).model_fields if key not in GeneratedEntry.model_fields]
    shown = {key: getattr(entry, key) for key in entry.named_by}
    name = task_name(entry.name, shown | entry.changed([*own, "seed", "size"]))
    total, pool_size = family.per_answer * len(family.answers), _pool_size(family)
    if entry.size > total - pool_size:
        raise InputError(
            f"{name} has only {total:,} distinct problems, and {pool_size:,} are kept as demonstrations; "
            f"lower `size` to {total - pool_size:,}, or choose a deeper or wider setting",
            "size",
        )
    count = entry.count
    length = len(family.make(family.answers[0], Draws()).question)
    if count * length > MAX_TEXT:
        raise InputError(
            f"{name} has questions of about {length:,} characters, and the limit for all of them is {MAX_TEXT:,}; "
            f"lower `size` to {MAX_TEXT // length:,}",
            "size",
        )
    # The pool is drawn first and `size` stays out of the seed, so a larger size changes nothing that came before.
    draws = Draws(entry.name, entry.depth, entry.seed, entry.changed(own))
    taken: set[str] = set()
    pool = _draw(family, pool_size, draws, taken)
    # The draws are already a seeded sample, and the first `limit` of them are balanced too.
    instances = _draw(family, count, draws, taken)
    state = STATE_NAMES[entry.name]
    demos = [replace(each, history=()) for each in pool]  # a demonstration is one question
    return Task(
        name=name,
        grader=family.grader,
        instances=instances,
        revision=revision_of(pool),
        pool=lambda: demos,
        state=state,
    )


def _pool_size(family: Family) -> int:
    """Whole rounds of the answers, so that each has equally many problems left for the test set."""
    answers = len(family.answers)
    total = family.per_answer * answers
    wanted = min(POOL_SIZE, max(SMALL_POOL_SIZE, total // 4))
    rounds = -(-wanted // answers)
    return answers * (rounds if rounds < family.per_answer else family.per_answer // 2)


def _draw(family: Family, count: int, draws: Draws, taken: set[str]) -> list[Instance]:
    """New problems in rounds that each have every answer once."""
    instances: list[Instance] = []
    while len(instances) < count:
        for answer in draws.shuffled(family.answers)[: count - len(instances)]:
            while (content := _content(instance := family.make(answer, draws))) in taken:
                pass
            taken.add(content)
            instances.append(replace(instance, id=digest(instance.question)[:16]))
    return instances


def _content(instance: Instance) -> str:
    """The same facts in another order are the same problem."""
    return "".join(sorted(instance.question.split(". ")))
