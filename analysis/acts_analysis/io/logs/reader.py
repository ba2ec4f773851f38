"""Finds the logs that a path stands for, and gives their samples as one table."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache

import polars as pl

from acts_analysis.io.files.table_file import TableFile
from acts_analysis.io.layout import CHECKSUMS, MANIFEST
from acts_analysis.io.locations import Location, listed
from acts_analysis.io.logs import inspect, lm_eval
from acts_analysis.io.logs.log import Log, NoScores
from acts_analysis.support.errors import AnalysisError, FileError

_DEPTH = 2  # lm-eval makes a folder for each model, inside the one that it is given


def find_logs(path: Location) -> list[Location]:
    """Give the logs in a folder that is no run of ours, the log that a file is, or those of a file of results."""
    if path.is_dir():
        return [file for file in _files(path, _DEPTH) if _is_log(file)]
    if path.suffix not in (".eval", ".json", ".jsonl") or not path.is_file():
        return []
    return [path] if _is_log(path) else lm_eval.samples_beside(path, _start(path))


def read_logs(files: Sequence[Location]) -> pl.DataFrame:
    """Of several logs of one model, task and settings, the newest counts."""
    newest: dict[tuple[object, ...], tuple[Location, pl.DataFrame]] = {}
    logs, faults = [], []
    for file in files:
        try:
            log = _read(file)
            logs.append((log, log.rows()))
        except NoScores as error:
            faults.append(error)
    if not logs:
        raise faults[0]
    for fault in faults:
        _say_once(f"left out: {fault}")
    for log, rows in sorted(logs, key=lambda each: each[0].written):
        if earlier := newest.get(cell := (log.model, log.task, log.label, log.demos)):
            _say_once(f"left out: {earlier[0]}, since {log.file.name} is a later log of the same")
        newest[cell] = log.file, rows
    return pl.concat(rows for _, rows in newest.values())


def _read(file: Location) -> Log:
    is_lm_eval = file.suffix == ".jsonl"
    try:
        return lm_eval.read(file) if is_lm_eval else inspect.read(file)
    except (AnalysisError, MemoryError):
        raise
    except Exception as error:  # a damaged archive, or JSON of another shape, fails in many ways
        harness = "lm-eval" if is_lm_eval else "Inspect"
        raise FileError(f"{file} is not a whole log of {harness}: {type(error).__name__}: {error!s:.200}") from None


def _files(folder: Location, depth: int) -> Iterator[Location]:
    if (folder / MANIFEST).exists() or (folder / CHECKSUMS).exists():
        return
    for path in listed(folder, "[!.]*"):
        if path.suffix in (".eval", ".json", ".jsonl") and path.is_file():
            yield path
        elif depth and path.suffix != ".parquet" and path.is_dir():
            yield from _files(path, depth - 1)


def _is_log(file: Location) -> bool:
    start = "" if file.suffix == ".eval" else _start(file)
    return inspect.is_log(file, start) or lm_eval.is_samples(file, start)


def _start(file: Location) -> str:
    with TableFile(path=file).binary() as handle:
        return handle.read(256).decode("utf-8-sig", errors="replace").lstrip()


@cache
def _say_once(message: str) -> None:
    """A report reads its sources several times."""
    logging.getLogger(__name__).warning("warning: %s", message)
