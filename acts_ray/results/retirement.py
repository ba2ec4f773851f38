"""Keeps `samples/` to the current job's rows. The others wait in `retired/samples/` until a job asks for them again."""

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from acts_analysis.io.layout import RETIRED, retired_twin, samples_twin
from acts_analysis.io.manifest import KEYS, Manifest, tabulate
from acts_analysis.io.schemas import SAMPLES
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder


def follow_manifest(folder: RunFolder) -> None:
    """Move rows between each part and its retired twin. No file is deleted, since a reader may have listed it."""
    job = tabulate(manifest.read(folder))
    parts = {*folder.parts("samples"), *folder.parts(RETIRED)}

    def current(name: str) -> pl.Series:
        keys = folder.read_table(name, KEYS) if name in parts else SAMPLES.empty_table()
        return job.is_current(pl.DataFrame(keys.select(KEYS)))

    for name in sorted(set(map(samples_twin, parts))):
        if not current(name).all() or current(retired_twin(name)).any():
            stored = {twin: folder.read_table(twin) for twin in (name, retired_twin(name)) if twin in parts}
            # An earlier release's parts have fewer columns, until `add_columns` has come to them.
            empty = pa.unify_schemas([rows.schema for rows in stored.values()]).empty_table()
            active, retired = (
                pa.concat_tables([empty, stored.get(twin, empty)], promote_options="default")
                for twin in (name, retired_twin(name))
            )
            _exchange(folder, job, name, active, retired)


def _exchange(folder: RunFolder, job: Manifest, name: str, active: pa.Table, retired: pa.Table) -> None:
    """A row is written to its new file before it leaves its old one. If a kill left it in both, `active` is right."""
    retired = retired.filter(pc.invert(pc.is_in(retired["sample_id"], active["sample_id"].combine_chunks())))
    stays, returns = (job.is_current(pl.DataFrame(rows.select(KEYS))) for rows in (active, retired))
    leaving = active.filter((~stays).to_arrow())
    if len(leaving):
        folder.write_table(retired_twin(name), pa.concat_tables([retired, leaving]))
    folder.write_table(name, pa.concat_tables([active.filter(stays.to_arrow()), retired.filter(returns.to_arrow())]))
    if returns.any() or not len(leaving):
        folder.write_table(retired_twin(name), pa.concat_tables([retired.filter((~returns).to_arrow()), leaving]))
