"""Reads a log of Inspect, in its `.eval` format or as JSON."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import product, takewhile
from typing import Any

from acts_analysis.io.files.limits import MAX_FILE_BYTES
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.io.locations import Location
from acts_analysis.io.logs.log import Log, NoScores, Sample
from acts_analysis.support.errors import FileError

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_WORDS = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
# The settings of generation that leave the replies as they are.
_PLUMBING = re.compile(r"timeout|retries|connections|cache|batch|logprobs|extra_headers")
_LONGEST_STRATUM = 80

Record = Mapping[str, Any]


def is_log(file: Location, start: str) -> bool:
    is_json = file.suffix == ".json" and bool(re.match(r'\{\s*"version": ?\d+,\s*"status":', start))
    return is_json or file.suffix == ".eval"


def read(file: Location) -> Log:
    if file.suffix == ".json":
        whole = json.loads(TableFile(path=file).whole_text())
        return _log(file, whole, whole.get("samples") or ())
    with TableFile(path=file).binary() as handle, zipfile.ZipFile(handle) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}  # a sample that was tried again comes twice
        if (largest := max(entry.file_size for entry in entries.values())) > MAX_FILE_BYTES:
            raise FileError(f"{file} holds {largest:,} bytes in one piece; the limit is {MAX_FILE_BYTES:,}")
        header = entries.get("header.json") or entries["_journal/start.json"]  # a run that was killed has no header
        records = (json.loads(archive.read(entry)) for name, entry in entries.items() if name.startswith("samples/"))
        return _log(file, json.loads(archive.read(header)), records)


def _log(file: Location, header: Record, records: Iterable[Record]) -> Log:
    spec = header["eval"]
    generation = {**spec.get("model_generate_config", {}), **header.get("plan", {}).get("config", {})}
    settings = {key: value for key, value in generation.items() if not _PLUMBING.search(key)}
    settings |= spec.get("task_args_passed", {}) | (spec.get("solver_args_passed") or {})
    settings |= {"solver": spec["solver"]} if spec.get("solver") else {}
    samples = list(_samples(records, spec))
    if not any(sample.scores for sample in samples):
        raise NoScores(f"{file} has no scored sample; its status is {header.get('status', 'started')!r}")
    return Log(
        file=file,
        written=spec["created"],
        model=spec["model"],
        task=spec["task"],
        settings=settings,
        most_tokens=generation.get("max_tokens"),
        samples=samples,
    )


def _samples(records: Iterable[Record], spec: Record) -> Iterator[Sample]:
    """A sample that was planned and is not there has no verdict, so that a run which was cut short says so."""
    found = {(str(record["id"]), record["epoch"]): (_question(record), _outcome(record)) for record in records}
    questions = {name: question for (name, _), (question, _) in sorted(found.items())}
    seen: Counter[str] = Counter()
    hashes = {}
    for name, question in questions.items():  # by content, since its ids may be row numbers of a shuffled set
        seen[question] += 1
        hashes[name] = f"{question}#{seen[question]}"
    epochs = range(1, (spec.get("config", {}).get("epochs") or 1) + 1)
    planned = product(map(str, spec.get("dataset", {}).get("sample_ids") or ()), epochs)
    for name, epoch in dict.fromkeys([*found, *planned]):
        outcome = found[name, epoch][1] if (name, epoch) in found else {}
        yield Sample(id=name, hash=hashes.get(name), seed=epoch, **outcome)


def _question(record: Record) -> str:
    given = record["input"]
    turns = given if isinstance(given, str) else [(turn["role"], turn["content"]) for turn in given]
    return sha256(json.dumps([turns, sorted(record.get("choices") or ())]).encode()).hexdigest()[:16]


def _outcome(record: Record) -> dict[str, Any]:
    scores = {} if record.get("invalidation") else record.get("scores") or {}
    choices = record.get("output", {}).get("choices")
    strata = {
        key: value
        for key, value in (record.get("metadata") or {}).items()
        if isinstance(value, str | int) and len(str(value)) <= _LONGEST_STRATUM
    }
    return {
        "scores": dict(pair for name, score in scores.items() for pair in _values(name, score["value"])),
        "tokens": _tokens(record.get("events") or ()),
        "truncated": choices[0].get("stop_reason") in ("max_tokens", "model_length") if choices else None,
        "error": f"failed: {record['error'].get('message')}" if record.get("error") else None,
        "meta": json.dumps(strata) if strata else None,
    }


def _values(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, own in value.items():
            yield from _values(f"{name}/{key}", own)
    elif isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?", value):
        yield name, float(value)
    else:
        yield name, _WORDS.get(value, _WORDS.get(value.lower(), value)) if isinstance(value, str) else value


def _tokens(events: Iterable[Record]) -> int | None:
    """Count what was generated before the scoring began. The sample's own total holds a grader's tokens too."""
    solving = takewhile(lambda event: event.get("type") not in ("scorers", "scorer"), events)
    usages = [event["output"].get("usage") for event in solving if event["event"] == "model" and not event.get("error")]
    return sum(usage["output_tokens"] for usage in usages) if usages and all(usages) else None
