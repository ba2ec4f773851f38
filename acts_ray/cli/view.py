"""`acts view`."""

from contextlib import suppress
from typing import Annotated

import typer

from acts_ray.cli.options import Cluster, Compared, Margin
from acts_ray.support.errors import InputError


def view(
    runs: Annotated[list[str], typer.Argument(help="Runs, logs or tables.", metavar="RUN...")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; by default any that is free.")] = 0,
    baseline: Compared = None,
    margin: Margin = None,
    cluster: Cluster = None,
) -> None:
    """Serve the report with every sample to a browser on this machine, and follow a run that is going on."""
    from acts_analysis.io.locations import locate
    from acts_analysis.io.night_folders import holds_nights
    from acts_analysis.report.live import LivePage
    from acts_analysis.report.options import Options
    from acts_analysis.report.server import Viewer
    from acts_ray.results.lease import is_held

    paths = list(map(locate, runs))
    for path in filter(holds_nights, paths):
        raise InputError(f"{path} is a folder of nights; name one of them, or see their trend with `acts report`")
    live = LivePage(paths, Options(baseline=baseline, max_loss=margin, cluster=cluster))
    try:
        viewer = Viewer(live, port, is_held)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; give --port another") from None
    with viewer, suppress(KeyboardInterrupt):
        print(f"Open {viewer.url}", flush=True)
        print("Only this machine can reach it. Ctrl-C ends it.", flush=True)
        viewer.serve_forever()
