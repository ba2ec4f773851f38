"""`acts compare`, `acts accept`, and the verdict of `acts run --nightly`."""

import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.options import Cluster, Json, MaxCostRise, MaxFailed, MaxLoss
from acts_ray.support.errors import ExitCode, InputError

if TYPE_CHECKING:
    from acts_analysis import Changes
    from acts_analysis.decide.gate import Limits, Verdict
    from acts_ray.results.folder import RunFolder

_CODES = {"passed": ExitCode.DONE, "regressed": ExitCode.REGRESSION, "untested": ExitCode.INCOMPLETE}
_LINES = 10  # of one kind


def compare(
    old: Annotated[str, typer.Argument(help="A run, or a Parquet or CSV file of samples.", metavar="OLD")],
    new: Annotated[str, typer.Argument(help="The run or file to test against it.", metavar="NEW")],
    max_loss: MaxLoss = None,
    max_failed: MaxFailed = None,
    max_cost_rise: MaxCostRise = None,
    margin: Annotated[float, typer.Option(help="The loss that a row still calls no worse; 0.02 is 2 points.")] = 0.02,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Test NEW against OLD. Exits 1 on a regression, and 3 if it cannot test what it should."""
    from acts_analysis.decide.gate import gate

    limits = read_limits(max_loss=max_loss, max_failed=max_failed, max_cost_rise=max_cost_rise)
    verdict = gate(new, [old], limits, margin=margin, cluster=cluster)
    (check,) = verdict.checks
    if check.unrelated:
        raise InputError(check.gaps[0])
    if as_json:
        print(json.dumps(verdict.to_dict() | check.to_dict()))
    else:
        if check.changes:
            _print_changes(check.changes)
        _print_verdict(verdict, against=[""])
    raise typer.Exit(_CODES[verdict.outcome])


def accept(
    out: Annotated[str, typer.Argument(help="The folder that holds the nights.", metavar="OUT")],
    night: Annotated[str | None, typer.Argument(help="A night; by default the latest.", metavar="[NIGHT]")] = None,
) -> None:
    """Make a night the reference that later nights are tested against."""
    from acts_ray.cli.output import say
    from acts_ray.runs import nights

    say(f"{nights.accept(out, night).folder} is now the reference, and counts as passed.")


def read_limits(*, nightly: bool = True, **given: float | None) -> "Limits":
    """The gate's limits from the options that were given. `acts run` and `acts submit` take them with --nightly."""
    from acts_analysis.decide.gate import Limits

    chosen = {name: value for name, value in given.items() if value is not None}
    if chosen and not nightly:
        raise InputError(f"--{next(iter(chosen)).replace('_', '-')} is a limit of the gate, so it needs --nightly")
    return Limits(**chosen)


def judge_night(tonight: "RunFolder", limits: "Limits") -> ExitCode:
    """Store and print the verdict on a night."""
    from acts_ray.cli.output import say
    from acts_ray.runs.nights import judge_tonight

    judged = judge_tonight(tonight, limits)
    for role, check in zip(judged.roles, judged.verdict.checks, strict=True):
        say(f"\nAgainst {check.old}, {role}:", "bold")
        if check.changes:
            _print_changes(check.changes)
    if judged.verdict.checks or judged.verdict.faults:
        _print_verdict(judged.verdict, against=[f"against {role}, " for role in judged.roles])
    else:
        say("No earlier night has passed, so there is nothing to compare with.")
    if judged.stored.accepted:
        say("This night was accepted, so it passes.")
        return ExitCode.DONE
    if judged.stored.is_reference:
        say("This night is now the reference.")
    elif judged.verdict.outcome != "passed" and judged.stored.reference_number:
        command = shlex.join(["acts", "accept", str(tonight.path.parent), tonight.path.name])
        say(f"If the change is meant, `{command}` makes this night the reference.")
    return _CODES[judged.verdict.outcome]


def _print_changes(changes: "Changes") -> None:
    from acts_analysis.decide.gate import name_test
    from acts_ray.cli.output import print_table, say

    headers = ["label", "verdict", "n", "old", "new", "change [95%]", "p (Holm)", "tokens", "change"]
    for (model, task), rows in changes.comparisons.group_by("model", "task", maintain_order=True):
        say(f"\n{model} on {task}" + (": win rate" if rows["metric"][0] == "win_rate" else ""), "bold")
        print_table(headers, ([_label(row), *_figures(row)] for row in rows.to_dicts()), text_columns=2)
    if len(changes.pooled):
        say("\nAll configurations pooled", "bold")
        print_table(["model", *headers[1:]], ([row["model"], *_figures(row)] for row in changes.pooled.to_dicts()), 2)
    say()
    _print_some([f"Not compared: {name_test(cell)}, since {cell['reason']}." for cell in changes.unpaired.to_dicts()])
    for note in changes.notes:
        say(note)


def _print_verdict(verdict: "Verdict", against: Sequence[str]) -> None:
    from acts_ray.cli.output import say

    say()
    _print_some([f"Not tested: {fault}." for fault in verdict.faults])
    for start, check in zip(against, verdict.checks, strict=True):
        _print_some([f"Not tested: {start}{gap}." for gap in check.gaps])
        if not verdict.faults:
            _print_some([f"Regression: {start}{regression}." for regression in check.regressions])
    beyond = f" of over {100 * verdict.limits.max_loss:g} points" if verdict.limits.max_loss else ""
    endings = {
        "passed": f"Passed. No significant drop{beyond}, at 5% over all tests.",
        "regressed": "Failed: the gate found a regression.",
        "untested": "Failed: the gate could not test what it should.",
    }
    say(endings[verdict.outcome], "bold")


def _print_some(lines: Sequence[str]) -> None:
    from acts_ray.cli.output import say

    for line in lines[:_LINES]:
        say(line)
    if len(lines) > _LINES:
        say(f"And {len(lines) - _LINES:,} more, which --json or a night's verdict.json lists.")


def _label(cell: dict[str, Any]) -> str:
    return cell["label"] + (f" with {cell['demos']} demos" if cell["demos"] else "")


def _figures(row: dict[str, Any]) -> list[str]:
    change = f"{row['delta']:+.3f} [{row['ci_low']:+.3f}, {row['ci_high']:+.3f}]"
    values = [f"{row[name]:.3f}" for name in ("baseline_value", "value")]
    tokens = ["", ""] if row["tokens"] is None else [f"{row['tokens']:,.0f}", f"{row['token_change']:+.0%}"]
    return [row["verdict"], f"{row['n']:,}", *values, change, f"{row['p_holm']:.2g}", *tokens]
