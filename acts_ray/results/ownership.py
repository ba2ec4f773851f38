"""Refuses a folder that holds someone else's files or another job's run, before anything in it is changed."""

from acts_analysis import AnalysisError
from acts_analysis.io.checksums import read_checksums
from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, LEDGER, MANIFEST, REPORT, SELECTIONS, TABLES
from acts_analysis.io.locations import Location, parts_of
from acts_ray.job.plan import Plan
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import InputError, as_input_errors


def check(folder: RunFolder, plan: Plan) -> None:
    if (earlier := manifest.read_if_any(folder)) is None:
        with as_input_errors(), using(folder):
            taken = _in_the_way(folder.path)
        if taken:
            raise InputError(
                f"{folder}: not a run, since it has no {MANIFEST}, and a new run would write over or beside "
                f"{taken[0]}; give --out another folder"
            )
    elif earlier["name"] != plan.name and not _overlaps(earlier, plan):
        raise InputError(
            f"{folder} holds the run of the job {earlier['name']!r}, and {plan.name!r} asks none of its models any of "
            f"its questions; give --out another folder. To replace that job all the same, set `name: {earlier['name']}`"
        )


def _in_the_way(run: Location) -> list[Location]:
    """The files of a folder with no manifest that lie where a run keeps its own."""
    try:
        if read_checksums(run) is not None:  # a run that has lost its manifest, or was killed before it wrote one
            return []
    except AnalysisError:
        return [run / CHECKSUMS]
    taken = [part for table in TABLES for part in parts_of(run, table)]
    taken += [run / name for name in (SELECTIONS, REPORT, *TABLES) if (run / name).is_file()]
    if not (run / REPORT / LEDGER).is_file():
        taken += [
            path for pattern in ("index.html", "*.csv", "figures", "tables") for path in (run / REPORT).glob(pattern)
        ]
    return taken


def _overlaps(earlier: manifest.Manifest, plan: Plan) -> bool:
    """Whether the job gives some model an instance that the run gave it."""
    asked = {(config["model_identity"], config["task"], config["split"]) for config in earlier["configs"]}
    instances = {(task["name"], task["split"]): set(task["instances"]) for task in earlier["tasks"]}
    for model, dataset in {(group.model.identity, group.dataset) for group in plan.groups}:
        task = dataset.task.name, dataset.task.split
        # The manifest keeps no instances of a task that has left the job.
        if (model, *task) in asked and (task not in instances or not instances[task].isdisjoint(dataset.hashes)):
            return True
    return False
