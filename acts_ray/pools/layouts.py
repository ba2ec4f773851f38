"""Reads a pool in any of three layouts: a row for each probed problem, for each sampled one, or for each trace."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from acts_ray.formats.trials import as_reply
from acts_ray.pools.trace_pool import Recording
from acts_ray.support.errors import InputError
from acts_ray.tasks.instances import fingerprint, identified
from acts_ray.tasks.readers.files import FileKeys, file_rows
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance
from acts_ray.tasks.user.cells import intact_text
from acts_ray.tasks.user.targets import target_of

MOST_TOKENS = 2_000_000  # of one trace; a vote's sum of them must fit a sample's columns
_OF_TABLE = ("instance_id", "tokens")
_MIXING = ("model", "task", "label")  # rows that differ in one of these are no draws from one distribution


@dataclass(kw_only=True)
class Contents:
    """What a file holds. An instance with no gold answer has an empty one."""

    instances: list[Instance] = field(default_factory=list)
    traces: list[list[Recording]] = field(default_factory=list)  # for each instance
    probe_every: int | None = None


def read_layout(
    path: Path, keys: FileKeys, *, grader: str, has_gold: bool, named: Mapping[str, str | None]
) -> Contents:
    """`named` has the entry's model and task, which choose among the rows of a table that has several."""
    rows = file_rows(path, _OF_TABLE, keys)
    if (first := next(rows, None)) is None:
        raise InputError(f"{path} has no traces")
    everything = chain([first], rows)
    if first.has("each_branch") or first.has("all_answers"):
        contents = _by_problem(everything, has_gold=has_gold and first.has("gold_answer"))
        return replace(contents, instances=identified(contents.instances))
    if not all(map(first.has, _OF_TABLE)) or not (first.has("answer") or first.has("response")):
        found = ", ".join(f"{name!r:.40}" for name, _ in first.fields[:30])
        raise first.fault(
            "a pool has the columns `instance_id`, `answer` or `response`, `tokens` and perhaps `gold`, or else "
            f"`each_branch` or `all_answers`; the row has {found}"
        )
    # Beside a response, a column `answer` is as likely to hold the gold one.
    column = "response" if first.has("response") else "answer"
    return _by_trace(_chosen(list(everything), named), column, grader if has_gold and first.has("gold") else None)


def _by_problem(rows: Iterable[Row], *, has_gold: bool) -> Contents:
    contents, seen = Contents(), set()
    for row in rows:
        if is_probed := row.has("each_branch"):
            every = _count(row, row.get("probe_freq"), "probe_freq")
            if not every or contents.probe_every not in (None, every):
                raise row.fault(f"'probe_freq' should be above 0, and the same in every row; got {every}")
            contents.probe_every = every
        number = "" if is_probed else row.text("problem_num")
        instance = Instance(
            number, row.text("question") if is_probed else number, row.text("gold_answer") if has_gold else ""
        )
        if (name := instance.id or fingerprint(instance)) in seen:
            raise row.fault("an earlier row has the same problem; put all of a problem's traces in one row")
        seen.add(name)
        contents.instances.append(instance)
        contents.traces.append(list(_probed(row) if is_probed else _sampled(row)))
        if not contents.traces[-1]:
            raise row.fault("the problem has no traces")
    return contents


def _probed(row: Row) -> Iterator[Recording]:
    replies: dict[object, str] = {}  # most probes repeat an earlier one
    for probes, tokens, final in _tuples(row, "each_branch", "[answers at each probe, tokens, final answer]", 3):
        if not isinstance(probes, list) or any(isinstance(each, list | dict) for each in probes):
            raise row.fault(f"a branch should start with the list of its answers at each probe, got {probes!r:.80}")
        replies |= {each: _reply(row, each) for each in set(probes) - replies.keys()}
        yield Recording(_reply(row, final), _count(row, tokens, "each_branch"), [replies[each] for each in probes])


def _sampled(row: Row) -> Iterator[Recording]:
    for answer, tokens in _tuples(row, "all_answers", "[answer, tokens]", 2):
        yield Recording(_reply(row, answer), _count(row, tokens, "all_answers"))


def _by_trace(rows: Iterable[Row], column: str, grader: str | None) -> Contents:
    """With no `grader`, no gold answer is read."""
    instances: dict[str, Instance] = {}
    traces: dict[str, list[Recording]] = {}
    golds: dict[str, object] = {}
    for row in rows:
        key, gold = row.text("instance_id"), row.get("gold") if grader else None
        if key not in instances:
            first, *others = target_of(row, "gold", grader, None).answers if grader else [""]
            question, cluster = row.optional("question") or key, row.optional("cluster") or None
            instances[key] = Instance(key, question, first, accepted=tuple(others), cluster=cluster, place=row.place)
        if golds.setdefault(key, gold) != gold:
            raise row.fault(
                f"instance {key!r:.60} has the gold answer {gold!r:.60}, and another at {instances[key].place}"
            )
        text = (
            row.optional(column) if column == "response" else _reply(row, row.get(column) if row.has(column) else None)
        )
        traces.setdefault(key, []).append(Recording(text, _count(row, row.get("tokens"), "tokens")))
    # Sorted, so that the order of the rows changes no result.
    return Contents(instances=list(instances.values()), traces=[sorted(own) for own in traces.values()])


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


def _reply(row: Row, answer: object) -> str:
    # A model may write anything, so only what a spreadsheet has made of it is refused.
    text = intact_text(row, answer, "answer") if row.origin.flat else row.as_text(answer, "answer")
    return text and as_reply(text)


def _count(row: Row, given: object, name: str) -> int:
    """A table with gaps is often saved with its counts as 1500.0."""
    digits = row.as_text(given, name).removesuffix(".0")
    if not (digits.isascii() and digits.isdecimal()) or len(digits) > 9 or int(digits) > MOST_TOKENS:
        raise row.fault(f"{name!r} should count tokens, as a whole number up to {MOST_TOKENS:,}; got {given!r:.80}")
    return int(digits)
