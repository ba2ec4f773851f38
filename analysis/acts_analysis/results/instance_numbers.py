"""Numbers the instances and their clusters, alike in all sources."""

import json
from collections.abc import Sequence

import polars as pl

from acts_analysis.results.frames import Source
from acts_analysis.support.errors import AnalysisError

_NO_PLAN = pl.DataFrame(schema=dict.fromkeys(["task", "instance_hash", "cluster"], pl.String))


def number_instances(items: pl.DataFrame) -> pl.DataFrame:
    """Add each item's `instance` number.

    Ours carry a hash of their content, which holds when a user's file is reordered. One with no hash is the instance
    of its task that has the same id, if there is just one.
    """
    hashes = items.drop_nulls("instance_hash").group_by("task", "instance_id").agg(pl.col("instance_hash").unique())
    hashes = hashes.filter(pl.col("instance_hash").list.len() == 1).select(
        "task", "instance_id", twin=pl.col("instance_hash").list.first()
    )
    return (
        items.join(hashes, on=["task", "instance_id"], how="left")
        .with_columns(name=pl.coalesce("instance_hash", "twin", "instance_id"))
        .sort("task", "name", "meta", "instance_hash", "instance_id", nulls_last=True)
        .with_columns(instance=pl.struct("task", "name").rle_id().cast(pl.UInt32))
        .drop("twin", "name")
    )


def number_clusters(items: pl.DataFrame, sources: Sequence[Source], column: str | None) -> pl.DataFrame:
    """Replace each item's `cluster` by the number of that cluster's first instance, or by its own if it has none.

    A cluster lies within one task. Its name comes from the samples, or else from the key `column` of `meta`, or else
    from a manifest. Of several sources, the last that names an instance's cluster decides.
    """
    if len(torn := items.filter(pl.col("cluster") != pl.col("last_cluster"))):
        row = torn.row(0, named=True)
        path = sources[row["source"]].path
        raise AnalysisError(
            f"{f'{path}: ' if path else ''}instance {row['instance_id']!r} of task {row['task']!r} has both "
            f"{row['cluster']!r:.80} and {row['last_cluster']!r:.80} in {column or 'cluster'!r}; "
            "an instance belongs to one cluster"
        )
    name = pl.col("cluster").replace("", None)
    if column is not None:
        strata = [meta_fields(meta).get(column) for meta in items["meta"].fill_null("")]
        stratum = pl.Series([None if each in (None, "") else str(each) for each in strata], dtype=pl.String)
        items = items.with_columns(name.fill_null(stratum))
        if len(items) and not items["cluster"].count():
            raise AnalysisError(f"cannot cluster by {column!r}: no column and no key of 'meta' has values of that name")
    planned = pl.concat([source.manifest.instances for source in sources if source.manifest] or [_NO_PLAN])
    planned = planned.drop_nulls("cluster").group_by("task", "instance_hash").agg(planned=pl.last("cluster"))
    items = items.join(planned, on=["task", "instance_hash"], how="left", maintain_order="left")
    names = (
        items.select("source", "task", "instance", name=pl.coalesce(name, "planned"))
        .drop_nulls("name")
        .sort("source", "name")
        .unique("instance", keep="last")
    )
    firsts = names.select("instance", cluster=pl.min("instance").over("task", "name"))
    items = items.drop("cluster", "last_cluster", "planned")
    return items.join(firsts, on="instance", how="left", maintain_order="left").with_columns(
        pl.coalesce("cluster", "instance")
    )


def meta_fields(meta: str) -> dict[str, object]:
    """An instance's strata."""
    try:
        fields = json.loads(meta)
    except ValueError:  # another harness's `meta` need not be JSON
        return {}
    return fields if isinstance(fields, dict) else {}
