"""What becomes of a prompt that is over its cap. A cut is a number, so that a plan can hold one for each prompt."""

from collections.abc import Sequence

from acts_ray.prompts.styles import Style
from acts_ray.tasks.task import Instance

WHOLE = 0  # above it: parts cut from demonstrations; below it: demonstrations dropped
SKIPPED = -(2**15)


def remedies(overflow: str, demos: int, style: Style) -> range:
    """The cuts to try, from the mildest."""
    if overflow == "drop_demos":
        return range(WHOLE, -demos - 1, -1)
    return range(WHOLE, 1 + (demos * style.parts if overflow == "shorten" else 0))


def prefix(style: Style, demos: Sequence[Instance], order: Sequence[int], cut: int) -> str:
    """The last of the draw are dropped first, so that what is left is a smaller, balanced set."""
    kept = demos_used(len(demos), cut)
    return style.prefix([demos[index] for index in order if index < kept], max(cut, 0))


def demos_used(demos: int, cut: int) -> int:
    return demos + min(cut, 0)


def name(cut: int) -> str | None:
    return None if cut == WHOLE else "shorten" if cut > 0 else "drop_demos"
