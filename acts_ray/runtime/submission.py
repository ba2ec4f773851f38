"""Runs an `acts` command on a cluster, through Ray's job server."""

import asyncio
import logging
import os
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import ClientError
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from acts_ray.support.errors import ActsError, ExitCode, InputError, describe
from acts_ray.support.hosts import is_this_machine
from acts_ray.support.progress import note, printable

_FAULTS = (OSError, RuntimeError, ClientError)


class Relay(NamedTuple):
    """A job's log is its only way back to whoever submitted it. A line with this mark is received, and not shown."""

    mark: str
    receive: Callable[[str], None]


def submit(
    address: str,
    folder: Path,
    arguments: Sequence[str],
    *,
    submission_id: str,
    metadata: Mapping[str, str],
    wait: bool = True,
    allow_http: bool = False,
    relay: Relay | None = None,
) -> int:
    """`folder` becomes the working directory. Returns the command's exit code."""
    client = _client(address, allow_http)
    command = shlex.join(["python", "-m", "acts_ray", *arguments])
    try:
        job = client.submit_job(
            entrypoint=command,
            runtime_env={"working_dir": str(folder)},
            submission_id=submission_id,
            metadata=dict(metadata),
        )
    except _FAULTS as error:
        if f"{submission_id} already exists" in str(error):
            raise InputError(f"{address} already has a job {submission_id}; give --submission-id another") from None
        raise ActsError(f"{address} did not take the job: {describe(error):.400}") from None
    handle = f"--address {shlex.quote(address)} {job}"
    advice = f"`ray job logs --follow {handle}` follows it, and `ray job stop {handle}` ends it"
    note(f"submitted {job}")
    if not wait:
        note(advice)
        return 0
    try:
        asyncio.run(_follow(client, job, relay))
        while not (info := client.get_job_info(job)).status.is_terminal():
            time.sleep(1)
        # The stream may end before the last lines are written.
        if relay and (lines := re.findall(f"{re.escape(relay.mark)}([A-Za-z0-9+/=]+)", client.get_job_logs(job))):
            relay.receive(lines[-1])
    except KeyboardInterrupt:
        note(f"the job goes on: {advice}")
        raise
    except _FAULTS as error:
        raise ActsError(f"lost sight of the job ({describe(error):.200}); if it goes on, {advice}") from None
    if info.status == JobStatus.SUCCEEDED:
        return 0
    if info.status == JobStatus.FAILED and info.driver_exit_code in list(ExitCode):  # it has said why
        return info.driver_exit_code
    why = "was stopped" if info.status == JobStatus.STOPPED else f"failed: {(info.message or '').splitlines()[0]}"
    raise ActsError(f"the job {why}")


def _client(address: str, allow_http: bool) -> JobSubmissionClient:
    parts = urlsplit(address)
    # Libraries disagree on where a host with a backslash ends.
    if parts.scheme not in ("http", "https") or not parts.hostname or any(mark in address for mark in "@?#\\"):
        raise InputError("--address is the job server's URL, such as http://127.0.0.1:8265, with no credentials")
    if is_this_machine(parts.hostname):
        # A proxy would take the token off this machine. Ray's client has no setting for that, and reads the variable.
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = direct if direct == "*" else ",".join(filter(None, [direct, parts.hostname]))
    elif parts.scheme == "http" and is_token_auth_enabled() and not allow_http:
        raise InputError(
            f"Ray's token would travel to {parts.hostname} unencrypted; use https, forward the port as "
            "`ray dashboard` does, or pass --allow-http if you trust the network"
        )
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the address that it is given
        os.environ.pop(name, None)
    logging.getLogger("ray").setLevel(logging.WARNING)
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
    try:
        return JobSubmissionClient(address)
    except AuthenticationError:
        raise InputError(
            f"{address} did not accept this machine's token, or there is none; "
            "put the cluster's in RAY_AUTH_TOKEN or ~/.ray/auth_token"
        ) from None
    except _FAULTS as error:
        raise InputError(f"cannot reach Ray's job server at {address}: {describe(error):.300}") from None


async def _follow(client: JobSubmissionClient, job: str, relay: Relay | None) -> None:
    async for text in client.tail_job_logs(job):
        shown = re.sub(f"{re.escape(relay.mark)}[A-Za-z0-9+/=]+\n", "", text) if relay else text
        print(printable(shown), end="", flush=True)
