"""`acts compare`: paired tests between two runs, for a nightly check."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from acts_analysis import Changes


def compare(
    old: Annotated[str, typer.Argument(help="A run, or a Parquet or CSV file of samples.", metavar="OLD")],
    new: Annotated[str, typer.Argument(help="The run or file to test against it.", metavar="NEW")],
    margin: Annotated[float, typer.Option(help="The loss that still counts as no worse; 0.02 is 2 points.")] = 0.02,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Test each configuration of NEW against the same one in OLD. Exits 1 on a significant drop."""
    from acts_analysis import compare_runs

    changes = compare_runs(old, new, margin=margin)
    if as_json:
        tables = {"comparisons": changes.comparisons.to_dicts(), "unpaired": changes.unpaired.to_dicts()}
        print(json.dumps({"drops": len(changes.drops), **tables, "notes": changes.notes}))
    else:
        _print(changes)
    if len(changes.drops):
        raise typer.Exit(1)


def _print(changes: "Changes") -> None:
    from acts_ray.cli.printing import print_table, say

    headers = ["label", "verdict", "n", "old", "new", "change [95%]", "p (Holm)"]
    for (model, task), rows in changes.comparisons.group_by("model", "task", maintain_order=True):
        say(f"\n{model} on {task}" + (": win rate" if rows["metric"][0] == "win_rate" else ""), "bold")
        print_table(headers, map(_row, rows.to_dicts()), text_columns=2)
    say()
    for cell in changes.unpaired.head(20).to_dicts():
        say(f"Not compared: {_name(cell)} of {cell['model']} on {cell['task']}, since {cell['reason']}.")
    if len(changes.unpaired) > 20:
        say(f"Nor were {len(changes.unpaired) - 20:,} more; --json lists them.")
    for note in changes.notes:
        say(note)
    tested = f"{len(changes.comparisons):,} comparison{'s' * (len(changes.comparisons) > 1)}"
    if len(changes.drops):
        say(f"A significant drop in {len(changes.drops):,} of {tested}, at 5% after Holm's correction.", "bold")
    else:
        say(f"No significant drop in {tested}, at 5% after Holm's correction.", "bold")


def _name(cell: dict[str, Any]) -> str:
    return cell["label"] + (f" with {cell['demos']} demos" if cell["demos"] else "")


def _row(row: dict[str, Any]) -> list[str]:
    change = f"{row['delta']:+.3f} [{row['ci_low']:+.3f}, {row['ci_high']:+.3f}]"
    values = [f"{row[name]:.3f}" for name in ("baseline_value", "value")]
    return [_name(row), row["verdict"], f"{row['n']:,}", *values, change, f"{row['p_holm']:.2g}"]
