"""What the readers of all four kinds of trace share. Every pattern in this package has bounded repeats."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

from acts_ray.grading.clean import clean
from acts_ray.grading.clean.latex import unmarked

Finding = Literal["chain", "distractor", "computation", "sound"]
S = TypeVar("S")

MAX_CHARS = 100_000  # several times the longest worked trace

# `name=`, whatever the name. Prose says "quotient = 13" too, so spaces are allowed only after a semicolon.
ASSIGNMENT = r"(?:; ?[A-Za-z_]\w{0,30} ?= ?|\b[A-Za-z_]\w{0,30}=)(?!>)"

_ASSIGNED = re.compile(ASSIGNMENT + r"([^;=.)\n]{0,400})")
_NEXT_PROBLEM = re.compile(r"\n[#* ]{0,6}(?:(?:Question|Problem)(?: \d{1,3})?\*{0,2}:|DEMO\b|QUERY\b)")
_NOISE = re.compile(r"^ {0,8}(?:Input:.*|[-*•] )|\*\*|[$`]", re.M)
_SPACES = re.compile(r"[ \t]+")


def trace_of(response: str) -> str:
    """The response without markup, echoed input, or a further problem that the model made up."""
    text = unmarked(clean(response[:MAX_CHARS])).strip()
    if problem := _NEXT_PROBLEM.search(text):
        text = text[: problem.start()]
    return _SPACES.sub(" ", _NOISE.sub("", text))


def with_updates(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], list[set[str]]]]:
    """Each step, and the words of each value that is assigned before the next."""
    found = list(pattern.finditer(text))
    for step, following in zip(found, [*found[1:], None], strict=False):
        gap = text[step.end() : following.start() if following else len(text)][:500]
        yield step, [set(re.findall(r"\w+", value)) for value in _ASSIGNED.findall(gap)]


def misrecorded(updates: Sequence[set[str]], result: set[str], fixed: str) -> bool:
    """Whether the state that follows a step lacks its result. The variable that stays fixed may be repeated there."""
    others = [words for words in updates if fixed not in words]
    return bool(others) and not any(result <= words for words in updates)


def past_restatement(
    steps: Sequence[S], said: Sequence[object], listed: Sequence[object], judge: Callable[[Sequence[S]], Finding]
) -> Finding | None:
    """Judge the steps. Models often copy out all that is `listed` before they begin, which is not using it."""
    if not steps:
        return None
    finding = judge(steps)
    start = said.index(listed[0]) if listed[0] in said else 0
    end = start + len(listed)
    if finding != "sound" and said[start:end] == listed and steps[end:]:
        return judge(steps[end:])
    return finding
