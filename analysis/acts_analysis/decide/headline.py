"""A recommendation in words. The terminal, the report, `recommend` and `tune` all say it this way."""

from acts_analysis.decide.notes import COSTS, Line, Row, amount, best_line, cell_name, points, policy_name, unit
from acts_analysis.support.labels import counted

SHOWN = ("certified", "clear", "only one")  # the verdicts that a reader can act on
MEASURES = {"win_rate": "Win rate", "agreement": "Agreement with the baseline"}


def headline(row: Row) -> list[Line]:
    """`row` is one of `recommend`'s."""
    if row["label"] is None:
        return [Line("No recommendation", "", row["reason"])]
    name = policy_name(row)
    lead = {"cannot tell": "Best guess", "not certified": "Keep"}.get(row["verdict"], "Deploy")
    return [Line(lead, name, f"{_claim(row)}{row['reason']}"), *_measured(row)]


def answer_lines(row: Row, ranked: Row | None) -> list[Line]:
    """Give a report's answer. `ranked` is the row of `answers`, whose best stands in where no policy can be named."""
    fallback = [best_line(ranked)] if ranked and row["label"] is None else []
    return [*headline(row), *fallback, *(Line("Note", "", text) for text in row["notes"])]


def _claim(row: Row) -> str:
    if row["saving"] is None or row["loss_bound"] is None:
        return ""
    cost = "price" if row["cost"] == "price" else COSTS[row["cost"]]
    saves = f"It {'saves' if row['saving'] >= 0 else 'adds'} {abs(row['saving']):.0%} of the {cost}"
    if row["metric"] == "agreement":
        loses = f"changes the answer on at most {points(row['loss_bound'], up=True).split()[0]}% of prompts"
    else:
        loses = f"loses at most {points(row['loss_bound'], up=True)}"
    return f"{saves} of {cell_name(row, 'baseline')}, and {loses}, with 95% confidence. "


def _measured(row: Row) -> list[Line]:
    if row["value"] is None:
        return []
    held_out = row["value_low"] is not None
    ends = f" [{100 * row['value_low']:.1f}, {100 * row['value_high']:.1f}]" if held_out else ""
    spent = f"{amount(row['spent'], row['cost'])} {unit(row['cost'])}"
    detail = f"{row['value']:.1%}{ends} on {counted(row['n'], 'instance')}, at {spent}."
    return [Line(MEASURES.get(row["metric"], "Accuracy") + (", held out" if held_out else ""), "", detail)]
