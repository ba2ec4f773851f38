"""`acts tune` and `acts export`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_ray.cli.options import Baseline, Cost, DataDir, Exhaustive, Json, Labels, Limit, Local, Report, Seed, Set
from acts_ray.support.errors import ExitCode, InputError

if TYPE_CHECKING:
    from acts_ray.results.folder import RunFolder

JOB_FILE = "job.yaml"


def tune(
    job: Annotated[str | None, typer.Argument(help="A job file, or a shipped job's name.", metavar="[JOB]")] = None,
    out: Annotated[str | None, typer.Option(metavar="RUN", help="A folder or a URI; by default runs/NAME.")] = None,
    max_loss: Annotated[
        float | None, typer.Option(help="The tolerated loss; by default 0.02, which is 2 points.")
    ] = None,
    baseline: Baseline = None,
    cost: Cost = None,
    labels: Labels = None,
    exhaustive: Exhaustive = False,
    seed: Seed = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="In place of JOB: the model.")] = None,
    url: Annotated[str | None, typer.Option(help="The server that has that model.")] = None,
    api_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="The variable that holds its key.")] = None,
    prompts: Annotated[Path | None, typer.Option(metavar="FILE", help="Your prompts, with answers or without.")] = None,
    grader: Annotated[str | None, typer.Option(metavar="NAME", help="What finds and compares their answers.")] = None,
    data_dir: DataDir = None,
    limit: Limit = None,
    overrides: Set = None,
    report: Report = True,
    local: Local = False,
    as_json: Json = False,
) -> None:
    """Find the cheapest policy that is certified to lose at most --max-loss, and spend only what that takes."""
    from acts_analysis import write_report
    from acts_analysis.io.layout import REPORT
    from acts_ray.cli.output import say
    from acts_ray.cli.recommend import recommend
    from acts_ray.cli.status import print_status
    from acts_ray.job.source import parse_overrides
    from acts_ray.results.folder import RunFolder
    from acts_ray.runs.plan import make_plan
    from acts_ray.runs.tune.grid import job_for
    from acts_ray.runs.tune.run import tune_plan
    from acts_ray.support.progress import note

    if job is not None and any((model, url, api_key_env, prompts, grader)):
        raise InputError("give either a job, or --model, --prompts and --grader")
    source: str | dict[str, Any] | None = job
    if source is None:
        if not (model and prompts and grader):
            raise InputError("give a job, or else --model, --prompts and --grader")
        source = job_for(model, url=url, api_key_env=api_key_env, prompts=prompts, grader=grader)
    changes = parse_overrides(overrides or []) | tuning(max_loss, baseline, cost, labels, exhaustive, seed)
    plan = make_plan(source, data_dir=data_dir, limit=limit, overrides=changes)
    folder = RunFolder(out or Path("runs", plan.name))
    if job is None and not _has_job(folder, plan.source.data):
        _keep_job(folder, plan.source.data)
    status = tune_plan(plan, folder, local=local)
    if job is None:  # only now, since the tune may refuse its new options
        _keep_job(folder, plan.source.data)
        note(f"the job is {folder.path / JOB_FILE}")
    if report:
        write_report([folder.path], folder.path / REPORT)
    recommend([status.run], as_json=as_json)
    if not as_json:
        say(f"The report is {folder.path / REPORT / 'index.html'}" if report else "")
        print_status(status)
    raise typer.Exit(ExitCode.DONE if status.is_complete else ExitCode.INCOMPLETE)


def tuning(
    max_loss: float | None,
    baseline: str | None,
    cost: str | None,
    labels: bool | None,
    exhaustive: bool,
    seed: int | None,
) -> dict[str, Any]:
    """Give the changes to the job's `tune` section that these options stand for."""
    given = {"max_loss": max_loss, "baseline": baseline, "cost": cost, "labels": labels, "seed": seed}
    given["exhaustive"] = exhaustive or None
    return {f"tune.{key}": value for key, value in given.items() if value is not None}


def _has_job(folder: "RunFolder", job: dict[str, Any]) -> bool:
    """The options may change between calls. A file that differs in more has been edited, or is another's."""
    from acts_ray.job.source import parse_yaml

    path = folder.path / JOB_FILE
    if (before := folder.read(JOB_FILE)) is None:
        return False
    stored = parse_yaml(before, str(path))[0]
    if not isinstance(stored, dict) or stored | {"tune": None} != job | {"tune": None}:
        raise InputError(f"{path} holds another job; run `acts tune` on that file, or give --out another folder")
    return True


def _keep_job(folder: "RunFolder", job: dict[str, Any]) -> None:
    from acts_analysis.io.locations import put
    from acts_ray.runs.policy.file import as_yaml

    folder.path.mkdir(parents=True, exist_ok=True)
    put(folder.path / JOB_FILE, as_yaml(job))


def export(
    policy: Annotated[
        Path, typer.Argument(help="A policy.yaml, from `acts tune` or `acts recommend`.", metavar="POLICY")
    ],
    to: Annotated[str, typer.Option(metavar="SERVER", help="vllm, sglang or llama.cpp.")],
    as_json: Json = False,
) -> None:
    """Print a server's own settings for a policy that is only a cap, a closing sentence or an effort."""
    from acts_ray.runs.policy.export import QUESTION, export
    from acts_ray.runs.policy.file import read_policy

    try:
        flags, request = export(read_policy(policy), to)
    except InputError as error:
        raise InputError(str(error) if str(policy) in str(error) else f"{policy}: {error}") from None
    if as_json:
        print(json.dumps({"flags": flags, "request": request}))
        return
    print(f"Start the server with:\n{shlex.join(flags)}\n" if flags else "The server needs no flag.\n")
    print(f"Send this to /v1/chat/completions, with your text in place of {QUESTION}:\n{json.dumps(request, indent=2)}")
