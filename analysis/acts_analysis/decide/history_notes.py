"""A history in sentences, for the terminal and the page."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from acts_analysis.decide.history import WITHOUT_FIGURES, History, Row
from acts_analysis.support.labels import counted, some


def standing(night: Row) -> str:
    """Give what a night is besides its state."""
    marks = {"accepted": "accepted", "is_reference": "the reference", "was_reference": "was the reference"}
    return ", ".join(text for key, text in marks.items() if night[key])


def headlines(history: History) -> Iterator[str]:
    """Say how the last night ended, which is the reference, and how far each of the last models has come."""
    last = history.nights[-1]
    accepted = ", and accepted" if last["accepted"] else ""
    yield f"The last night, {last['night']}: {last['state']}{accepted}."
    if history.reference:
        yield f"The reference is {history.reference}."
    elif history.reference_is_gone:
        yield "The reference is gone, so no night passes until `acts accept` names another."
    else:
        yield "No night has passed, so there is no reference."
    lines = _lines(history)
    latest = max((points[-1]["place"] for points in lines.values()), default=0)
    for line, points in lines.items():
        alike = [point for point in points if point["basis"] == points[-1]["basis"]]
        if len(alike) > 1 and (end := alike[-1])["place"] == latest:
            start = alike[0]
            tokens = f", and {start['tokens']:,.0f} to {end['tokens']:,.0f} tokens" if start["tokens"] else ""
            yield (
                f"{line}: {start['accuracy']:.1%} on {start['night']} to {end['accuracy']:.1%} on {end['night']} "
                f"({100 * (end['accuracy'] - start['accuracy']):+.1f} points){tokens}."
            )


def caveats(history: History) -> Iterator[str]:
    """Say what a reader must know before taking the means for a trend."""
    for state in (*WITHOUT_FIGURES, "unjudged"):
        if names := [night["night"] for night in reversed(history.nights) if night["state"] == state]:
            effect = "not tested, and no part of the trend" if state == "unjudged" else "shown with no figures"
            yield f"{counted(len(names), f'{state} night')}, {effect}: {some(names)}."
    lines = _lines(history)
    changed = defaultdict(list)
    for line, points in lines.items():
        if nights := [after["night"] for before, after in pairwise(points) if before["basis"] != after["basis"]]:
            changed[some(nights)].append(line)
    for when, names in changed.items():
        yield (
            f"The tasks, instances, configurations or grading of {some(names)} changed on {when}. "
            "Only means of the same basis can be compared."
        )
    models = (model for night in history.nights for model in night["models"])
    if simulated := list(dict.fromkeys(model["line"] for model in models if model["simulated"])):
        yield f"Simulated, not from a real model: the results of {some(simulated)}."
    if judged := [line for line, points in lines.items() if any(point["metric"] != "accuracy" for point in points)]:
        yield f"On a judged task the win rate stands for the accuracy, also in the mean of {some(judged)}."


def _lines(history: History) -> dict[str, list[Row]]:
    """Give each line's means in the nights that the gate has judged."""
    lines = defaultdict(list)
    for place, night in enumerate(history.nights):
        for model in night["models"]:
            if model["accuracy"] is not None and night["state"] != "unjudged":
                lines[model["line"]].append(model | {"night": night["night"], "place": place})
    return lines
