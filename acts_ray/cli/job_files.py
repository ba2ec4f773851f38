"""`acts init` and `acts schema`."""

import json
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from acts_ray.support.errors import InputError, unknown


def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("job.yaml"),
    shipped: Annotated[str | None, typer.Option("--from", metavar="SHIPPED_JOB", help="Start from this job.")] = None,
) -> None:
    """Write a commented job file to edit."""
    from acts_ray.job.source import shipped_jobs

    if shipped is not None and shipped not in shipped_jobs():
        raise InputError(f"--from: {unknown('shipped job', shipped, shipped_jobs())}")
    source = shipped_jobs()[shipped] if shipped else resources.files("acts_ray.cli") / "template.yaml"
    try:
        with path.open("xb") as file:
            file.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}. Edit it, check it with `acts plan {path}`, then `acts run {path}`.")


def schema() -> None:
    """Print the job file's JSON Schema, for an editor."""
    from acts_ray.job.json_schema import job_schema

    print(json.dumps(job_schema(), indent=1))
