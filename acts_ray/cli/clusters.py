"""`acts submit` and `acts doctor`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from uuid import uuid4

import typer

from acts_ray.cli.gate import read_limits, read_paths
from acts_ray.cli.gate_files import GateFiles
from acts_ray.cli.job_names import check_id, job_name, new_id
from acts_ray.cli.options import (
    Baseline,
    Cost,
    DataDir,
    Exhaustive,
    Job,
    Json,
    JUnit,
    Labels,
    Limit,
    Markdown,
    MaxCostRise,
    MaxFailed,
    MaxLoss,
    Nightly,
    Report,
    Seed,
    Set,
)
from acts_ray.cli.tune import tuning
from acts_ray.support.errors import ExitCode, InputError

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
    markdown: Markdown = None,
    junit: JUnit = None,
    tune: Annotated[bool, typer.Option("--tune", help="Tune the job, as `acts tune` does, with its options.")] = False,
    baseline: Baseline = None,
    cost: Cost = None,
    labels: Labels = None,
    exhaustive: Exhaustive = False,
    seed: Seed = None,
    include: Include = None,
    allow_http: AllowHttp = False,
    submission_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The job's id in Ray; by default its name and the time.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the logs, and exit as the job does.")] = True,
) -> None:
    """Run a job on a cluster, with this code, the job's data files and your own methods packed."""
    from acts_analysis.io.locations import locate

    if tune and nightly:
        raise InputError("give either --tune or --nightly")
    if changes := tuning(max_loss if tune else None, baseline, cost, labels, exhaustive, seed):
        if not tune:
            raise InputError("--baseline, --cost, --no-labels, --exhaustive and --seed are for --tune")
        overrides, max_loss = (
            [*(overrides or []), *(f"{key}={json.dumps(value)}" for key, value in changes.items())],
            None,
        )
    paths = read_paths(nightly=nightly, markdown=markdown, junit=junit)
    # The job writes to a URI itself. A path is on this machine, so its text comes back in the job's log.
    here = {kind: path for kind, path in paths.items() if isinstance(locate(path), Path)}
    if here and not wait:
        raise InputError(f"with --no-wait nothing here could write --{next(iter(here))}; give an s3:// or gs:// URI")
    files, mark = GateFiles(out, here, inputs=[job, out]), f"verdict-{uuid4().hex}:" if here else None
    values = {"--limit": limit, "--max-loss": max_loss, "--max-failed": max_failed, "--max-cost-rise": max_cost_rise}
    texts = {f"--{kind}": path for kind, path in paths.items() if kind not in here} | {"--relay": mark}
    flags = [f"{option}={value}" for option, value in (values | texts).items() if value is not None]
    flags += [switch for switch, is_on in {"--no-report": not report, "--nightly": nightly}.items() if is_on]
    with files.kept():
        read_limits(nightly=nightly, max_loss=max_loss, max_failed=max_failed, max_cost_rise=max_cost_rise)
        command = ["tune" if tune else "run", f"--out={_lasting(out)}", *flags]
        with _packed(job, data_dir, overrides, include) as (folder, arguments):
            name = job_name(job, overrides or [])
            submission_id = new_id(name) if submission_id is None else check_id(submission_id)
            from acts_ray.runtime.submission import Relay, submit  # Ray takes seconds, and bad input needs none

            code = submit(
                address,
                folder,
                command + arguments,
                submission_id=submission_id,
                metadata={"job_name": name, "out": _lasting(out)},
                wait=wait,
                allow_http=allow_http,
                relay=Relay(mark, files.receive) if mark else None,
            )
        if here and not files.is_final:
            files.write(None, [f"the job ended with exit code {code}, and its log holds no verdict"])
            code = code or ExitCode.FAULT
    raise typer.Exit(code)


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
        command = ["doctor", *([f"--out={_lasting(out)}"] if out else [])]
        with _packed(job, data_dir, overrides, include) as (folder, arguments):
            from acts_ray.runtime.submission import submit

            command, metadata = command + arguments, {"job_name": "doctor"}
            code = submit(
                address, folder, command, submission_id=new_id("doctor"), metadata=metadata, allow_http=allow_http
            )
        raise typer.Exit(code)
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
    return str(path)


@contextmanager
def _packed(
    job: str | None, data_dir: Path | None, overrides: Sequence[str] | None, include: Sequence[Path] | None
) -> Iterator[tuple[Path, list[str]]]:
    """Give a working directory, and the arguments that name the job in it."""
    from acts_ray.job.package import pack_code, pack_job
    from acts_ray.job.source import parse_overrides

    with TemporaryDirectory(prefix="acts-") as name:
        folder, changes = Path(name), parse_overrides(overrides or [])
        packed = pack_job(job, folder, data_dir=data_dir, overrides=changes, include=include or ()) if job else []
        pack_code(folder)
        yield folder, packed
