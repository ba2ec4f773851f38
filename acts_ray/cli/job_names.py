"""What a submitted job is called in Ray's dashboard."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

from acts_ray.support.errors import InputError

# Ray puts an id into URLs and into the name of a log file.
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")


def job_name(job: str, overrides: Sequence[str]) -> str:
    from acts_ray.job.source import parse_overrides, read

    source = read(job)
    return str(parse_overrides(overrides).get("name", source.data.get("name")) or source.default_name)


def new_id(name: str) -> str:
    """Ray refuses an id that it has seen, so the name is followed by the time and a random part."""
    start = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("_.-")[:80] or "job"
    return f"{start}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid4().hex[:4]}"


def check_id(given: str) -> str:
    if not _ID.fullmatch(given):
        raise InputError(
            f"--submission-id starts with a letter or digit, and has up to 128 of those, _, . and -; got {given!r:.200}"
        )
    return given
