"""The parts of a unit's tree that its samples read, as the page receives them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from acts_analysis.report.samples.records import Record, brief
from acts_analysis.results.frames import Source
from acts_analysis.signals.boundaries import readings
from acts_analysis.signals.trees import read_traces

Ends = dict[str, int]  # how many tokens of each branch are read

# The page gets a signal as a whole number, which is far shorter: this many for each power of ten below 1.
LEVELS = 100
_CHARACTERS = 4  # in a token of written text, roughly


@dataclass
class Tree:
    """A unit's stored branches, and how much of each the page is to get."""

    stored: dict[str, Record] = field(default_factory=dict)
    shown: Ends = field(default_factory=dict)

    def path(self, name: str | None, end: int) -> Ends:
        """Give the branches from the prompt to a point. It is empty if any of them is not stored."""
        path: Ends = {}
        while name in self.stored and name not in path and end <= len(self.stored[name]["pieces"]):
            path[name], branch = end, self.stored[name]
            if branch["parent"] is None:
                return path
            name, end = branch["parent"], branch["offset"]
        return {}

    def trials(self, path: Ends) -> Ends:
        """Give the trial answers that leave a path."""
        return {
            name: len(branch["pieces"])
            for name, branch in self.stored.items()
            if branch["kind"] == "trial" and branch["offset"] <= path.get(branch["parent"], -1)
        }

    def growth(self, path: Ends) -> int:
        """Count the tokens that showing this path would add."""
        written = sum(len(self.stored[name]["written"]) // _CHARACTERS for name in path if name not in self.shown)
        return written + sum(max(0, end - self.shown.get(name, 0)) for name, end in path.items())

    def show(self, path: Ends) -> None:
        self.shown |= {name: max(end, self.shown.get(name, 0)) for name, end in path.items()}

    def records(self) -> dict[str, Record]:
        return {name: _shown(self.stored[name], end) for name, end in self.shown.items()}


def tree_name(record: Record) -> str:
    """Two runs can hold the same unit under the same id, decoded to other tokens."""
    return f"{record['source']}/{record.get('unit_id')}"


def read_trees(sources: Sequence[Source], samples: pl.DataFrame) -> dict[str, Tree]:
    """Read the trees of these rows of `read_records`, by `tree_name`. One that is not stored is empty."""
    trees: dict[str, Tree] = defaultdict(Tree)
    for index, source in enumerate(sources):
        if source.path and source.manifest and not source.manifest.is_recorded and len(samples):
            own = samples.filter(source=index).drop_nulls("unit_id").with_columns(pl.col("trigger").fill_null(""))
            for row in _branches(read_traces(source.path, own, ["pieces", "injected_text"])):
                trees[tree_name(row | {"source": index})].stored[row["branch_id"]] = row
    return trees


def paths_of(record: Record, tree: Tree) -> Iterator[Ends]:
    """Give the path of a sample's own trace, with its trial answers, and then those of its other candidates."""
    candidates = record["candidates"]
    if candidates:
        own = candidates[record["own"]]
        path = tree.path(own["branch_id"], own["end"])
        yield path | (tree.trials(path) if any(kind == "trial" for _, kind, _ in record["events"]) else {})
    yield from (tree.path(each["branch_id"], each["end"]) for each in candidates)


def _branches(segments: pl.DataFrame) -> Iterator[Record]:
    if segments.is_empty():
        return
    boundaries = defaultdict(list)
    if "watched" in segments.columns:
        for unit, name, offset, value in readings(segments)["unit_id", "branch_id", "offset", "value"].rows():
            boundaries[unit, name].append((offset, brief(value)))
    level = (-LEVELS * pl.element().cast(pl.Float64).clip(1e-40, 1).log10()).round().cast(pl.Int32, strict=False)
    whole = (
        segments.unique(["unit_id", "branch_id", "start"], maintain_order=True)
        .with_columns(pl.col("signal").list.eval(level))
        .group_by("unit_id", "branch_id")
        .agg(
            pl.first("offset", "kind"),
            pl.col("pieces", "signal").explode(empty_as_null=False, keep_nulls=False),
            parent=pl.first("parent_id"),
            written=pl.first("injected_text").fill_null(""),
            written_tokens=pl.first("injected").list.len(),
        )
    )
    for row in whole.iter_rows(named=True):
        yield row | {"boundaries": boundaries[row["unit_id"], row["branch_id"]]}


def _shown(branch: Record, end: int) -> Record:
    kept = {name: branch[name] for name in ("parent", "offset", "kind", "written", "written_tokens")}
    boundaries = [reading for reading in branch["boundaries"] if reading[0] < end]
    return kept | {"pieces": branch["pieces"][:end], "signal": branch["signal"][:end], "boundaries": boundaries}
