"""`acts history`, `acts accept` and `acts prune`: the commands on a folder of nights."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.options import Json
from acts_ray.support.errors import ExitCode

if TYPE_CHECKING:
    from acts_analysis.decide.history import History

Out = Annotated[str, typer.Argument(help="The folder that holds the nights.", metavar="OUT")]

_NUMBERS = ["basis", "accuracy, %", "tokens", "against reference", "GPU h"]
_COLUMNS = ["night", "state", "model", *_NUMBERS, "standing", "checkpoint"]
_EXPLAINED = 5  # of the latest nights that did not pass


def history(out: Out, as_json: Json = False) -> None:
    """Show each night's accuracy, tokens and verdict, and its change against the reference."""
    from acts_analysis.decide.history import read_history

    found = read_history(out)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        print_history(found)


def accept(
    out: Out,
    night: Annotated[str | None, typer.Argument(help="A night; by default the latest.", metavar="[NIGHT]")] = None,
) -> None:
    """Make a night the reference that later nights are tested against."""
    from acts_ray.cli.output import say
    from acts_ray.runs import nights

    say(f"{nights.accept(out, night).path} is now the reference, and counts as passed.")


def prune(
    out: Out,
    keep: Annotated[int, typer.Option(metavar="N", help="Spare the last N nights.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be deleted, and delete nothing.")] = False,
) -> None:
    """Delete the traces of old nights for good, and keep their samples. The reference is spared."""
    from acts_analysis.support.labels import counted
    from acts_ray.cli.output import say
    from acts_ray.runs import prune

    verb, sizes, refused = "Would delete" if dry_run else "Deleted", [], False
    for each in prune.prune(out, keep=keep, dry_run=dry_run):
        if each.result == "pruned":
            sizes.append(each.size)
            say(f"{each.night}: {each.size / 1e6:,.1f} MB of traces")
        else:
            refused |= each.result == "refused"
            say(f"{each.night}: {each.result}: {each.reason}")
    say(f"{verb} the traces of {counted(len(sizes), 'night')}, {sum(sizes) / 1e6:,.1f} MB.")
    if refused:
        raise typer.Exit(ExitCode.BAD_INPUT)


def print_history(found: "History") -> None:
    from acts_analysis.decide.history_notes import caveats, headlines
    from acts_ray.cli.output import say

    _print_rows([row for night in found.nights for row in _rows(night)])
    say()
    for night in [night for night in found.nights if night["reasons"]][-_EXPLAINED:]:
        first, *others = night["reasons"]
        say(f"{night['night']}: {first}" + (f" (and {len(others):,} more)" if others else ""))
    for line in (*caveats(found), *headlines(found)):
        say(line)


def _print_rows(rows: list[dict[str, str]]) -> None:
    """A table that is fitted to a narrow terminal would break every date and name, so these lines are left whole."""
    from acts_analysis.decide.verdict_text import visible
    from acts_ray.cli.output import say

    shown = [name for name in _COLUMNS if any(row.get(name) for row in rows)]
    if all(row.get("basis", "1") == "1" for row in rows):
        shown = [name for name in shown if name != "basis"]
    lines = [shown, *([visible(row.get(name, "")) for name in shown] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    forms = [f"{'>' if name in _NUMBERS else '<'}{width}" for name, width in zip(shown, widths, strict=True)]
    for line in lines:
        say("  ".join(map(format, line, forms)).rstrip(), "bold" if line is shown else None)


def _rows(night: dict[str, Any]) -> Iterator[dict[str, str]]:
    from acts_analysis.decide.history_notes import standing

    first = {"night": night["night"], "state": night["state"], "standing": standing(night)}
    first["GPU h"] = f"{night['gpu_hours']:,.2f}" if night["gpu_hours"] else ""
    if not night["models"]:
        yield first
    for index, model in enumerate(night["models"]):
        row = {"model": model["model"], "checkpoint": "" if model["id"] == model["model"] else model["id"]}
        if model["accuracy"] is not None:
            row["basis"] = str(model["basis"])
            row["accuracy, %"] = _in_points(model, ".1f", "accuracy", "ci_low", "ci_high")
            row["tokens"] = "" if model["tokens"] is None else f"{model['tokens']:,.0f}"
        if model["change"] is not None:
            row["against reference"] = _in_points(model, "+.1f", "change", "change_low", "change_high")
        yield row if index else first | row


def _in_points(model: dict[str, Any], form: str, *keys: str) -> str:
    return "{} [{}, {}]".format(*(format(100 * model[key], form) for key in keys))
