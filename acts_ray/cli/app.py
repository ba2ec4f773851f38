"""The commands. Each imports what it needs, so that `acts --help` is quick."""

import io
import json
import sys
import traceback
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from acts_ray.cli.clusters import doctor, submit
from acts_ray.cli.gate import compare, judge_night, read_limits, read_paths
from acts_ray.cli.gate_files import GateFiles
from acts_ray.cli.job_files import init, schema
from acts_ray.cli.nights import accept, history, prune
from acts_ray.cli.options import (
    DataDir,
    Job,
    JUnit,
    Limit,
    Local,
    Markdown,
    MaxCostRise,
    MaxFailed,
    MaxLoss,
    Nightly,
    Report,
    Run,
    Set,
)
from acts_ray.cli.plan import plan
from acts_ray.cli.recommend import recommend
from acts_ray.cli.report import make_report
from acts_ray.cli.status import print_status, status
from acts_ray.cli.timing import time
from acts_ray.cli.tune import export, tune
from acts_ray.cli.view import view
from acts_ray.support.errors import ActsError, ExitCode, InputError

app = typer.Typer(
    help="Find out how a language model should spend its test-time budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"acts-ray {metadata.version('acts-ray')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    job: Job,
    out: Annotated[str | None, typer.Option(metavar="RUN", help="A folder or a URI; by default runs/NAME.")] = None,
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
    local: Local = False,
    relay: Annotated[str | None, typer.Option(hidden=True)] = None,  # how `acts submit` gets the verdict's files
) -> None:
    """Run or resume a job, then report."""
    from acts_ray.job.source import parse_overrides
    from acts_ray.results.folder import RunFolder
    from acts_ray.results.nights import folder_for_tonight
    from acts_ray.runs import run
    from acts_ray.runs.plan import make_plan

    paths = read_paths(nightly=nightly, markdown=markdown, junit=junit)
    files = GateFiles(out or job, paths, inputs=[job, out or job], relay=relay)
    with files.kept():
        if nightly and not out:
            raise InputError("--nightly needs --out, the folder that holds the nights")
        limits = read_limits(nightly=nightly, max_loss=max_loss, max_failed=max_failed, max_cost_rise=max_cost_rise)
        folder = None if out is None else RunFolder(out)
        planned = make_plan(job, data_dir=data_dir, limit=limit, overrides=parse_overrides(overrides or []))
        tonight = folder_for_tonight(out, planned) if nightly and out else None
        status = run.run_plan(planned, tonight or folder, report=False, local=local)
        if report:
            make_report([status.run])
        print_status(status)
        if tonight:
            code = judge_night(tonight, status, limits, files)
        else:
            code = ExitCode.DONE if status.is_complete else ExitCode.INCOMPLETE
    raise typer.Exit(code)


app.command()(tune)
app.command()(plan)
app.command()(status)
app.command("report")(make_report)
app.command()(view)
app.command()(recommend)
app.command()(time)
app.command()(export)
app.command()(compare)
app.command()(history)
app.command()(accept)
app.command()(prune)
app.command()(submit)
app.command()(doctor)


@app.command()
def show(run: Run, sample_id: Annotated[str, typer.Argument(help="A sample's id, or its start.")]) -> None:
    """Print one sample: its prompt, its trace with spikes and interventions marked, and its verdict."""
    from acts_ray.cli.show import print_sample

    print_sample(run, sample_id)


@app.command()
def grade(
    path: Annotated[str, typer.Argument(help="A run, or a file with id, grader, response and gold.")],
) -> None:
    """Grade a file of responses, or grade a run again. Needs no model."""
    if "://" not in path and not Path(path).is_dir():
        from acts_ray.grading.files import grade_file

        for verdict in grade_file(Path(path)):
            print(json.dumps(verdict))
        return
    from acts_analysis.io.layout import SUMMARY
    from acts_ray.results import answer_groups, manifest
    from acts_ray.results.folder import RunFolder
    from acts_ray.results.night_files import store_summary
    from acts_ray.results.revise import regrade

    folder = RunFolder(path)
    manifest.read(folder)
    with folder.writing():
        counts = regrade(folder)
        answer_groups.update(folder)
    print(f"Graded {counts['graded']:,} samples again; {counts['changed']:,} verdicts changed.")
    if counts["skipped"]:
        print(f"Left {counts['skipped']:,} that failed, or have a judge or your own grader: `acts run` updates those.")
    if folder.read(SUMMARY):
        store_summary(RunFolder(path))
    if folder.read("report/index.html"):
        make_report([path])


@app.command("list")
def list_names() -> None:
    """List the tasks, methods and shipped jobs."""
    from acts_ray.cli import output

    output.print_catalogue()


app.command()(init)
app.command()(schema)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not end the command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="acts")
    except Exception as error:
        from acts_analysis import AnalysisError
        from acts_ray.support.progress import note

        if isinstance(error, ActsError | AnalysisError):
            note(f"error: {error}")
        else:  # left to Python, it would exit with the code of a regression
            traceback.print_exc()
        sys.exit(ExitCode.BAD_INPUT if isinstance(error, InputError | AnalysisError) else ExitCode.FAULT)
