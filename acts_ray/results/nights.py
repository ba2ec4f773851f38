"""A folder of runs that are named by their date."""

from datetime import UTC, datetime

from acts_analysis.errors import using
from acts_analysis.locations import Location, locate
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import read_status


def tonight(folder: str) -> Location:
    return locate(folder) / datetime.now(UTC).date().isoformat()


def last_finished(before: Location) -> Location | None:
    """A run with failed samples has finished; one that was cut short has not."""
    with using(before.parent):
        dated: list[Location] = list(before.parent.glob("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"))
    for run in sorted(dated, key=str, reverse=True):
        if run.name < before.name and RunFolder(run).read(manifest.NAME) is not None:
            status = read_status(run)
            if status.samples_done and status.samples_done + status.samples_failed >= status.samples_planned:
                return run
    return None
