"""What a section receives."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from acts_analysis.columns import KNOWN, standardize
from acts_analysis.errors import using
from acts_analysis.loading import read_parts
from acts_analysis.manifest import Manifest


@dataclass(frozen=True)
class Options:
    baseline: str | None = None
    margin: float = 0.02
    resamples: int = 1000
    bca: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Source:
    """A run folder, or a file of samples, which has no manifest."""

    path: Path
    manifest: Manifest | None

    @cached_property
    def described(self) -> dict[str, Any]:
        """All of `manifest.json`."""
        return json.loads((self.path / "manifest.json").read_bytes()) if self.manifest else {}


@dataclass(frozen=True)
class Data:
    sources: Sequence[Source]
    options: Options
    summary: pl.DataFrame

    def read(self, columns: Sequence[str], where: pl.Expr | None = None) -> pl.DataFrame:
        """The current jobs' samples, development and failed ones included. A column that no source has is null.

        This reads the files again, and `where` may use `columns` only. Text comes as categories, to save memory.
        """
        parts = []
        for source in self.sources:
            for part in read_parts(source.path, source.manifest, [*KNOWN, *columns]):
                with using(source.path):
                    part = standardize(part)
                part = part.select(name if name in part.columns else pl.lit(None).alias(name) for name in columns)
                parts.append((part if where is None else part.filter(where)).cast({pl.String: pl.Categorical}))
        return pl.concat(parts, how="vertical_relaxed")
