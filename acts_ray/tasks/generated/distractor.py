"""A query of several hops over relations between people, among irrelevant facts."""

from collections.abc import Sequence
from math import perm
from typing import NamedTuple

from pydantic import Field

from acts_ray.tasks.generated.generator import STATE_NAMES, YES_OR_NO, Draws, GeneratedEntry, generator
from acts_ray.tasks.task import Instance, Step, TaskInfo

PERSON, SOUGHT = STATE_NAMES["distractor"]
RELATIONS = ("boss", "coach", "doctor", "friend", "guide", "lawyer", "partner", "teacher")
SPARE_RELATIONS = len(RELATIONS) - 2  # of a person on the path: all but the one stated and the one asked for
LEAST_TRADING_DEPTH = 4  # two links that trade, and one on each side of them
_NAMES = """
    Adam Alan Alex Alice Amy Andrew Ann Arthur Ben Beth Bob Brian Bruce Carl Carol Chris Clara Dan Dave Diana Donald
    Edward Ellen Emily Emma Eric Eva Fred Gary George Greg Hannah Harry Helen Henry Howard Ian Isaac Jack Jacob Jane
    Jason Jeff Jim Joe John Julia Karen Kate Keith Ken Kevin Kim Larry Laura Lee Leo Lily Linda Lisa Louis Lucy Luke
    Maria Martin Mary Matt Maya Mike Nancy Neil Nick Noah Oliver Oscar Paul Peter Philip Rachel Ralph Rita Robin Roger
    Roy Ruth Ryan Sam Sarah Scott Simon Steve Susan Ted Tim Tom Tony Victor Walter Wayne Zoe
"""
NAMES = _NAMES.split()


class Fact(NamedTuple):
    owner: str
    relation: str
    other: str

    def __str__(self) -> str:
        return f"{self.owner}'s {self.relation} is {self.other}"


class DistractorEntry(GeneratedEntry):
    named_by = ("depth", "rate")

    depth: int = Field(5, ge=2, le=32)
    rate: float = Field(0.5, ge=0, le=0.95)


class Distractor:
    """One path of facts leads from the first person to the last. The query names its relations, or a near miss.

    In a negative, one link has traded relations with the next: changing a single one would show in the counts. The two
    orders are drawn before the label is looked at, so the facts alone, and the query alone, are alike under both.

    On a short path, any trade would show in its first or its last link. So there a twin path has the same relations
    among other people, and a negative asks for the twin's last person.
    """

    grader = "label"
    answers: Sequence[str] = tuple(YES_OR_NO)

    def __init__(self, entry: DistractorEntry) -> None:
        self.depth, self.rate = entry.depth, entry.rate
        self.paths = 1 if self.depth >= LEAST_TRADING_DEPTH else 2
        self.per_answer = perm(len(NAMES), self.depth + 1)
        odds = self.rate / (1 - self.rate)
        self.branching = round(1 + min(odds / 2, SPARE_RELATIONS), 2)
        # Facts come whole, so problems mix the two nearest counts in the proportion that gives `rate` on average.
        links = self.paths * self.depth
        self.fewer = int(links * odds + 1e-9)
        low, high = (count / (count + links) for count in (self.fewer, self.fewer + 1))
        self.one_more = (self.rate - low) / (high - low)

    def make(self, answer: str, draws: Draws) -> Instance:
        names, length = draws.shuffled(NAMES), self.depth + 1
        stated, rival = self._orders(draws)
        people = [names[number * length : (number + 1) * length] for number in range(self.paths)]
        links = [Fact(*link) for own in people for link in zip(own, stated, own[1:], strict=False)]
        noise = self._noise(links, [*rival] * self.paths, names[self.paths * length :], draws)
        facts = draws.shuffled([*links, *noise])
        start, end = people[0][0], people[0][-1]
        asked, goal = (stated, end) if answer == "yes" else (rival, people[-1][-1])
        claim = "'s ".join([start, *asked]) + f" is {goal}"
        steps = _trace(links[: self.depth], asked)
        verdict = f"So it is {goal}." if answer == "yes" else "So the facts do not show it."
        return Instance(
            id="",
            question=f"{_prose(facts)} Do the facts show that {claim}? Answer yes or no.",
            gold=answer,
            options=YES_OR_NO,
            solution=f"{_prose([step.text for step in steps])} {verdict}",
            meta={"depth": self.depth, "branching": self.branching, "rate": self.rate},
            layout=(f"FACTS=[{', '.join(map(str, facts))}]", f"GOAL=FACTS show {claim}, yes or no?"),
            state={PERSON: start, SOUGHT: goal},
            steps=steps,
            distractors=_prose([fact for fact in facts if fact not in links]),
            proof={"kind": "relations", "facts": ",".join(map(" ".join, facts)), "query": [start, *asked, goal]},
        )

    def _orders(self, draws: Draws) -> list[list[str]]:
        """The relations that are stated, and those that a negative asks for."""
        order: list[str] = []
        for _ in range(self.depth):
            order.append(draws.choice([relation for relation in RELATIONS if relation not in order[-2:]]))
        if self.paths > 1:
            return [order, order]
        at = draws.choice(range(1, self.depth - 2))
        return draws.shuffled([order, [*order[:at], order[at + 1], order[at], *order[at + 2 :]]])

    def _noise(self, path: Sequence[Fact], rival: Sequence[str], others: Sequence[str], draws: Draws) -> list[Fact]:
        """Half are wrong turns from the path, and half are about other people. None leads back to the path."""
        count = self.fewer + draws.chance(self.one_more)
        turns = min((count + draws.chance(0.5)) // 2, SPARE_RELATIONS * len(path))
        others = others[: count // 2 + 2]
        on_path = [
            (fact.owner, relation)
            for fact, asked in zip(path, rival, strict=True)
            for relation in RELATIONS
            if relation not in (fact.relation, asked)
        ]
        off_path = [(owner, relation) for owner in others for relation in RELATIONS]
        return [
            Fact(owner, relation, draws.choice([other for other in others if other != owner]))
            for owner, relation in draws.shuffled(on_path)[:turns] + draws.shuffled(off_path)[: count - turns]
        ]


def _trace(path: Sequence[Fact], asked: Sequence[str]) -> list[Step]:
    steps: list[Step] = []
    for fact, relation in zip(path, asked, strict=True):
        if fact.relation != relation:
            return [*steps, Step(f"{fact.owner}'s {relation} is not given", PERSON, "none")]
        steps.append(Step(str(fact), PERSON, fact.other))
    return steps


def _prose(statements: Sequence[object]) -> str:
    return " ".join(f"{statement}." for statement in statements)


_INFO = TaskInfo(
    name="distractor",
    description="A query of several hops among irrelevant facts",
    grader="label",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, DistractorEntry, Distractor)]
