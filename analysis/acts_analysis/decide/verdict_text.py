"""The wording that a verdict has in the terminal, in Markdown and in JUnit XML."""

from collections.abc import Iterator
from typing import Any

from acts_analysis.decide.nights import StoredVerdict

FIRST_NIGHT = "No earlier night has passed, so there is nothing to compare with."
ACCEPTED = "This night was accepted, so it passes."


def conclusion(verdict: StoredVerdict) -> str:
    if verdict.outcome == "regressed":
        return "Failed: the gate found a regression."
    if verdict.outcome == "untested":
        return "Failed: the gate could not test what it should."
    if not verdict.checks:
        return FIRST_NIGHT
    beyond = f" of over {100 * loss:g} points" if (loss := verdict.limits.get("max_loss")) else ""
    return f"Passed. No significant drop{beyond}, at 5% over all tests."


def findings(verdict: StoredVerdict) -> Iterator[list[str]]:
    """Give the reasons for the outcome, in lists of one kind. Among too many failures, a drop is none."""
    yield [f"Not tested: {fault}." for fault in verdict.faults]
    for check in verdict.checks:
        start = f"against {check.role}, " if check.role else ""
        yield [f"Not tested: {start}{gap}." for gap in check.gaps]
        if not verdict.faults:
            yield [f"Regression: {start}{regression}." for regression in check.regressions]


def describe_change(row: dict[str, Any]) -> str:
    """Give the figures of one test."""
    tokens = "" if row["tokens"] is None else f", {row['tokens']:,.0f} tokens ({row['token_change']:+.0%})"
    values = f"{row['baseline_value']:.1%} to {row['value']:.1%}"
    return f"{row['verdict']}: {values}, {in_points(row)} points, n = {row['n']:,}, p = {row['p_holm']:.2g}{tokens}"


def in_points(row: dict[str, Any]) -> str:
    return "{:+.1f} [{:+.1f}, {:+.1f}]".format(*(100 * row[key] for key in ("delta", "ci_low", "ci_high")))


def visible(text: str) -> str:
    """Put text on one line, and spell out what does not print, which includes all that XML forbids."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in " ".join(text.split()))
