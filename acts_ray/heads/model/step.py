"""One forward pass: the new tokens of many sequences, packed into one, so that nothing computes on padding."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from acts_ray.heads.model.anatomy import Edit

# Given a layer and its attention from a sequence's last tokens, as [head, token, position].
Observer = Callable[[int, Tensor], None]


@dataclass(eq=False)
class Prefix:
    """Demonstrations, whose keys and values are stored once for all the sequences that follow them."""

    length: int
    layers: list[Tensor] = field(default_factory=list)  # [key or value, head, position, dimension]


@dataclass(eq=False, kw_only=True)
class Row:
    """A sequence. Its first pass feeds its whole query, and each later one a token."""

    prefix: Prefix
    new: Sequence[int]
    slot: int = -1  # of the cache, which holds the `done` tokens after the prefix
    done: int = 0
    edit: Edit | None = None
    donor: "Row | None" = None  # the edited parts are copied from it; without one, they are zeroed
    speaks: bool = False
    record: bool = False
    observer: Observer | None = None
    fills: Prefix | None = None  # its keys and values go there, and not into a slot


class Group(NamedTuple):
    """The decoding rows of one prefix."""

    prefix: Prefix
    slots: Tensor
    positions: Tensor


class Bundle(NamedTuple):
    """Starting rows of one prefix, which attend in one call. A row that is observed or fills a prefix is alone."""

    rows: list[Row]
    tokens: Tensor
    positions: Tensor


class Indices(NamedTuple):
    """A step's index tensors, on one device."""

    recorded: Tensor
    changes: list[tuple[Edit, Tensor, Tensor | None]]  # the tokens to change, and those to copy from, as columns
    groups: list[Group]
    bundles: list[Bundle]
    decoding: Tensor  # tokens
    slots: Tensor  # of those
    stored: Tensor  # its rows are the tokens that the cache keeps, their slots, and their offsets there


class Step:
    def __init__(self, rows: Sequence[Row], cache: Sequence[Tensor]) -> None:
        self.cache = cache  # for each layer: [key or value, slot, head, position, dimension]
        self.tokens = [token for row in rows for token in row.new]
        self.positions = [row.prefix.length + row.done + i for row in rows for i in range(len(row.new))]
        self.ends = dict(zip(rows, accumulate(len(row.new) for row in rows), strict=True))
        self.starting = [row for row in rows if not row.done]
        self.decoding = [row for row in rows if row.done]
        self.speakers = [row for row in rows if row.speaks]
        self.recorded = [row for row in rows if row.record]
        self.width = max((row.done + 1 for row in self.decoding), default=0)
        self.height = max((row.slot + 1 for row in self.decoding), default=0)
        self.norms: list[Tensor] = []  # for each layer: [recorded row, head], at the row's last token
        self.masks: dict[tuple[object, ...], Tensor] = {}  # made once for all layers
        self._indices: dict[torch.device, Indices] = {}

    def lasts(self, rows: Sequence[Row]) -> list[int]:
        return [self.ends[row] - 1 for row in rows]

    def on(self, device: torch.device) -> Indices:
        if device not in self._indices:
            self._indices[device] = self._index(device)
        return self._indices[device]

    def _index(self, device: torch.device) -> Indices:
        def tensor(values: list[int]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=device)

        edited: dict[tuple[Edit, bool], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for row, end in self.ends.items():
            if row.edit:
                targets, sources = edited[row.edit, row.donor is not None]
                count = _shared_end(row.new, row.donor.new) if row.donor else len(row.new)
                targets += range(end - count, end)
                if row.donor:
                    sources += range(self.ends[row.donor] - count, self.ends[row.donor])
        by_prefix = defaultdict(list)
        for row in self.decoding:
            by_prefix[row.prefix].append(row)
        # A bundle's tokens are scored against each other's, which a GPU does faster than it starts more calls.
        bundles = self._bundles(128 if device.type == "cpu" else 1024)
        slotted = [row for row in self.ends if not row.fills]
        stored = (
            self._places(slotted),
            [row.slot for row in slotted for _ in row.new],
            [row.done + i for row in slotted for i in range(len(row.new))],
        )
        return Indices(
            recorded=tensor(self.lasts(self.recorded)),
            changes=[
                (edit, tensor(targets)[:, None], tensor(sources)[:, None] if patched else None)
                for (edit, patched), (targets, sources) in edited.items()
            ],
            groups=[
                Group(prefix, tensor([row.slot for row in rows]), tensor([prefix.length + row.done for row in rows]))
                for prefix, rows in by_prefix.items()
            ],
            bundles=[
                Bundle(rows, tensor(places), tensor([self.positions[place] for place in places]))
                for rows, places in zip(bundles, map(self._places, bundles), strict=True)
            ],
            decoding=tensor(self.lasts(self.decoding)),
            slots=tensor([row.slot for row in self.decoding]),
            stored=torch.stack([tensor(each) for each in stored]),
        )

    def _places(self, rows: Sequence[Row]) -> list[int]:
        return [place for row in rows for place in range(self.ends[row] - len(row.new), self.ends[row])]

    def _bundles(self, most_tokens: int) -> list[list[Row]]:
        kinds: dict[Row | Prefix, list[list[Row]]] = defaultdict(lambda: [[]])
        for row in self.starting:
            bundles = kinds[row if row.observer or row.fills else row.prefix]
            if bundles[-1] and sum(len(each.new) for each in (*bundles[-1], row)) > most_tokens:
                bundles.append([])
            bundles[-1].append(row)
        return [bundle for bundles in kinds.values() for bundle in bundles]


def _shared_end(a: Sequence[int], b: Sequence[int]) -> int:
    """Two prompts are aligned on their ends. A query's first tokens may differ, where they merge with what precedes."""
    differing = (count for count, (x, y) in enumerate(zip(reversed(a), reversed(b), strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
