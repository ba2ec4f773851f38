"""`acts recommend`: the policy to deploy, for a token budget or a tolerated loss."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.options import Baseline, Cluster, Cost, Json
from acts_ray.support.errors import InputError

if TYPE_CHECKING:
    from acts_analysis import Results
    from acts_analysis.io.locations import Location

_FRAMING = ("system", "template")  # the settings of a prompt that `generate` takes


def recommend(
    runs: Annotated[list[str], typer.Argument(help="Runs, logs of lm-eval or Inspect, or tables.", metavar="RUN...")],
    max_tokens: Annotated[
        float | None, typer.Option(help="Name the most accurate policy whose mean total tokens are at most this.")
    ] = None,
    max_loss: Annotated[
        float | None,
        typer.Option(help="Name the cheapest that loses at most this against the baseline; 0.02 is 2 points."),
    ] = None,
    baseline: Baseline = None,
    cost: Cost = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Name the policy to deploy with its loss bound, and write RUN/policy.yaml. The default is --max-loss 0.02."""
    import acts_analysis
    from acts_analysis.decide.policy import MAPPINGS
    from acts_ray.cli.output import say
    from acts_ray.support.progress import note

    results = acts_analysis.read_results(runs, cluster=cluster)
    rows = acts_analysis.recommend(
        results, max_tokens=max_tokens, max_loss=max_loss, baseline=baseline, cost=cost
    ).to_dicts()
    rows = [row | {name: row[name] and json.loads(row[name]) for name in MAPPINGS} for row in rows]
    written = []
    try:
        written = _write(results, rows)
    except InputError as error:  # the answer stands, as on a run that may only be read
        note(f"warning: {error}")
    if as_json:
        print(json.dumps({"recommendations": rows}))
        return
    for index, row in enumerate(rows):
        if index:
            say()
        say(f"{row['model']} on {row['task']}{' (simulated)' if row['simulated'] else ''}: {_goal(row)}", "bold")
        _print(row)
    for path in written:
        say(f"The policy is {path}")


def _write(results: "Results", rows: list[dict[str, Any]]) -> list["Location"]:
    """Each run gets the policies that it measured. Another harness's file does not record enough for one."""
    from acts_ray.runs.policy.file import write_policies

    written = []
    for source in results.sources:
        if source.path and (manifest := source.manifest):
            cells = set(manifest.configs["model", "task", "label", "demos"].rows())
            own = [row for row in rows if (row["model"], row["task"]) in {cell[:2] for cell in cells}]
            own = [
                row if (row["model"], row["task"], row["label"], row["demos"]) in cells else row | {"label": None}
                for row in own
            ]
            written += write_policies(source.path, manifest, own)
    return written


def _goal(row: dict[str, Any]) -> str:
    if row["max_tokens"]:
        return f"the best policy within {row['max_tokens']:,g} tokens on average"
    return f"the cheapest policy that loses at most {100 * row['max_loss']:g} points"


def _print(row: dict[str, Any]) -> None:
    from acts_analysis.decide.headline import headline
    from acts_analysis.decide.notes import points, policy_name
    from acts_ray.cli.output import print_lines, print_table, say

    print_lines(headline(row))
    for line in [*(_settings(row) if row["label"] else ()), *_intervals(row)]:
        say(line)
    if row["cheaper"]:
        say()
        listed = (
            [
                policy_name(each),
                f"{each['saving']:.0%}",
                points(each["loss_bound"], up=True),
                f"{100 * each['delta']:+z.1f}",
                f"{each['n']:,}",
            ]
            for each in row["cheaper"]
        )
        print_table(["cheaper policy", "saves", "loses at most", "observed", "instances"], listed)
    for text in row["notes"]:
        say(text)


def _settings(row: dict[str, Any]) -> Iterator[str]:
    yield from (f"  {key}={row[key]!r}" for key in ("method", "budget", "sampling", "grader") if row[key])
    if row["prompt"]:
        yield from (f"  {key}={row['prompt'][key]!r}" for key in _FRAMING if key in row["prompt"])
        prompt = {key: value for key, value in row["prompt"].items() if key not in _FRAMING}
        profile = f", under the profile {row['profile']}" if row["profile"] else ""
        yield f"  Measured with the prompt {prompt!r}{profile}."


def _intervals(row: dict[str, Any]) -> Iterator[str]:
    """A tuned run has none, since they are of a fixed size."""
    from acts_analysis.decide.notes import amount, cell_name, unit
    from acts_analysis.support.labels import counted

    if row["spent_low"] is None:
        return
    candidates = counted(row["candidates"], "candidate")
    yield f"Chosen from {candidates}, it scores {row['naive_value']:.1%} on the instances that chose it."
    ends = (amount(row[key], row["cost"], like=row["spent"]) for key in ("spent", "spent_low", "spent_high"))
    yield "Cost: {} [{}, {}] {}.".format(*ends, unit(row["cost"]))
    if row["delta"] is not None:
        delta, low, high = (100 * row[key] for key in ("delta", "ci_low", "ci_high"))
        yield f"Against {cell_name(row, 'baseline')}: {delta:+z.1f} points [{low:+z.1f}, {high:+z.1f}]."
