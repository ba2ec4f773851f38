"""Finds and reads the segments that earlier runs decoded for a unit."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from acts_ray.decoding.tree import SEGMENT_LISTS, SEGMENT_PLACE, SEGMENT_REPLY
from acts_ray.results.folder import RunFolder

_DIGITS = 15  # of a unit's id that the index keeps; two units that share them only cost a look into a file


class StoredTraces:
    """`units` gives, for each file of traces, the `keys` of the units that will be asked for: 12 bytes each."""

    def __init__(self, folder: RunFolder, units: Mapping[str, np.ndarray], *, with_replies: bool = False) -> None:
        self._folder, self._names = folder, list(units)
        self._columns = ["unit_id", *SEGMENT_PLACE, *SEGMENT_LISTS, *SEGMENT_REPLY * with_replies]
        keys = np.concatenate([np.empty(0, np.int64), *units.values()])
        order = keys.argsort()
        self._keys = keys[order]
        self._files = np.arange(len(units), dtype=np.int32).repeat([len(each) for each in units.values()])[order]
        self._load = lru_cache(4)(self._read)

    def __bool__(self) -> bool:
        return bool(len(self._keys))

    @staticmethod
    def keys(unit_ids: pl.Series) -> np.ndarray:
        return unit_ids.str.head(_DIGITS).str.to_integer(base=16).unique().to_numpy()

    def of(self, unit_ids: Sequence[str]) -> Mapping[str, list[Mapping[str, Any]]]:
        """Ask for many at once: a long trace is stored as it grows, over files that its neighbours share."""
        held: dict[int, list[str]] = defaultdict(list)
        for unit_id in unit_ids:
            key = int(unit_id[:_DIGITS], 16)
            for file in set(self._files[slice(*self._keys.searchsorted((key, key + 1)))].tolist()):
                held[file].append(unit_id)
        segments: dict[str, list[Mapping[str, Any]]] = {unit_id: [] for unit_id in unit_ids}
        for file in sorted(held):
            loaded = self._load(file)
            for unit_id in held[file]:
                segments[unit_id] += loaded.segments(unit_id)
        return segments

    def _read(self, file: int) -> "_File":
        return _File(pl.DataFrame(self._folder.read_table(self._names[file], self._columns)))


class _File:
    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = dict(rows.with_row_index().group_by("unit_id").agg("index").iter_rows())
        self._places = rows.drop("unit_id", *SEGMENT_LISTS)
        lists = {name: rows[name].rechunk().to_arrow() for name in SEGMENT_LISTS}
        self._lists = {name: (column.offsets.to_numpy(), column.values.to_numpy()) for name, column in lists.items()}

    def segments(self, unit_id: str) -> list[Mapping[str, Any]]:
        """Give them as `tree.compact` does."""
        return [
            self._places.row(row, named=True)
            | {
                name: array(SEGMENT_LISTS[name], values[offsets[row] : offsets[row + 1]].tobytes())
                for name, (offsets, values) in self._lists.items()
            }
            for row in self._rows.get(unit_id, ())
        ]
