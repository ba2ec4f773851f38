"""Chooses the dated folder that a nightly run goes into."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from acts_analysis.io.layout import VERDICT
from acts_analysis.io.locations import locate
from acts_analysis.io.night_folders import night_folders
from acts_ray.job.plan import Plan
from acts_ray.results import lease, manifest
from acts_ray.results.folder import RunFolder, cause_of
from acts_ray.results.lease_file import lease_file
from acts_ray.results.status import read_status
from acts_ray.support.errors import InputError
from acts_ray.support.hashing import digest
from acts_ray.support.progress import note

Models = set[tuple[str, str]]  # by name and identity


def folder_for_tonight(out: str, plan: Plan) -> RunFolder:
    """Give the night that the plan resumes, or else claim one of today's, so that no checkpoint displaces another."""
    RunFolder(out).check_lasts()
    now, own = datetime.now(UTC), {(model.name, model.identity) for model in plan.models}
    today, yesterday = (f"{day:%Y-%m-%d}" for day in (now, now - timedelta(days=1)))
    folders = [RunFolder(path) for path in night_folders(locate(out))]
    for folder in folders:
        if folder.path.name.startswith(today) and _models(folder) == own:
            return folder
    for folder in reversed(folders):
        if folder.path.name.startswith(yesterday) and _is_cut_short(folder, plan.name, own):
            note(f"resuming {folder}, which yesterday left unfinished")
            return folder
    names = (today if number == 1 else f"{today}.{number}" for number in count(1))
    return next(folder for name in names if _take(folder := RunFolder(locate(out) / name), own))


def has_finished(folder: RunFolder) -> bool:
    return read_status(folder.path, verify=False).has_tried_all


def _models(folder: RunFolder) -> Models:
    stored = manifest.read_if_any(folder)
    return {(model["name"], model["identity"]) for model in stored["models"]} if stored else set()


def _is_cut_short(folder: RunFolder, job: str, own: Models) -> bool:
    with suppress(InputError):  # damage to yesterday's night must not cost today's
        if folder.read(VERDICT) is None and _models(folder) == own:
            return manifest.read(folder)["name"] == job and not has_finished(folder)
    return False


def _take(folder: RunFolder, own: Models) -> bool:
    """A job may have an empty folder, or add models to a night that is not running. Of several, the first gets it."""
    if (held := _models(folder)) == own:
        return True
    if not held <= own or (held and (folder.read(lease.NAME) or "pruned" in manifest.read(folder))):
        return False
    try:
        # The manifest comes much later than the choice, so it cannot settle a race.
        return _claim(folder, f".claim-{digest(sorted(held))}", digest(sorted(own)).encode())
    except OSError as error:
        raise InputError(f"{folder}: cannot write a run there: {cause_of(error)}") from None


def _claim(folder: RunFolder, name: str, claimant: bytes) -> bool:
    """Write the file unless it exists, and say whether it is this claimant's."""
    if isinstance(path := folder.path / name, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), path.open("xb") as handle:
            handle.write(claimant)
        return path.read_bytes() == claimant
    file = lease_file(path)
    if not (found := file.read()).content:
        file.replace(found, claimant)
        if (found := file.read()).content == claimant and not file.keeps_conditions(found):
            time.sleep(lease.SETTLE_S)
            found = file.read()
    return found.content == claimant
