"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Job = Annotated[str, typer.Argument(help="A job file, or the name of a shipped job.", metavar="JOB")]
Run = Annotated[str, typer.Argument(help="A run's folder, or its s3:// or gs:// URI.", metavar="RUN")]
DataDir = Annotated[Path | None, typer.Option(help="Read benchmarks from this folder, not from the Hub.")]
Limit = Annotated[int | None, typer.Option(help="At most this many instances of each task.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key: budget.think=512.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Resample together the instances that share this column, or key of meta."),
]
Report = Annotated[bool, typer.Option(help="Report when the run ends.")]
Nightly = Annotated[
    bool, typer.Option("--nightly", help="Run into a dated folder under --out, then test it against earlier nights.")
]
MaxLoss = Annotated[float | None, typer.Option(help="A significant drop passes up to this share; by default 0.")]
MaxFailed = Annotated[float | None, typer.Option(help="The share of samples that may lack a verdict; by default 0.01.")]
MaxCostRise = Annotated[float | None, typer.Option(help="Fail when tokens rise by more; 0.2 is 20%.")]
Markdown = Annotated[str | None, typer.Option(metavar="FILE", help="Write the gate's verdict there, as Markdown.")]
JUnit = Annotated[str | None, typer.Option(metavar="FILE", help="Write the gate's verdict there, as JUnit XML.")]
Cost = Annotated[
    str | None,
    typer.Option(
        help="What to minimise: tokens, tokens_with_prompt, steps (sequential tokens), calls, price or, except in a "
        "tune, latency. By default the price, or else tokens."
    ),
]
Local = Annotated[bool, typer.Option("--local", help="Run in this process, with no Ray.")]
Baseline = Annotated[str | None, typer.Option(metavar="LABEL", help="The baseline's label, or its first words.")]
Compared = Annotated[
    str | None, typer.Option(metavar="LABEL", help="Compare with this label, or those that start with these words.")
]
Margin = Annotated[
    float | None,
    typer.Option(help="The loss that still counts as no worse; by default 0.02, which is 2 points, or a tune's own."),
]
Labels = Annotated[
    bool | None,
    typer.Option(
        "--labels/--no-labels", help="With --no-labels, certify how seldom answers change, with no use of gold ones."
    ),
]
Exhaustive = Annotated[
    bool, typer.Option("--exhaustive", help="Go on for as long as any cheaper policy could be certified.")
]
Seed = Annotated[int | None, typer.Option(help="Of a tune's order of instances, and a pool's shuffles; by default 0.")]
