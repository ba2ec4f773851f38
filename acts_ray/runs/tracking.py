"""Logs a run's summary to MLflow, if its job asks for that. Whatever the server does, the run is not affected."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from acts_ray.job.plan import Plan
from acts_ray.job.schema import MlflowEntry
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import Status
from acts_ray.runs.tracking_summary import summarize_run
from acts_ray.support.errors import ActsError, InputError, describe
from acts_ray.support.hashing import digest
from acts_ray.support.progress import note

ID_FILE = ".tracking-id"  # tells a run from an earlier one that was deleted from the same place
_SERVER = "MLFLOW_TRACKING_URI"
_SECRETS = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}  # its own take many minutes
_FIXED = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}


def check(plan: Plan) -> None:
    """Refuse a job whose summary could never be logged. The server is not asked, since it may be back by the end."""
    if plan.job.mlflow is None:
        return
    with plan.source.errors():
        if find_spec("mlflow") is None:
            raise InputError("MLflow is not installed; install acts-ray with its [mlflow] extra", "mlflow")
        if not os.environ.get(_SERVER):
            raise InputError(f"set {_SERVER} to the server's address, where the job runs", "mlflow")
        if _public_address() is None:
            raise InputError(f"{_SERVER} should be like https://HOST:PORT, with no query", "mlflow")


def log_run(plan: Plan, folder: RunFolder, status: Status) -> None:
    """Make or update the run's entries in MLflow. A failure is a warning, and never an error."""
    if (settings := plan.job.mlflow) is None:
        return
    try:
        path = _send(settings, summarize_run(plan, folder, status, key=_key(folder)))
    except Exception as error:  # any other end would take the place of the gate's verdict
        cause = _without_secrets(str(error) if isinstance(error, ActsError) else describe(error))
        note(f"warning: not logged to MLflow: {cause:.400}. The run is stored; to log it, run the job again")
    else:
        note(f"logged to MLflow: {_public_address()}/{path}")


def _key(folder: RunFolder) -> str:
    """A copy of a run gets a key of its own, so that it cannot overwrite the original's numbers."""
    folder = RunFolder(folder.path)  # the run's own has given up its lease, and writes no more
    if not (own := folder.read(ID_FILE)):
        folder.write(ID_FILE, own := uuid4().hex.encode())
    return digest(own.decode(), str(folder.path.resolve()))


def _send(settings: MlflowEntry, summary: object) -> str:
    """The client has a process of its own, so that it can be ended in time, and its settings touch no other code."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("tracking_client.py")],
            input=json.dumps({"experiment": settings.experiment, "run": summary}),
            env=_DEFAULTS | dict(os.environ) | _FIXED,
            capture_output=True,
            text=True,
            timeout=settings.timeout,
        )
    except subprocess.TimeoutExpired:
        raise ActsError(f"{_public_address()} took over {settings.timeout:g} s, which is `mlflow.timeout`") from None
    answer = (done.stdout.strip() or done.stderr.strip() or f"its client ended with {done.returncode}").splitlines()[-1]
    if done.returncode:
        raise ActsError(answer)
    return answer


def _public_address() -> str | None:
    """Give the server's address without a user or a password, or None if it is no address."""
    try:
        url = urlsplit(os.environ.get(_SERVER, ""))
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        return None
    if not is_valid or url.query or url.fragment or "@" in url.path:
        return None
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")


def _without_secrets(text: str) -> str:
    text = re.sub(r"://\S*@", "://", text)
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        text = text.replace(secret, "***").replace(repr(secret)[1:-1], "***")
    return text
