"""`acts report`, and its tables for the terminal."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.errors import InputError

if TYPE_CHECKING:
    from acts_analysis import Report


def make_report(
    runs: Annotated[list[Path], typer.Argument(help="Runs, or Parquet or CSV files of samples.", metavar="RUN...")],
    out: Annotated[Path | None, typer.Option(help="The report's folder; by default RUN/report.")] = None,
) -> None:
    """Write and print accuracy, intervals and tokens for each configuration."""
    from acts_analysis import write_report

    if out is None and len(runs) > 1:
        raise InputError("a report of several runs needs --out")
    out = out or (runs[0] if runs[0].is_dir() else runs[0].parent) / "report"
    print_report(write_report(runs, out), out)


def print_report(report: "Report", out: Path) -> None:
    from acts_ray.cli.printing import print_table, say

    for (model, task), cells in report.summary.group_by("model", "task", maintain_order=True):
        labels, ending = _split_ending(cells["label"].to_list())
        simulated = " (simulated)" if cells["simulated"].any() else ""
        say(f"\n{model} on {task}{simulated}" + (f": {ending}" if ending else ""), "bold")
        rows = cells.to_dicts()
        columns = {"n": [f"{row['n']:,}" for row in rows]}
        if cells["demos"].sum():
            columns = {"demos": [str(row["demos"]) for row in rows], **columns}
        if rows[0]["metric"] != "win_rate":
            columns["accuracy [95%]"] = [_interval(row, "accuracy", "ci") for row in rows]
        if rows[0]["metric"] not in ("accuracy", None):
            columns[f"{rows[0]['metric'].replace('_', ' ')} [95%]"] = [_interval(row, "score", "score") for row in rows]
        rates = report.win_rates.filter(model=model, task=task).to_dicts()
        if len(rates) == len(rows):
            columns["length-controlled"] = [_interval(row, "lc_win_rate", "lc") for row in rates]
        for header, key, form in (
            ("tokens", "mean_tokens", ",.0f"),
            ("early", "stopped_early", ".0%"),
            ("cut off", "truncated", ".0%"),
        ):
            if cells[key].is_not_null().any():
                columns[header] = ["" if row[key] is None else format(row[key], form) for row in rows]
        for key in ("failed", "ungraded"):
            if cells[key].sum():
                columns[key] = [f"{row[key]:,}" for row in rows]
        print_table(["label", *columns], zip(labels, *columns.values(), strict=True))
    say()
    for text in report.notes:
        say(text)
    say(f"The tables are in {out}")


def _split_ending(labels: list[str]) -> tuple[list[str], str]:
    """Move the style and budgets that all labels end with into the heading, so that the table fits a terminal."""
    words = [label.split(" ") for label in labels]
    shared = 0
    while all(len(own) > shared + 1 and own[-shared - 1] == words[0][-shared - 1] for own in words):
        if not re.fullmatch(r"cot|direct|\w+=[\d.]+", words[0][-shared - 1]):
            break
        shared += 1
    return [" ".join(own[: len(own) - shared]) for own in words], " ".join(words[0][len(words[0]) - shared :])


def _interval(row: dict[str, Any], value: str, ends: str) -> str:
    if row[value] is None:
        return "-"
    low, high = row[f"{ends}_low"], row[f"{ends}_high"]
    return f"{row[value]:.3f}" + ("" if low is None else f" [{low:.2f}, {high:.2f}]")
