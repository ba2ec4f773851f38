"""Bracket strings: say whether one is well formed, or close it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from pydantic import Field

from acts_ray.support.errors import InputError
from acts_ray.tasks.generated.generator import STATE_NAMES, YES_OR_NO, Draws, GeneratedEntry, generator
from acts_ray.tasks.task import Instance, Step, TaskInfo

STACK, LENGTH = STATE_NAMES["dyck"]
CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
OPENERS = tuple(CLOSER)


class DyckEntry(GeneratedEntry):
    depth: int = Field(6, ge=2, le=64)
    extra: int = Field(2, ge=1, le=64)
    complete: bool = False


class Check:
    """In a negative, a bracket has traded its closer with the one around it, as in `( [ ) ]`.

    So the brackets of each kind, taken alone, are still well formed. The outer one never spans the whole string, and
    the inner one is not empty, so neither the two ends nor any two neighbours show the fault.
    """

    grader = "label"
    answers: Sequence[str] = tuple(YES_OR_NO)

    def __init__(self, entry: DyckEntry) -> None:
        if entry.depth < 3:
            raise InputError(
                "at depth 2 every fault shows in two neighbours or in a count, so no depth would be measured; "
                "use 3 or more, or `complete: true`",
                "depth",
            )
        self.depth, self.pairs = entry.depth, entry.depth + entry.extra
        shapes = _shapes(self.pairs, self.pairs, 0, self.depth)
        if self.depth < 4:  # then a string that is all inside one bracket has no place for a fault
            shapes -= _shapes(self.pairs - 1, self.pairs - 1, 0, self.depth - 1)
        self.per_answer = shapes * len(OPENERS) ** (self.pairs - 1) * (len(OPENERS) - 1)

    def make(self, answer: str, draws: Draws) -> Instance:
        while not (sites := self._sites(brackets := _brackets(self.pairs, self.pairs, self.depth, draws))):
            pass
        (outer_start, outer_end), (_, inner_end) = draws.choice(sites)
        # Positives get the same two unlike kinds.
        unlike = draws.choice([opener for opener in OPENERS if CLOSER[opener] != brackets[inner_end]])
        brackets[outer_start], brackets[outer_end] = unlike, CLOSER[unlike]
        if answer == "no":
            brackets[inner_end], brackets[outer_end] = brackets[outer_end], brackets[inner_end]
        instance = _worked(brackets, self.depth)
        text = " ".join(brackets)
        return replace(
            instance,
            question=f"Is this bracket string well formed? Answer yes or no.\n{text}",
            gold=answer,
            options=YES_OR_NO,
            solution=f"{instance.solution} So it is {'well' if answer == 'yes' else 'not well'} formed.",
            layout=("GOAL=BRACKETS are well formed, yes or no?", f"BRACKETS= {text}"),
        )

    def _sites(self, brackets: Sequence[str]) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        """Where a pair and one directly inside it start and end, for those that may trade closers."""
        opened: list[int] = []
        ends, nested = {}, []
        for position, bracket in enumerate(brackets):
            if bracket in CLOSER:
                nested += [(outer, position) for outer in opened[-1:]]
                opened.append(position)
            else:
                ends[opened.pop()] = position
        return [
            ((outer, ends[outer]), (inner, ends[inner]))
            for outer, inner in nested
            if ends[outer] - outer < len(brackets) - 1 and ends[inner] > inner + 1
        ]


class Completion:
    """The string stops with `depth` brackets open, after `extra` pairs that are already closed."""

    grader = "span"
    answers: Sequence[str] = OPENERS  # the innermost of those left open

    def __init__(self, entry: DyckEntry) -> None:
        self.depth, self.extra = entry.depth, entry.extra
        opens = self.depth + self.extra
        self.per_answer = _shapes(opens, self.extra, 0, self.depth) * len(OPENERS) ** (opens - 1)

    def make(self, answer: str, draws: Draws) -> Instance:
        brackets = [*_brackets(self.depth + self.extra, self.extra, self.depth, draws)[:-1], answer]
        instance = _worked(brackets, self.depth)
        text, left = " ".join(brackets), instance.steps[-1].value
        closers = " ".join(CLOSER[opener] for opener in reversed(left.split()))
        return replace(
            instance,
            question=f"Close this bracket string. Answer with only the missing closing brackets, in order.\n{text}",
            gold=closers,
            solution=f"{instance.solution} To finish, close {closers} .",
            layout=("GOAL=only the closing brackets that BRACKETS lacks, in order", f"BRACKETS= {text}"),
            steps=[*instance.steps, Step(f"to finish, close {closers}", STACK, "empty")],
        )


@cache
def _shapes(opens: int, closes: int, height: int, depth: int, reached: bool = False) -> int:
    """The ways to place the remaining brackets from `height`, so that the deepest nesting is exactly `depth`."""
    if min(opens, closes, height) < 0 or height > depth:
        return 0
    reached = reached or height == depth
    if not opens and not closes:
        return int(reached)
    up = _shapes(opens - 1, closes, height + 1, depth, reached)
    return up + _shapes(opens, closes - 1, height - 1, depth, reached)


def _brackets(opens: int, closes: int, depth: int, draws: Draws) -> list[str]:
    """The start of a well-formed string, each one equally likely."""
    brackets: list[str] = []
    stack: list[str] = []
    reached = False
    while opens or closes:
        height = len(stack)
        reached = reached or height == depth
        up = _shapes(opens - 1, closes, height + 1, depth, reached)
        if draws.chance(up / _shapes(opens, closes, height, depth, reached)):
            stack.append(draws.choice(OPENERS))
            brackets.append(stack[-1])
            opens -= 1
        else:
            brackets.append(CLOSER[stack.pop()])
            closes -= 1
    return brackets


def _worked(brackets: Sequence[str], depth: int) -> Instance:
    """The trace as far as the first fault. A step takes a whole run, or the stacks would add up to depth squared."""
    stack: list[str] = []
    steps = []
    for opens, group in groupby(brackets, CLOSER.__contains__):
        run, done = list(group), 0
        if opens:
            stack += run
            steps.append(Step(f"open {' '.join(run)}", STACK, " ".join(stack)))
            continue
        while done < len(run) and CLOSER[stack[-1]] == run[done]:
            stack.pop()
            done += 1
        if done:
            steps.append(Step(f"close {' '.join(run[:done])}", STACK, " ".join(stack) or "empty"))
        if done < len(run):
            steps.append(Step(f"{run[done]} does not close {stack[-1]}", STACK, " ".join(stack)))
            break
    return Instance(
        id="",
        question="",
        gold="",
        solution=" ".join(_sentence(step) for step in steps),
        meta={"depth": depth, "branching": len(OPENERS)},
        state={STACK: "empty", LENGTH: str(len(brackets))},
        steps=steps,
        proof={"kind": "brackets", "text": "".join(brackets)},
    )


def _sentence(step: Step) -> str:
    if not step.text.startswith("close"):
        return f"{step.text.capitalize()} ."
    return f"{step.text.capitalize()} , leaving {'nothing.' if step.value == 'empty' else step.value + ' .'}"


def _family(entry: DyckEntry) -> Check | Completion:
    return Completion(entry) if entry.complete else Check(entry)


_INFO = TaskInfo(
    name="dyck",
    description="Is a bracket string well formed? Or close it",
    grader="label, span",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, DyckEntry, _family)]
