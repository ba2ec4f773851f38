"""`acts status`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from acts_ray.cli.options import Json, Run
from acts_ray.cli.output import say

if TYPE_CHECKING:
    from acts_ray.results.status import Status


def status(run: Run, as_json: Json = False) -> None:
    """Count a run's committed samples and tokens."""
    from acts_ray.results.status import read_status

    if as_json:
        print(json.dumps(asdict(read_status(run))))
    else:
        print_status(read_status(run))


def print_status(status: "Status") -> None:
    failed = f", {status.samples_failed:,} failed" if status.samples_failed else ""
    simulated = " (simulated)" if status.simulated else ""
    say(f"{status.run}{simulated}: {status.samples_done:,} of {status.samples_planned:,} samples done{failed}")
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
    for error, count in status.errors.items():
        say(f"  {count:,} × {error}")
    if status.samples_failed or status.head_trials_failed:
        say("Run the job again to retry what failed.")
