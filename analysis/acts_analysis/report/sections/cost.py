"""What the runs themselves cost, for whoever pays for the GPUs."""

from collections.abc import Iterator
from dataclasses import asdict

import polars as pl

from acts_analysis.io.usage import latest_usage, read_pulse
from acts_analysis.report.blocks import Block, Column, Note, Table, Text
from acts_analysis.report.data import Data

TITLE = "GPU hours"

_COUNTS = [
    Column("loads", "loads", ","),
    Column("decoded_tokens", "tokens decoded", ","),
    Column("wasted_tokens", "tokens wasted", ","),
]


def blocks(data: Data) -> Iterator[Block]:
    runs = [(source.path, source.manifest) for source in data.results.sources if source.path and source.manifest]
    usages = [(path.resolve().name, latest_usage(manifest.raw, read_pulse(path))) for path, manifest in runs]
    rows = [{"run": run} | asdict(model) for run, usage in usages if usage for model in usage.models.values()]
    if not rows:
        return
    table = pl.DataFrame(rows, schema_overrides={"spend": pl.Float64}).rename({"name": "model"})
    kind, header = ("gpu", "GPU hours") if table["gpu_hours"].sum() else ("replica", "replica hours, with no GPU")
    yield Text(
        "A replica counts from its start to its release, each time that the run was started. A cloud also bills the "
        "time that a node boots or stands idle. Wasted tokens were lost with a replica before they were stored."
    )
    names = [Column(name, name) for name in (["run", "model"] if len(runs) > 1 else ["model"])]
    hours = [Column(f"{kind}_hours", header, ",.3f"), Column(f"loading_{kind}_hours", "of those, to load", ",.3f")]
    spend = [Column("spend", "spent on its server", "money")] if table["spend"].count() else []
    yield Table(table, [*names, *hours, *spend, *_COUNTS], csv="gpu_hours")
    if unmeasured := [run for run, usage in usages if usage is None or usage.partial]:
        yield Note(f"This leaves out work of {', '.join(unmeasured)} that was not measured.")
