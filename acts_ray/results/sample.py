"""Reads one stored sample back, with its trace."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow.compute as pc

from acts_analysis.io.layout import RETIRED
from acts_ray.results.folder import RunFolder
from acts_ray.results.rows import Row
from acts_ray.support.errors import InputError


class Piece(NamedTuple):
    texts: Sequence[str]  # one for each token; of injected tokens, the first holds the text of all
    kind: str  # `sampled`, or the kind of the branch that injected them


@dataclass(kw_only=True)
class StoredBranch:
    parent_id: str | None
    offset: int
    kind: str
    injected: list[str]
    tokens: list[str] = field(default_factory=list)


def find_sample(folder: RunFolder, start_of_id: str) -> Row:
    """Among the current job's and the retired ones. One that a kill left in both places is taken from `samples/`."""
    parts = folder.parts(RETIRED) + folder.parts("samples")
    found = {row["sample_id"]: row for name in parts for row in _matching(folder, name, "sample_id", start_of_id, 2)}
    if len(found) != 1:
        count = "several samples have ids that start" if found else "no sample has an id that starts"
        raise InputError(f"{folder}: {count} with {start_of_id!r}; the ids are in the `sample_id` column of samples/")
    return found.popitem()[1]


def read_branches(folder: RunFolder, unit_id: str) -> dict[str, StoredBranch]:
    segments = [row for name in folder.parts("traces") for row in _matching(folder, name, "unit_id", unit_id)]
    branches: dict[str, StoredBranch] = {}
    for row in sorted(segments, key=lambda row: row["start"]):
        injected = [row["injected_text"] if index == 0 else "" for index in range(len(row["injected"]))]
        first = StoredBranch(parent_id=row["parent_id"], offset=row["offset"], kind=row["kind"], injected=injected)
        branches.setdefault(row["branch_id"], first).tokens += row["pieces"]
    return branches


def path_to(branches: dict[str, StoredBranch], branch_id: str | None, end: int) -> list[Piece]:
    """The prompt, and then all that leads to a point of a branch."""
    pieces: list[Piece] = []
    while branch_id is not None:
        branch = branches[branch_id]
        pieces += Piece(branch.tokens[:end], "sampled"), Piece(branch.injected, branch.kind)
        branch_id, end = branch.parent_id, branch.offset
    return [piece for piece in reversed(pieces) if piece.texts]


def _matching(folder: RunFolder, name: str, column: str, start: str, most: int | None = None) -> list[Row]:
    matches = pc.starts_with(folder.read_table(name, [column])[column], start)
    return folder.read_table(name).filter(matches).slice(0, most).to_pylist() if pc.any(matches).as_py() else []
