"""`acts time`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from acts_ray.cli.options import Baseline, DataDir, Job, Json, Limit, Set

if TYPE_CHECKING:
    from acts_ray.runs.time_saved import TimeSaved


def time(
    job: Job,
    out: Annotated[str | None, typer.Option(metavar="RUN", help="The job's run; by default runs/NAME.")] = None,
    max_loss: Annotated[float | None, typer.Option(help="As in `acts recommend`.")] = None,
    baseline: Baseline = None,
    data_dir: DataDir = None,
    limit: Limit = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Time the recommended policy and the baseline on this machine, each alone at a full batch."""
    from acts_ray.job.source import parse_overrides
    from acts_ray.results.folder import RunFolder
    from acts_ray.runs.plan import make_plan
    from acts_ray.runs.time_saved import time_saved

    plan = make_plan(job, data_dir=data_dir, limit=limit, overrides=parse_overrides(overrides or []))
    found = time_saved(plan, RunFolder(out or Path("runs", plan.name)), max_loss=max_loss, baseline=baseline)
    if as_json:
        print(json.dumps({"timings": list(map(asdict, found))}))
        return
    for each in found:
        _print(each)


def _print(found: "TimeSaved") -> None:
    from acts_ray.cli.output import print_table, say

    def change(saving: float, what: str) -> str:
        return f"saves {saving:.0%} of the {what}" if saving >= 0 else f"takes {-saving:.0%} more {what}"

    time = "GPU time" if found.gpus else "time"
    say(f"{found.model} on {found.task}{' (simulated)' if found.simulated else ''}, at batch {found.batch:,}", "bold")
    say(f"{found.policy.label} {change(found.time_saving, time)}, and {change(found.token_saving, 'tokens')}.")
    rows = (
        [
            side.label,
            f"{side.tokens:,.0f}",
            f"{side.tokens_per_second:,.0f}",
            f"{1000 * side.seconds * (found.gpus or 1):,.0f}",
        ]
        for side in (found.baseline, found.policy)
    )
    print_table(["policy", "tokens", "tokens a second", f"{'GPU ' * bool(found.gpus)}seconds for 1,000"], rows)
    if found.repeats_prompts:
        say("The task has too few prompts for this batch. Some came again, and cost less than new ones would.")
    say()
