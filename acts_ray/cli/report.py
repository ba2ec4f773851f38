"""`acts report`."""

from typing import Annotated

import typer

from acts_ray.cli.options import Cluster
from acts_ray.cli.summary import print_report
from acts_ray.support.errors import InputError


def make_report(
    runs: Annotated[list[str], typer.Argument(help="Runs, or files of samples.", metavar="RUN...")],
    out: Annotated[str | None, typer.Option(help="The report's folder; by default RUN/report.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Compare with this label, or those that start with these words.")
    ] = None,
    margin: Annotated[float, typer.Option(help="The loss that still counts as no worse; 0.02 is 2 points.")] = 0.02,
    resamples: Annotated[int, typer.Option(help="Bootstrap resamples for each interval.")] = 1000,
    bca: Annotated[bool, typer.Option("--bca", help="Give BCa intervals in place of percentile ones.")] = False,
    cluster: Cluster = None,
) -> None:
    """Write a report, as one HTML page with CSV tables and SVG figures, and print its answer."""
    from acts_analysis import write_report
    from acts_analysis.io.locations import is_folder, locate

    if out is None and len(runs) > 1:
        raise InputError("a report of several runs needs --out")
    first = locate(runs[0])
    folder = locate(out) if out else (first if is_folder(first) else first.parent) / "report"
    interval = "bca" if bca else "percentile"
    report = write_report(
        runs, folder, baseline, margin=margin, resamples=resamples, interval=interval, cluster=cluster
    )
    print_report(report, folder)
