"""`acts report`."""

from typing import TYPE_CHECKING, Annotated

import typer

from acts_ray.cli.options import Cluster, Compared, Margin
from acts_ray.cli.summary import print_report
from acts_ray.support.errors import InputError

if TYPE_CHECKING:
    from acts_analysis.io.locations import Location

_RESAMPLES = 1000


def make_report(
    runs: Annotated[list[str], typer.Argument(help="Runs, logs, tables, or a folder of nights.", metavar="RUN...")],
    out: Annotated[str | None, typer.Option(help="The report's folder; by default RUN/report.")] = None,
    baseline: Compared = None,
    margin: Margin = None,
    resamples: Annotated[int, typer.Option(help="Bootstrap resamples for each interval.")] = _RESAMPLES,
    bca: Annotated[bool, typer.Option("--bca", help="Give BCa intervals in place of percentile ones.")] = False,
    cluster: Cluster = None,
) -> None:
    """Write a report, as one HTML page with its tables and figures beside it, and print its answer."""
    from acts_analysis import write_report
    from acts_analysis.io.locations import is_folder, locate
    from acts_analysis.io.night_folders import holds_nights

    if out is None and len(runs) > 1:
        raise InputError("a report of several runs needs --out")
    first = locate(runs[0])
    folder = locate(out) if out else (first if is_folder(first) else first.parent) / "report"
    if len(runs) == 1 and holds_nights(first):
        if (baseline, margin, resamples, bca, cluster) != (None, None, _RESAMPLES, False, None):
            raise InputError(f"{first} is a folder of nights, whose report takes no option but --out")
        _report_nights(first, folder)
        return
    interval = "bca" if bca else "percentile"
    report = write_report(
        runs, folder, baseline, margin=margin, resamples=resamples, interval=interval, cluster=cluster
    )
    print_report(report, folder)


def _report_nights(nights: "Location", folder: "Location") -> None:
    from acts_analysis.decide.history import read_history
    from acts_analysis.report.trend import write_trend
    from acts_ray.cli.nights import print_history
    from acts_ray.cli.output import say

    history = read_history(nights)
    write_trend(history, folder)
    print_history(history)
    say(f"The report is {folder / 'index.html'}")
