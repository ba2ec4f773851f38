"""`acts submit` and `acts doctor`."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from acts_ray.cli.gate import read_limits
from acts_ray.cli.options import DataDir, Job, Json, Limit, MaxCostRise, MaxFailed, MaxLoss, Nightly, Report, Set
from acts_ray.support.errors import InputError

_ADDRESS = typer.Option(metavar="URL", help="Ray's job server, such as http://127.0.0.1:8265.")
Include = Annotated[list[Path] | None, typer.Option(help="Also pack this file or folder, which your own code reads.")]
AllowHttp = Annotated[bool, typer.Option("--allow-http", help="Let Ray's token go to another machine unencrypted.")]


def submit(
    job: Job,
    address: Annotated[str, _ADDRESS],
    out: Annotated[str, typer.Option(metavar="RUN", help="An s3:// or gs:// URI, or an absolute path on the head.")],
    data_dir: DataDir = None,
    limit: Limit = None,
    overrides: Set = None,
    report: Report = True,
    nightly: Nightly = False,
    max_loss: MaxLoss = None,
    max_failed: MaxFailed = None,
    max_cost_rise: MaxCostRise = None,
    include: Include = None,
    allow_http: AllowHttp = False,
    wait: Annotated[bool, typer.Option(help="Follow the logs, and exit as the job does.")] = True,
) -> None:
    """Run a job on a cluster, with this code, the job's data files and your own methods packed."""
    read_limits(nightly=nightly, max_loss=max_loss, max_failed=max_failed, max_cost_rise=max_cost_rise)
    numbers = {"--limit": limit, "--max-loss": max_loss, "--max-failed": max_failed, "--max-cost-rise": max_cost_rise}
    flags = [f"{option}={number}" for option, number in numbers.items() if number is not None]
    flags += [switch for switch, is_on in {"--no-report": not report, "--nightly": nightly}.items() if is_on]
    _on_cluster(address, ["run", _lasting(out), *flags], job, data_dir, overrides, include, allow_http, wait=wait)


def doctor(
    job: Annotated[
        str | None, typer.Argument(help="A job to check, or a model's id or folder.", metavar="[JOB|MODEL]")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="RUN", help="Check that a run can be written there.")] = None,
    address: Annotated[str | None, _ADDRESS] = None,
    data_dir: DataDir = None,
    overrides: Set = None,
    include: Include = None,
    allow_http: AllowHttp = False,
    as_json: Json = False,
) -> None:
    """Check a machine, a cluster or a job; or show how a model will be prompted. Exits 1 on an error."""
    from acts_ray.cli.output import print_table
    from acts_ray.job.source import parse_overrides
    from acts_ray.runs.doctor import examine, examine_model, is_job

    model = job if job and not is_job(job) else None
    if model and (address or out):
        raise InputError(f"{model} is not a job file, and a model is checked here, without --address or --out")
    if address:
        if as_json:
            raise InputError("give either --address or --json, since the cluster's log holds other lines too")
        command = ["doctor", *([_lasting(out)] if out else [])]
        _on_cluster(address, command, job, data_dir, overrides, include, allow_http)
    changes = parse_overrides(overrides or [])
    findings = list(examine_model(model, changes) if model else examine(job, out, data_dir, changes))
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings]))
    elif model:
        print_table(["", model, ""], [(state, *rest) for state, _, *rest in findings], text_columns=3)
    else:
        print_table(["", "where", "what", ""], findings, text_columns=4)
    raise typer.Exit(int(any(finding.state == "error" for finding in findings)))


def _lasting(out: str) -> str:
    from acts_ray.results.folder import RunFolder

    if isinstance(path := RunFolder(out).path, Path) and not path.is_absolute():
        raise InputError(
            f"--out {out} would be in the job's working directory, which Ray deletes when the job ends; "
            "give an s3:// or gs:// URI, or an absolute path on the head node"
        )
    return f"--out={path}"


def _on_cluster(
    address: str,
    command: Sequence[str],
    job: str | None,
    data_dir: Path | None,
    overrides: Sequence[str] | None,
    include: Sequence[Path] | None,
    allow_http: bool,
    *,
    wait: bool = True,
) -> None:
    from acts_ray.job.package import pack_code, pack_job
    from acts_ray.job.source import parse_overrides

    with TemporaryDirectory(prefix="acts-") as name:
        folder, changes = Path(name), parse_overrides(overrides or [])
        packed = pack_job(job, folder, data_dir=data_dir, overrides=changes, include=include or ()) if job else []
        pack_code(folder)
        from acts_ray.runtime.submission import submit  # Ray takes seconds to import, and bad input needs none

        raise typer.Exit(submit(address, folder, [*command, *packed], wait=wait, allow_http=allow_http))
