"""A copy of the run that the last release stored, for tests that need real rows and no Ray."""

import shutil
from pathlib import Path

import polars as pl

import acts_ray
from acts_ray.results.folder import RunFolder

RELEASE = Path(__file__).parent / "releases" / "format-1"


class StoredRun:
    def __init__(self, folder):
        shutil.copytree(RELEASE, folder, dirs_exist_ok=True)
        self.job, self.path = folder / "job.yaml", folder / "run"

    def resume(self, *, limit=None, **overrides):
        return acts_ray.run(self.job, out=self.path, limit=limit, overrides=overrides, report=False)

    def edit(self, name, change):
        """Put `change(frame)` in place of a part, as a run would."""
        table = (folder := RunFolder(self.path)).read_table(name)
        folder.write_table(name, change(pl.DataFrame(table)).to_arrow().cast(table.schema))

    def files(self):
        found = (path for path in self.path.rglob("[!.]*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_bytes() for path in found}


def take_as_it_is(run):
    """Vouch for parts that a test has written by hand."""
    folder = RunFolder(run)
    folder.set_checksums(folder.present_checksums())
    folder.save_checksums()
