"""`acts status`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from acts_analysis.support.labels import money
from acts_ray.cli.options import Json, Run
from acts_ray.cli.output import hours, print_table, say
from acts_ray.support.progress import clock, describe_stage

if TYPE_CHECKING:
    from acts_ray.results.status import Status


def status(run: Run, as_json: Json = False) -> None:
    """Say whether a run is going on, how far it has come, and what it has cost."""
    from acts_ray.results.status import read_status

    if as_json:
        print(json.dumps(asdict(read_status(run))))
    else:
        print_status(read_status(run))


def print_status(status: "Status") -> None:
    failed = f", {status.samples_failed:,} failed" if status.samples_failed else ""
    simulated = " (simulated)" if status.simulated else ""
    done = f"{status.samples_done:,} of {status.samples_planned:,} samples done{failed}"
    say(f"{status.run}{simulated}: {done}; {status.state}")
    if status.stage:
        say(f"Now: {describe_stage(status.stage)}")
    if status.head_trials_planned:
        failed = f", {status.head_trials_failed:,} failed" if status.head_trials_failed else ""
        say(f"{status.head_trials_done:,} of {status.head_trials_planned:,} head trials done{failed}")
    if status.decoded_tokens:
        gain = f"without sharing, {status.sampled_tokens / status.decoded_tokens:.1f} times as many would be decoded"
        remark = "that may include branches of the job's earlier settings" if status.edited else gain
        say(f"{status.method_tokens:,} method tokens from {status.decoded_tokens:,} decoded; {remark}")
    if status.prefix_cache_share is not None:
        say(
            f"The prefix cache served {status.prefix_cache_share:.1%} of the prompt tokens that shared prefixes allow, "
            f"and {status.cached_tokens / status.submitted_tokens:.0%} of all context"
        )
    _print_usage(status)
    for error, count in status.errors.items():
        say(f"  {count:,} × {error}")
    if status.state == "stopped":
        say(f"{'Tune' if status.tuned else 'Run'} the job again to go on.")
    elif status.state == "finished" and (status.samples_failed or status.head_trials_failed) and not status.tuned:
        say("Run the job again to retry what failed.")


def _print_usage(status: "Status") -> None:
    if status.hours is None:
        say("Its time and GPU hours were not measured.")
        return
    spent = [f"{clock(3600 * status.hours)} on the clock"]
    if status.gpu_hours:
        spent.append(f"{hours(status.gpu_hours)} GPU hours, of which {hours(status.loading_gpu_hours or 0)} to load")
    if status.spend is not None:
        spent.append(f"{money(status.spend)} spent on servers")
    if status.wasted_tokens:
        spent.append(f"{status.wasted_tokens:,} tokens wasted")
    say("; ".join(spent) + ("; earlier work was not measured" if status.usage_is_partial else ""))
    if len(status.models) > 1:
        kind = "gpu" if status.gpu_hours else "replica"
        rows = (
            [
                model.name,
                *(hours(getattr(model, f"{part}{kind}_hours")) for part in ("", "loading_")),
                *(f"{count:,}" for count in (model.loads, model.decoded_tokens, model.wasted_tokens)),
            ]
            for model in status.models
        )
        header = "GPU hours" if status.gpu_hours else "replica hours"
        print_table(["model", header, "to load", "loads", "decoded", "wasted"], rows)
