"""Chooses the heads whose norm goes most with correctness, on half of the instances."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acts_analysis.heads.trials import SETTINGS, STUDY, by_head, halves, studies, trials_with
from acts_analysis.stats.basics import Floats
from acts_analysis.support.argument_types import Count
from acts_analysis.support.arguments import Wanted, checked

_SCHEMA = pl.Schema(
    dict.fromkeys(STUDY, pl.String)
    | {"layer": pl.Int32, "head": pl.Int32, "r": pl.Float64, "selected": pl.Boolean, "r_held_out": pl.Float64}
    | {"n": pl.Int64, "reason": pl.String}
)

Recorded = Annotated[pl.DataFrame, trials_with("norms", "correct", *SETTINGS)]
Selection = Annotated[
    pl.DataFrame, Wanted(words="the frame that select_heads gives", columns=("selected", "layer", "head", *STUDY))
]


@dataclass(frozen=True, kw_only=True)
class Recording:
    """The graded instances of one study's run with many demonstrations."""

    planned: list[str]  # with those that failed, so that a failure moves no instance to the other half
    hashes: NDArray[np.str_]
    correct: Floats
    norms: Floats  # [instance, layer, head]
    k: int
    splits: int
    seed: int

    @classmethod
    def of(cls, trials: pl.DataFrame) -> "Recording":
        many = trials.filter(kind="many").sort("instance_hash")
        graded = many.drop_nulls(["correct", "norms"])
        norms = by_head(graded["norms"]) if len(graded) else np.empty((0, 0, 0))
        hashes = np.array(graded["instance_hash"].to_list(), dtype=str)
        correct = graded["correct"].to_numpy().astype(np.float64)
        settings = many.select(SETTINGS).row(0, named=True)
        return cls(planned=many["instance_hash"].to_list(), hashes=hashes, correct=correct, norms=norms, **settings)

    def selecting(self, split: int) -> NDArray[np.bool_]:
        return np.isin(self.hashes, halves(self.planned, self.seed, split)[0])

    def correlations(self, rows: NDArray[np.bool_], correct: Floats | None = None) -> Floats:
        """Pearson's r over some instances, for each row of `correct` and each head. NaN where a side is constant."""
        outcomes = self.correct[None] if correct is None else correct
        norms = self.norms.reshape(len(rows), self.norms.shape[1] * self.norms.shape[2])
        if not rows.any():
            return np.full((len(outcomes), norms.shape[1]), np.nan)
        return _unit(outcomes[:, rows].T).T @ _unit(norms[rows])


@checked
def select_heads(trials: Recorded, split: Count = 0) -> pl.DataFrame:
    """A row for each head of each study, the strongest first. `r_held_out`, from the other half, decides nothing.

    Where correctness does not vary, a study has one row, with a `reason` and no head.
    """
    tables = [pl.DataFrame(schema=_SCHEMA)]
    for study, rows in studies(trials.filter(kind="many")):
        recording = Recording.of(rows)
        selecting = recording.selecting(split)
        r, held_out = recording.correlations(selecting)[0], recording.correlations(~selecting)[0]
        n = int(selecting.sum())
        if np.isnan(r).all():
            reason = _reason(recording.correct[selecting])
            tables.append(pl.DataFrame([(*study, None, None, None, False, None, n, reason)], _SCHEMA, orient="row"))
            continue
        layers, heads = np.divmod(np.arange(len(r)), recording.norms.shape[2])
        selected = strongest(r[None], recording.k)[0]
        columns = {"layer": layers, "head": heads, "r": r, "selected": selected, "r_held_out": held_out}
        table = pl.DataFrame(dict(zip(STUDY, study, strict=True)) | columns | {"n": n, "reason": None})
        tables.append(table.cast(_SCHEMA).fill_nan(None)[_ranking(r)])
    return pl.concat(tables)


def strongest(r: Floats, k: int) -> NDArray[np.bool_]:
    """In each row, the k heads of the largest |r|. A head with no r is never among them."""
    chosen = np.zeros(r.shape, dtype=bool)
    np.put_along_axis(chosen, _ranking(r)[:, :k], True, axis=1)
    return chosen & ~np.isnan(r)


def _ranking(r: Floats) -> NDArray[np.intp]:
    """Rounded, so that a tie goes to the earlier head on every machine."""
    return np.argsort(-np.abs(r).round(10), axis=-1, kind="stable")


def _unit(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return centred / np.where(np.ptp(columns, axis=0) > 0, np.linalg.norm(centred, axis=0), np.nan)


def _reason(correct: Floats) -> str:
    if len(correct) < 2:
        return "fewer than two instances of the selection half have a verdict"
    if np.ptp(correct):
        return "no head's norm varies among the instances of the selection half"
    outcome = "right" if correct[0] else "wrong"
    return f"all {len(correct):,} answers of the selection half are {outcome}, so correctness has no variance"
