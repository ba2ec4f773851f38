"""`acts report`, and its tables for the terminal."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.options import Cluster
from acts_ray.support.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from acts_analysis import Report
    from acts_analysis.io.locations import Location

_ROWS = 200  # in the terminal


def make_report(
    runs: Annotated[list[str], typer.Argument(help="Runs, or files of samples.", metavar="RUN...")],
    out: Annotated[str | None, typer.Option(help="The report's folder; by default RUN/report.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Compare with this label, or those that start with these words.")
    ] = None,
    margin: Annotated[float, typer.Option(help="The loss that still counts as no worse; 0.02 is 2 points.")] = 0.02,
    resamples: Annotated[int, typer.Option(help="Bootstrap resamples for each interval.")] = 1000,
    bca: Annotated[bool, typer.Option("--bca", help="Give BCa intervals in place of percentile ones.")] = False,
    cluster: Cluster = None,
) -> None:
    """Write a report, as one HTML page with CSV tables and SVG figures, and print its answer."""
    from acts_analysis import write_report
    from acts_analysis.io.locations import is_folder, locate

    if out is None and len(runs) > 1:
        raise InputError("a report of several runs needs --out")
    first = locate(runs[0])
    folder = locate(out) if out else (first if is_folder(first) else first.parent) / "report"
    interval = "bca" if bca else "percentile"
    report = write_report(
        runs, folder, baseline, margin=margin, resamples=resamples, interval=interval, cluster=cluster
    )
    print_report(report, folder)


def print_report(report: "Report", out: "Location") -> None:
    from acts_analysis.decide.notes import answer_lines
    from acts_analysis.support.labels import short_labels
    from acts_ray.cli.output import print_table, say

    answers = {(row["model"], row["task"]): row for row in report.answers.to_dicts()}
    groups = report.summary.partition_by("model", "task", as_dict=True)
    room = _ROWS
    # Suites first, since they sum up the tasks that there may be no room for.
    for (model, task), cells in sorted(groups.items(), key=lambda group: group[0] in answers):
        if room <= 0:
            break
        cells = _in_order(cells)
        room -= len(cells)
        labels, shared = short_labels(cells["label"].to_list())
        simulated = " (simulated)" if cells["simulated"].any() else ""
        say(f"\n{model} on {task}{simulated}" + (f": {shared}" if shared else ""), "bold")
        columns = _columns(cells, _in_order(report.win_rates.filter(model=model, task=task)))
        print_table(["label", *columns], zip(labels, *columns.values(), strict=True))
        for line in answer_lines(answers[model, task]) if (model, task) in answers else []:
            say(f"{line.question}: {f'{line.name}. ' if line.name else ''}{line.detail}")
    say()
    if (left := len(report.summary) - (_ROWS - room)) > 0:
        say(f"{left:,} more rows are in the report.")
    for text in report.notes:
        say(text)
    say(f"The report is {out / 'index.html'}")


def _in_order(cells: "pl.DataFrame") -> "pl.DataFrame":
    from acts_analysis.support.labels import by_numbers

    labels = cells["label"].to_list()
    return cells[sorted(range(len(labels)), key=lambda row: by_numbers(labels[row]))[:_ROWS]]


def _columns(cells: "pl.DataFrame", rates: "pl.DataFrame") -> dict[str, list[str]]:
    rows, metric = cells.to_dicts(), cells["metric"].drop_nulls().first()
    columns = {"n": [f"{row['n']:,}" for row in rows]}
    if cells["demos"].sum():
        columns = {"demos": [str(row["demos"]) for row in rows], **columns}
    if metric != "win_rate":
        columns["accuracy [95%]"] = [_interval(row, "accuracy", "ci") for row in rows]
    if metric not in ("accuracy", None):
        columns[f"{str(metric).replace('_', ' ')} [95%]"] = [_interval(row, "score", "score") for row in rows]
    if len(rates) == len(rows):
        columns["length-controlled"] = [_interval(row, "lc_win_rate", "lc") for row in rates.to_dicts()]
    for header, key, form in (
        ("tokens", "mean_tokens", ",.0f"),
        ("by policy", "stopped_by_policy", ".0%"),
        ("cut off", "truncated", ".0%"),
    ):
        if cells[key].is_not_null().any():
            columns[header] = ["" if row[key] is None else format(row[key], form) for row in rows]
    return columns | {key: [f"{row[key]:,}" for row in rows] for key in ("failed", "ungraded") if cells[key].sum()}


def _interval(row: dict[str, Any], value: str, ends: str) -> str:
    if row[value] is None:
        return "-"
    low, high = row[f"{ends}_low"], row[f"{ends}_high"]
    return f"{row[value]:.3f}" + ("" if low is None else f" [{low:.2f}, {high:.2f}]")
