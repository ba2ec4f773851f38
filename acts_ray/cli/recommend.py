"""`acts recommend`: the policy to deploy, for a token budget or a tolerated loss."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from acts_ray.cli.options import Cluster, Cost, Json

_FRAMING = ("system", "template")  # the settings of a prompt that `generate` takes


def recommend(
    runs: Annotated[list[str], typer.Argument(help="Runs, or Parquet or CSV files of samples.", metavar="RUN...")],
    max_tokens: Annotated[
        float | None, typer.Option(help="Name the most accurate policy whose mean total tokens are at most this.")
    ] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(help="Name the cheapest that loses at most this against the baseline; 0.02 is 2 points."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The baseline's label, or its first words.")
    ] = None,
    cost: Cost = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Name the policy to deploy, and measure it on held-out instances. The default is --max-loss 0.02."""
    import acts_analysis
    from acts_analysis.decide.policy import MAPPINGS
    from acts_ray.cli.output import say

    results = acts_analysis.read_results(runs, cluster=cluster)
    rows = acts_analysis.recommend(
        results, max_tokens=max_tokens, max_loss=max_loss, baseline=baseline, cost=cost
    ).to_dicts()
    rows = [row | {name: row[name] and json.loads(row[name]) for name in MAPPINGS} for row in rows]
    if as_json:
        print(json.dumps({"recommendations": rows}))
        return
    for index, row in enumerate(rows):
        if index:
            say()
        say(f"{row['model']} on {row['task']}{' (simulated)' if row['simulated'] else ''}: {_goal(row)}", "bold")
        for line in _lines(row):
            say(line)


def _goal(row: dict[str, Any]) -> str:
    if row["max_tokens"]:
        return f"the best policy within {row['max_tokens']:,g} tokens on average"
    return f"the cheapest policy that loses at most {100 * row['max_loss']:g} points"


def _lines(row: dict[str, Any]) -> Iterator[str]:
    from acts_analysis.decide.notes import amount, cell_name, unit
    from acts_analysis.support.labels import counted

    if row["label"] is None:
        yield f"No recommendation. {row['reason']}"
        yield from row["notes"]
        return
    name = cell_name(row | {"label_demos": row["demos"]}, "label")
    yield f"{'Best guess' if row['verdict'] == 'cannot tell' else 'Deploy'}: {name}"
    yield from (f"  {key}={row[key]!r}" for key in ("method", "budget", "sampling", "grader") if row[key])
    if row["prompt"]:
        yield from (f"  {key}={row['prompt'][key]!r}" for key in _FRAMING if key in row["prompt"])
        prompt = {key: value for key, value in row["prompt"].items() if key not in _FRAMING}
        profile = f", under the profile {row['profile']}" if row["profile"] else ""
        yield f"  Measured with the prompt {prompt!r}{profile}."
    measure = {"win_rate": "Win rate", "agreement": "Agreement with the baseline"}.get(row["metric"], "Accuracy")
    yield (
        f"{measure}, held out: {row['value']:.1%} [{100 * row['value_low']:.1f}, {100 * row['value_high']:.1f}] on "
        f"{counted(row['n'], 'instance')}. Chosen from {counted(row['candidates'], 'candidate')}, it scores "
        f"{row['naive_value']:.1%} on the instances that chose it."
    )
    ends = (amount(row[key], row["cost"], like=row["spent"]) for key in ("spent", "spent_low", "spent_high"))
    yield "Cost: {} [{}, {}] {}.".format(*ends, unit(row["cost"]))
    if row["delta"] is not None:
        points = (100 * row[key] for key in ("delta", "ci_low", "ci_high"))
        change = "{:+z.1f} points [{:+z.1f}, {:+z.1f}]".format(*points)
        saving = row["saving"]
        cost = "" if saving is None else f", for {abs(saving):.0%} {'less' if saving >= 0 else 'more'}"
        yield f"Against {cell_name(row, 'baseline')}: {change}{cost}."
    yield row["reason"]
    yield from row["notes"]
