"""The sections of the page, in order."""

from collections.abc import Callable, Iterable

from acts_analysis.page.blocks import Block
from acts_analysis.page.data import Data
from acts_analysis.page.sections import accuracy

SECTIONS: list[tuple[str, Callable[[Data], Iterable[Block]]]] = [
    (accuracy.TITLE, accuracy.blocks),
]
