"""What a failed sample is taken to have cost, so that a crash never makes a policy look cheap."""

import polars as pl

from acts_analysis.results.frames import CHARGED

_PLACE = ["model", "task", "split", "instance"]


def charge_failures(
    cells: pl.DataFrame, instances: pl.DataFrame, recorded: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells and the instances, whose costs cover the samples that finished, with the failed ones charged too.

    Long samples crash most, so neither the cost up to the crash nor the cell's mean is enough. The charge is the
    highest of those two and of what any configuration of the model spent on that instance. `recorded` has the costs of
    the failed samples, by cell and instance. A cell with no cost of a kind in any finished sample gets none.
    """
    if recorded.is_empty():
        return cells, instances
    places = cells.select("cell", "model", "task", "split")
    rivals = instances.filter(pl.col("instance").is_in(recorded["instance"].implode())).join(places, on="cell")
    highest = rivals.group_by(_PLACE).agg(pl.col(CHARGED).max())
    charges = (
        recorded.join(cells.select(*places.columns, *CHARGED), on="cell", suffix="_mean")
        .join(highest, on=_PLACE, suffix="_highest")
        .select("cell", "instance", *(_charge(cost) for cost in CHARGED))
    )
    touched = instances["cell"].is_in(recorded["cell"].implode())
    charged = (
        instances.filter(touched)
        .join(charges, on=["cell", "instance"], how="left", maintain_order="left")
        .with_columns(_with_charge(cost) for cost in CHARGED)
    )
    means = charged.group_by("cell").agg(pl.col(CHARGED).sort().mean())
    rows = touched.arg_true()
    costs = [instances[cost].clone().scatter(rows, charged[cost].cast(pl.Float32)) for cost in CHARGED]
    return cells.update(means, on="cell"), instances.with_columns(costs)


def _charge(cost: str) -> pl.Expr:
    highest = pl.max_horizontal(cost, f"{cost}_mean", f"{cost}_highest")
    return pl.when(pl.col(f"{cost}_mean").is_not_null()).then(highest).alias(f"{cost}_charge")


def _with_charge(cost: str) -> pl.Expr:
    finished, charge = pl.col(cost).cast(pl.Float64), pl.col(f"{cost}_charge")
    return pl.coalesce(finished + pl.col("failed") * (charge - finished), charge, finished).alias(cost)
