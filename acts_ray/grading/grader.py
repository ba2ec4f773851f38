"""What the five built-in graders have in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from acts_ray.grading.guard import Fault, Guard
from acts_ray.grading.records import Rubric
from acts_ray.grading.text import plain
from acts_ray.support.errors import ActsError


class Reading(NamedTuple):
    answer: str | None  # None: there is something here, but it commits to no one answer
    end: int = 0  # where it ends in the text that was read
    unit: str = ""
    sure: bool = True  # False: it may be ordinary prose, so it does not overrule a box


NO_ANSWER = Reading(None)


class Mark(NamedTuple):
    """The verdict on one candidate."""

    answer: str | None
    answered: bool  # a user's grader need not say what answer it found
    correct: bool | None
    formatted: bool  # it has an answer, in the format that was asked for
    score: float
    fault: Fault | None = None


class Grader(ABC):
    """Given a rubric with no gold answer, it reads and compares answers for a pick, and judges none."""

    expects: str  # what a gold answer must be, for the message when it is not
    lists = False  # whether "2 and 9" is one answer, rather than a hedge between two
    reads_gold = False  # whether the gold answer may choose between two readings of a text

    def __init__(self, rubric: Rubric, guard: Guard) -> None:
        self.rubric, self.guard = rubric, guard
        self.golds = [gold for text in rubric.accepted if (gold := self.gold(plain(text).strip()))]
        if rubric.accepted and not self.golds:
            raise ActsError(f"the gold answer {rubric.accepted[0]!r:.80} is not {self.expects}")

    @abstractmethod
    def gold(self, text: str) -> str | None:
        """A gold answer, in the form that readings have."""

    @abstractmethod
    def leading(self, text: str) -> Reading | None:
        """The answer that `text` starts with, where `text` follows words such as "the answer is"."""

    @abstractmethod
    def unstated(self, text: str) -> Reading | None:
        """The conclusion of prose that has no box and no such words."""

    def boxed(self, text: str) -> Reading | None:
        """The answer in a box."""
        return self.leading(text)

    def same(self, gold: str, answer: str) -> bool:
        return gold == answer

    def restates(self, first: Reading, second: Reading) -> bool:
        """Whether "first or second" says one thing twice."""
        return self.same(str(first.answer), str(second.answer))

    def judge(self, answer: str) -> tuple[bool, float]:
        """Whether the answer is correct, and its score."""
        correct = any(self.same(gold, answer) for gold in self.golds)
        return correct, float(correct)
