"""The place where the page lists samples, and shows two of them side by side."""

from collections.abc import Iterator

from acts_analysis.report.blocks import Block, Widget
from acts_analysis.report.data import Data

TITLE = "Samples"


def blocks(data: Data) -> Iterator[Block]:
    if any(source.rows for source in data.results.sources):
        yield Widget("samples.html")
