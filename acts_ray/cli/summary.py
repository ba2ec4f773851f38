"""A report's tables and answers, for the terminal."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from acts_analysis import Report
    from acts_analysis.io.locations import Location

_ROWS, _ANSWERS = 200, 24


def print_report(report: "Report", out: "Location") -> None:
    from acts_analysis.decide.headline import answer_lines
    from acts_analysis.support.labels import short_labels
    from acts_ray.cli.findings import print_findings
    from acts_ray.cli.output import print_lines, print_table, say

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
    if (left := len(report.summary) - (_ROWS - room)) > 0:
        say(f"\n{left:,} more rows are in the report.")
    _print_agreement(report.agreement)
    print_findings(report)
    say()
    for text in report.notes:
        say(text)
    for row in report.recommendations.head(_ANSWERS).to_dicts():
        say(f"\nThe answer for {row['model']} on {row['task']}", "bold")
        print_lines(answer_lines(row, answers.get((row["model"], row["task"]))))
    if (left := len(report.recommendations) - _ANSWERS) > 0:
        say(f"{left:,} more answers are in the report.")
    say(f"The report is {out / 'index.html'}")


def _print_agreement(table: "pl.DataFrame") -> None:
    from acts_analysis.support.labels import short_labels
    from acts_ray.cli.output import print_table, say

    for (model, task), cells in table.head(_ROWS).partition_by("model", "task", as_dict=True).items():
        cells = _in_order(cells)
        rows = cells.with_columns(share=1 - cells["saving"]).to_dicts()
        labels, shared = short_labels(cells["label"].to_list())
        say(f"\n{model} on {task}, with no gold answers" + (f": {shared}" if shared else ""), "bold")
        columns = {"demos": [str(row["demos"]) for row in rows]} if cells["demos"].sum() else {}
        columns |= {"n": [f"{row['n']:,}" for row in rows]}
        columns |= {"agreement [95%]": [_interval(row, "agreement", "ci") for row in rows]}
        for header, key, form in (
            ("answers", "answered", ".0%"),
            ("tokens", "mean_tokens", ",.0f"),
            ("of the baseline's", "share", ",.0%"),
        ):
            columns[header] = ["" if row[key] is None else format(row[key], form) for row in rows]
        print_table(["label", *columns], zip(labels, *columns.values(), strict=True))
        if baseline := cells["baseline"].drop_nulls().first():
            say(f"Agreement is with {baseline!s}.")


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
