"""What each configuration waits for, from the traits that its method declared."""

import polars as pl

from acts_analysis.io.manifest import Manifest

TRAITS = ["is_policy", "forking", "trigger"]


def setting(name: str) -> pl.Expr:
    """Read one of `params`, as text."""
    return pl.col("params").str.json_path_match(f"$.{name}")


def triggers(manifest: Manifest) -> pl.DataFrame:
    """Give the current configurations these columns.

    `is_policy` says that it means to stop, or to fork, before the model would, and `forking` that it forks. `trigger`
    is what its thresholds apply to: `control`, `boundary` or `eos`. A `landmark` is no signal.
    """
    declared = pl.col("trigger")
    return manifest.configs.with_columns(
        is_policy=declared.is_not_null(),
        forking=pl.col("forks"),
        trigger=pl.when(declared.is_in(["paragraph", "reflection", "position"]))
        .then(pl.lit("landmark"))
        .when(declared == "boundary")
        .then(pl.lit("boundary"))
        .when(setting("watch") == "eos")
        .then(pl.lit("eos"))
        .otherwise(pl.lit("control")),
    )
