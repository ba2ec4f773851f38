"""Passes or fails a run against earlier ones. What failed, or was never tested, never passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from acts_analysis.decide.changes import Changes, describe_counts, find_changes, without_verdict
from acts_analysis.decide.counterparts import NEW, OLD, NothingPairs, UnrelatedRuns, some
from acts_analysis.io.locations import Location
from acts_analysis.results.reader import read_inputs
from acts_analysis.stats.basics import TIE
from acts_analysis.stats.intervals import MARGIN
from acts_analysis.stats.sign_flip import ALPHA
from acts_analysis.support.argument_types import Column, Loss
from acts_analysis.support.arguments import checked
from acts_analysis.support.errors import AnalysisError

MIN_PAIRED = 0.9

Outcome = Literal["passed", "regressed", "untested"]


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_loss: float = 0.0  # a significant drop that is no larger passes
    max_failed: float = 0.01  # the share of the new run's samples that may lack a verdict
    max_cost_rise: float | None = None  # in tokens, as a share of the old run's

    def __post_init__(self) -> None:
        for name, share in (("--max-loss", self.max_loss), ("--max-failed", self.max_failed)):
            if not 0 <= share < 1:
                raise AnalysisError(f"{name} is a share from 0 to below 1, such as 0.02 for 2%; got {share:g}")
        if self.max_cost_rise is not None and not 0 <= self.max_cost_rise < float("inf"):
            raise AnalysisError(f"--max-cost-rise is 0 or more, such as 0.2 for 20%; got {self.max_cost_rise:g}")


class Finding(NamedTuple):
    kind: Literal["regression", "gap"]  # a gap is what could not be tested
    text: str
    test: str | None = None  # as from `name_test`, if it is about a single one


@dataclass(frozen=True, kw_only=True)
class Check:
    """The new run against one old run."""

    old: str
    changes: Changes | None  # none if nothing pairs
    findings: list[Finding]
    unrelated: bool = False

    @property
    def regressions(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.kind == "regression"]

    @property
    def gaps(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.kind == "gap"]

    @property
    def improved(self) -> bool:
        """Whether some model is significantly better, and no other may have lost."""
        if self.changes is None:
            return False
        models = self.changes.by_model
        return bool((models["verdict"] == "better").any() and ((models["delta"] >= 0) | models["no_worse"]).all())

    def to_dict(self) -> dict[str, Any]:
        told = {"old": self.old, "regressions": self.regressions, "gaps": self.gaps}
        if self.changes is None:
            return told | {"drops": 0, "comparisons": [], "pooled": [], "unpaired": [], "notes": []}
        tables = {name: getattr(self.changes, name).to_dicts() for name in ("comparisons", "pooled", "unpaired")}
        of_test = defaultdict(list)
        for finding in self.findings:
            of_test[finding.test].append(finding.text)
        for row in (*tables["comparisons"], *tables["pooled"]):
            row["findings"] = of_test[name_test(row)]
        return told | {"drops": len(self.changes.drops), **tables, "notes": self.changes.notes}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    limits: Limits
    faults: list[str]  # of the new run itself
    checks: list[Check]

    @property
    def outcome(self) -> Outcome:
        """Failed samples count as wrong, so in a run with too many of them a drop proves nothing."""
        if self.faults:
            return "untested"
        if any(check.regressions for check in self.checks):
            return "regressed"
        return "untested" if any(check.gaps for check in self.checks) else "passed"

    def to_dict(self) -> dict[str, Any]:
        return {"outcome": self.outcome, "limits": asdict(self.limits), "faults": self.faults}


@checked
def gate(
    new: str | Location,
    olds: Sequence[str | Location],
    limits: Limits,
    *,
    margin: Loss = MARGIN,
    cluster: Column | None = None,
) -> Verdict:
    """Test `new` against each old run, all within one level of 5%. With no old run, only its completeness counts."""
    checks, own = [], None
    for old in olds:
        results = read_inputs([old, new], cluster)
        own = results.all_cells.filter(NEW)
        gaps = [Finding("gap", text) for text in _incomplete(results.cells.filter(OLD), "old", 1 - MIN_PAIRED)]
        try:
            changes = find_changes(results, old_runs=len(olds), margin=margin)
        except NothingPairs as error:
            unrelated = isinstance(error, UnrelatedRuns)
            checks.append(Check(old=str(old), changes=None, findings=[Finding("gap", str(error))], unrelated=unrelated))
            continue
        gaps += _gaps(changes, limits)
        if tasks := results.unlabelled_cells.filter(NEW)["task"].unique().sort().to_list():
            gaps.append(Finding("gap", f"no drop can be tested on {some(tasks)}, with no gold answers"))
        checks.append(Check(old=str(old), changes=changes, findings=[*_regressions(changes, limits), *gaps]))
    own = read_inputs([new], cluster).all_cells if own is None else own
    return Verdict(limits=limits, faults=list(_incomplete(own, "new", limits.max_failed)), checks=checks)


def name_test(row: dict[str, Any]) -> str:
    """Names a row of `Changes.rows` or of `Changes.unpaired`."""
    if row.get("task") is None:
        return f"{row['model']} over {row['configurations']:,} configurations"
    demos = f" with {row['demos']} demos" if row["demos"] else ""
    return f"{row['label']}{demos} of {row['model']} on {row['task']}"


def _incomplete(cells: pl.DataFrame, side: str, allowed: float) -> Iterator[str]:
    counts = without_verdict(cells)
    lacking = sum(counts.values())
    total = lacking + int(cells["samples"].sum())
    if not total:
        yield f"the {side} run has no test sample"
    elif lacking / total > allowed + TIE:
        kinds = describe_counts(counts)
        yield f"{lacking:,} of {total:,} samples of the {side} run have no verdict ({kinds}), over {100 * allowed:.3g}%"


def _regressions(changes: Changes, limits: Limits) -> Iterator[Finding]:
    for row in changes.drops.filter(-pl.col("delta") > limits.max_loss + TIE).to_dicts():
        test = name_test(row)
        yield Finding("regression", f"{test} fell from {row['baseline_value']:.1%} to {row['value']:.1%}", test)
    if limits.max_cost_rise is None:
        return
    # A model's total is what is paid. Among many configurations, one may pass the limit by chance.
    is_total = pl.col("model").is_first_distinct()
    dearer = (pl.col("token_change") > limits.max_cost_rise + TIE) & (is_total | (pl.col("p_tokens") <= ALPHA))
    for row in changes.rows.filter(dearer).to_dicts():
        rise = f"{row['token_change']:.0%} more tokens, {row['tokens']:,.0f} against {row['baseline_tokens']:,.0f}"
        yield Finding("regression", f"{name_test(row)} takes {rise}", name_test(row))


def _gaps(changes: Changes, limits: Limits) -> Iterator[Finding]:
    if changes.old_models and changes.new_models:
        new, old = some(changes.new_models), some(changes.old_models)
        yield Finding("gap", f"it is unclear which of the new models {new} follows {old}")
    if changes.paired_share < MIN_PAIRED - TIE:
        yield Finding("gap", f"only {changes.paired_share:.1%} of the old run's instances pair, under {MIN_PAIRED:.0%}")
    else:  # a small task can be lost within the share of a large run
        for row in changes.comparisons.filter(pl.col("n") < (MIN_PAIRED - TIE) * pl.col("n_old")).to_dicts():
            test = name_test(row)
            yield Finding("gap", f"only {row['n']:,} of {row['n_old']:,} instances pair in {test}", test)
        for row in changes.unpaired.filter(run="both").to_dicts():
            yield Finding("gap", f"nothing pairs in {name_test(row)}")
    for row in changes.by_model.filter(~pl.col("testable"), -pl.col("delta") > limits.max_loss + TIE).to_dicts():
        test = name_test(row)
        yield Finding("gap", f"{test} fell, on too few instances for any drop to be significant", test)
    if limits.max_cost_rise is not None and (unknown := changes.comparisons["token_change"].null_count()):
        yield Finding("gap", f"--max-cost-rise needs total_tokens, which {unknown:,} of the comparisons lack")
