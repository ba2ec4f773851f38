"""`acts compare`, and the verdict of `acts run --nightly`."""

import json
import shlex
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.gate_files import GateFiles
from acts_ray.cli.options import Cluster, Json, JUnit, Markdown, MaxCostRise, MaxFailed, MaxLoss
from acts_ray.support.errors import ExitCode, InputError

if TYPE_CHECKING:
    from acts_analysis.decide.gate import Limits
    from acts_analysis.decide.nights import StoredCheck, StoredVerdict
    from acts_ray.results.folder import RunFolder
    from acts_ray.results.status import Status

_CODES = {"passed": ExitCode.DONE, "regressed": ExitCode.REGRESSION, "untested": ExitCode.INCOMPLETE}
_LINES = 10  # of one kind


def compare(
    old: Annotated[
        str, typer.Argument(help="A run, logs of lm-eval or Inspect, or a table of samples.", metavar="OLD")
    ],
    new: Annotated[str, typer.Argument(help="The run or file to test against it.", metavar="NEW")],
    max_loss: MaxLoss = None,
    max_failed: MaxFailed = None,
    max_cost_rise: MaxCostRise = None,
    margin: Annotated[float, typer.Option(help="The loss that a row still calls no worse; 0.02 is 2 points.")] = 0.02,
    cluster: Cluster = None,
    markdown: Markdown = None,
    junit: JUnit = None,
    as_json: Json = False,
) -> None:
    """Test NEW against OLD. Exits 1 on a regression, and 3 if it cannot test what it should."""
    from acts_analysis.decide.gate import gate
    from acts_analysis.decide.nights import StoredVerdict

    files = GateFiles(new, {"markdown": markdown, "junit": junit}, inputs=[old, new])
    with files.kept():
        limits = read_limits(max_loss=max_loss, max_failed=max_failed, max_cost_rise=max_cost_rise)
        verdict = gate(new, [old], limits, margin=margin, cluster=cluster)
        (check,) = verdict.checks
        if check.unrelated:
            raise InputError(check.gaps[0])
        told = StoredVerdict.model_validate(verdict.to_dict() | {"checks": [check.to_dict()]})
        if as_json:
            print(json.dumps(verdict.to_dict() | check.to_dict()))
        else:
            _print_verdict(told)
        files.write(told)
    raise typer.Exit(_CODES[verdict.outcome])


def read_limits(*, nightly: bool = True, **given: float | None) -> "Limits":
    """The gate's limits from the options that were given. `acts run` and `acts submit` take them with --nightly."""
    from acts_analysis.decide.gate import Limits

    chosen = {name: value for name, value in given.items() if value is not None}
    if chosen and not nightly:
        raise InputError(f"--{next(iter(chosen)).replace('_', '-')} is a limit of the gate, so it needs --nightly")
    return Limits(**chosen)


def read_paths(*, nightly: bool, **given: str | None) -> dict[str, str]:
    """Give the same for the files that the verdict goes into."""
    chosen = {kind: path for kind, path in given.items() if path is not None}
    if chosen and not nightly:
        raise InputError(f"--{next(iter(chosen))} is a file for the gate's verdict, so it needs --nightly")
    return chosen


def judge_night(tonight: "RunFolder", status: "Status", limits: "Limits", files: GateFiles) -> ExitCode:
    """Store and print the verdict on a night. The gate has its own limit for samples, and none for head trials."""
    from acts_analysis.decide.verdict_text import ACCEPTED
    from acts_ray.cli.output import say
    from acts_ray.runs.nights import judge_tonight

    lacking = status.head_trials_planned - status.head_trials_done
    errors = [f"{lacking:,} of {status.head_trials_planned:,} head trials are not done"] if lacking > 0 else []
    verdict = judge_tonight(tonight, limits, errors)
    _print_verdict(verdict)
    if verdict.accepted:
        say(ACCEPTED)
    elif verdict.is_reference:
        say("This night is now the reference.")
    elif not verdict.passed and verdict.reference_number:
        command = shlex.join(["acts", "accept", str(tonight.path.parent), tonight.path.name])
        say(f"If the change is meant, `{command}` makes this night the reference.")
    files.write(verdict, errors)
    if not verdict.passed:
        return _CODES[verdict.outcome]
    return ExitCode.INCOMPLETE if errors else ExitCode.DONE


def _print_verdict(verdict: "StoredVerdict") -> None:
    from acts_analysis.decide.verdict_text import conclusion, findings
    from acts_ray.cli.output import say

    for check in verdict.checks:
        if check.role:
            say(f"\nAgainst {check.old}, {check.role}:", "bold")
        if check.comparisons:
            _print_changes(check)
    say()
    for lines in findings(verdict):
        _print_some(lines)
    say(conclusion(verdict), "bold")


def _print_changes(check: "StoredCheck") -> None:
    from acts_analysis.decide.gate import name_test
    from acts_ray.cli.output import print_table, say

    headers = ["label", "verdict", "n", "old", "new", "change [95%]", "p (Holm)", "tokens", "change"]
    place = itemgetter("model", "task")
    for (model, task), group in groupby(sorted(check.comparisons, key=place), place):
        rows = list(group)
        say(f"\n{model} on {task}" + (": win rate" if rows[0]["metric"] == "win_rate" else ""), "bold")
        print_table(headers, ([_label(row), *_figures(row)] for row in rows), text_columns=2)
    if check.pooled:
        say("\nAll configurations pooled", "bold")
        print_table(["model", *headers[1:]], ([row["model"], *_figures(row)] for row in check.pooled), 2)
    say()
    _print_some([f"Not compared: {name_test(cell)}, since {cell['reason']}." for cell in check.unpaired])
    for note in check.notes:
        say(note)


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
