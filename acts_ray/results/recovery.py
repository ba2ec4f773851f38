"""Checks a run before it is written to, and makes one that has lost parts whole, so that a resume makes them again."""

from acts_analysis.io.checksums import read_checksums
from acts_analysis.io.integrity import Fault, faults_in_rows, refuse, survey
from acts_analysis.io.layout import CHECKSUMS
from acts_ray.results import manifest, orphans
from acts_ray.results.cut_offs import is_pruned
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import as_input_errors
from acts_ray.support.progress import note


def check(folder: RunFolder) -> None:
    """Refuse a run with any fault."""
    with as_input_errors():
        refuse(folder.path, _inspect(folder))


def recover(folder: RunFolder) -> None:
    """Give up the parts that are missing. Any other fault is refused, since the user may have a sound copy."""
    with as_input_errors():
        faults = _inspect(folder)
        refuse(folder.path, [fault for fault in faults if fault.kind != "missing"])
    pruned = bool(faults) and is_pruned(folder)
    effect = "the run is pruned, so it cannot" if pruned else "what the job needs of it will"
    for fault in faults:
        note(f"{folder.path / fault.name} {fault.cause}; {effect} be made again")
    if not pruned and any(fault.name.startswith("traces") for fault in faults):
        orphans.set_aside(folder)
    # Last, so that after a kill the next resume comes here again.
    for fault in faults:
        folder.checksums().pop(fault.name, None)


def _inspect(folder: RunFolder) -> list[Fault]:
    """Also settles which version of each part is there, where a kill left two possible."""
    described = manifest.read_if_any(folder)
    # A release that writes format 1 does not keep up the checksums that a migration, cut short, has left.
    trusted = described is None or described["format_version"] > 1
    if trusted and (listed := read_checksums(folder.path)) is not None:
        seen = survey(folder.path, listed)
        missing = {fault.name: listed[fault.name] for fault in seen.faults if fault.kind == "missing"}
        folder.set_checksums(missing | {name: [found] for name, found in seen.found.items()})
        return seen.faults
    if trusted and described:
        note(f"{folder.path / CHECKSUMS} is missing; the parts are taken as they are")
    folder.set_checksums(folder.present_checksums())
    return faults_in_rows(folder.path)
