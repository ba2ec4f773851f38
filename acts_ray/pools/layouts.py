"""Reads a pool in any of three layouts: a row for each probed problem, for each sampled one, or for each trace."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from acts_ray.pools.answers import Grading
from acts_ray.pools.trace_pool import Recording
from acts_ray.support.errors import InputError
from acts_ray.tasks.instances import fingerprint, identified
from acts_ray.tasks.readers.files import FileKeys, file_rows
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance

MOST_TOKENS = 2_000_000  # of one trace; a vote's sum of them must fit a sample's columns
_OF_TABLE = ("instance_id", "tokens")
_MIXING = ("model", "task", "label")  # rows that differ in one of these are no draws from one distribution


@dataclass(kw_only=True)
class Contents:
    """What a file holds. An instance with no gold answer has an empty one."""

    instances: list[Instance] = field(default_factory=list)
    traces: list[list[Recording]] = field(default_factory=list)  # for each instance
    probe_every: int | None = None


def read_layout(path: Path, keys: FileKeys, grading: Grading, named: Mapping[str, str | None]) -> Contents:
    """`named` has the entry's model and task, which choose among the rows of a table that has several."""
    rows = file_rows(path, _OF_TABLE, keys)
    if (first := next(rows, None)) is None:
        raise InputError(f"{path} has no traces")
    everything = chain([first], rows)
    if first.has("each_branch") or first.has("all_answers"):
        contents = _by_problem(list(everything), grading)
    elif all(map(first.has, _OF_TABLE)) and (first.has("answer") or first.has("response")):
        # Beside a response, a column `answer` is as likely to hold the gold one.
        contents = _by_trace(
            _chosen(list(everything), named), "response" if first.has("response") else "answer", grading
        )
    else:
        found = ", ".join(f"{name!r:.40}" for name, _ in first.fields[:30])
        raise first.fault(
            "a pool has the columns `instance_id`, `answer` or `response`, `tokens` and perhaps `gold`, or else "
            f"`each_branch` or `all_answers`; the row has {found}"
        )
    if not any(each.reply or any(each.probes) for own in contents.traces for each in own):
        hint = "; `response` is read in place of `answer`" if first.has("response") and first.has("answer") else ""
        raise InputError(f"no trace in {path} has an answer{hint}")
    return contents


def _by_problem(rows: Sequence[Row], grading: Grading) -> Contents:
    contents, seen = Contents(), set()
    for row in rows:
        if is_probed := row.has("each_branch"):
            every = _count(row, row.get("probe_freq"), "probe_freq")
            if not every or contents.probe_every not in (None, every):
                raise row.fault(f"'probe_freq' should be above 0, and the same in every row; got {every}")
            contents.probe_every = every
        number = "" if is_probed else _id(row, "problem_num")
        instance = Instance(number, row.text("question") if is_probed else number, "")
        if (name := instance.id or fingerprint(instance)) in seen:
            raise row.fault("an earlier row has the same problem; put all of a problem's traces in one row")
        seen.add(name)
        contents.instances.append(instance)
        contents.traces.append(list((_probed if is_probed else _sampled)(row, grading)))
        if not contents.traces[-1]:
            raise row.fault("the problem has no traces")
    return replace(contents, instances=identified(grading.with_golds(contents.instances, rows, "gold_answer")))


def _probed(row: Row, grading: Grading) -> Iterator[Recording]:
    replies: dict[object, str] = {}  # most probes repeat an earlier one
    for probes, tokens, final in _tuples(row, "each_branch", "[answers at each probe, tokens, final answer]", 3):
        if not isinstance(probes, list) or any(isinstance(each, list | dict) for each in probes):
            raise row.fault(f"a branch should start with the list of its answers at each probe, got {probes!r:.80}")
        replies |= {each: grading.reply(row, each) for each in set(probes) - replies.keys()}
        yield Recording(
            grading.reply(row, final), _count(row, tokens, "each_branch"), [replies[each] for each in probes]
        )


def _sampled(row: Row, grading: Grading) -> Iterator[Recording]:
    for answer, tokens in _tuples(row, "all_answers", "[answer, tokens]", 2):
        yield Recording(grading.reply(row, answer), _count(row, tokens, "all_answers"))


def _by_trace(rows: Iterable[Row], column: str, grading: Grading) -> Contents:
    firsts: dict[str, Row] = {}
    traces: dict[str, list[Recording]] = {}
    for row in rows:
        first = firsts.setdefault(key := _id(row, "instance_id"), row)
        if grading.has_gold and first.has("gold") and (gold := row.get("gold")) != first.get("gold"):
            raise row.fault(f"instance {key!r:.60} has the gold answer {gold!r:.60}, and another at {first.place}")
        if column == "response":
            text = row.optional(column)
        else:
            text = grading.reply(row, row.get(column) if row.has(column) else None)
        traces.setdefault(key, []).append(Recording(text, _count(row, row.get("tokens"), "tokens")))
    instances = [
        Instance(key, row.optional("question") or key, "", cluster=row.optional("cluster") or None, place=row.place)
        for key, row in firsts.items()
    ]
    return Contents(
        instances=grading.with_golds(instances, list(firsts.values()), "gold"),
        traces=[sorted(own) for own in traces.values()],  # so that the order of the rows changes no result
    )


def _chosen(rows: Sequence[Row], named: Mapping[str, str | None]) -> Sequence[Row]:
    for name in filter(rows[0].has, _MIXING):
        if len(values := sorted({row.optional(name) for row in rows})) > 1:
            if named.get(name) not in values:
                remedy = f"set `{name}` to one of them" if name in named else "save each as a file of its own"
                raise rows[0].fault(f"the column {name!r} has both {values[0]!r:.60} and {values[1]!r:.60}; {remedy}")
            rows = [row for row in rows if row.optional(name) == named[name]]
    return rows


def _tuples(row: Row, name: str, form: str, length: int) -> Iterator[Sequence[object]]:
    for item in row.items(name):
        if not isinstance(item, list | tuple) or len(item) != length:
            raise row.fault(f"each item of {name!r} should be {form}, got {item!r:.80}")
        yield item


def _id(row: Row, name: str) -> str:
    """A table with gaps is often saved with its ids as 7.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", row.text(name))


def _count(row: Row, given: object, name: str) -> int:
    """A table with gaps is often saved with its counts as 1500.0."""
    digits = row.as_text(given, name).removesuffix(".0")
    if not (digits.isascii() and digits.isdecimal()) or len(digits) > 9 or int(digits) > MOST_TOKENS:
        raise row.fault(f"{name!r} should count tokens, as a whole number up to {MOST_TOKENS:,}; got {given!r:.80}")
    return int(digits)
