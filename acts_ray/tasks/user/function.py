"""A user's task from a Python function that returns or yields its questions."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from pydantic import create_model

from acts_analysis.io.files.limits import MAX_ROWS, too_many
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at, describe, unknown
from acts_ray.support.settings import expand, schema_of
from acts_ray.tasks.entry import Places, task_name
from acts_ray.tasks.readers.files import file_rows
from acts_ray.tasks.readers.row import Row, record
from acts_ray.tasks.task import Instance, Task
from acts_ray.tasks.user.build import Draft, GradedEntry, build_task, check_grader, check_without_gold
from acts_ray.tasks.user.cells import optional_text
from acts_ray.tasks.user.chats import question_of
from acts_ray.tasks.user.choices import Choices, choices_of
from acts_ray.tasks.user.state import declared_names, mapped_state
from acts_ray.tasks.user.targets import Target, target_of

FIELDS = ("question", "answer", "id", "solution", "choices", "accepted", "meta", "cluster", "state", "demo")


def load_function(name: str, given: Mapping[str, object], places: Places) -> list[Task]:
    with at("name"):
        function = plugins.load(name, places.folder)
        own = schema_of(function)
        if key := min(own.model_fields.keys() & GradedEntry.model_fields.keys(), default=None):
            raise InputError(f"{name} has a parameter {key!r}, which is a key of every task entry; rename it")
    # A function may have a parameter of its own by that name.
    target: dict[str, Any] = {} if "target" in own.model_fields else {"target": (Literal["answer"] | None, "answer")}
    schema = create_model(own.__name__, __base__=(GradedEntry, own), **target)
    return [_load(entry, function, list(own.model_fields), places) for entry in expand(schema, given)]


def _load(entry: Any, function: Callable[..., Any], parameters: list[str], places: Places) -> Task:
    check_grader(entry, places)
    name = task_name(entry.name, entry.changed(parameters))
    if not (has_gold := "target" in parameters or bool(entry.target)):
        check_without_gold(entry, ["pool", "target_is", "metric"])
    with at("name"):
        rows = _call(function, {key: getattr(entry, key) for key in parameters}, name)
        state = declared_names(rows)
        drafts = _drafts(entry, [row for row in rows if not _is_demo(row)], state, demo=False, has_gold=has_gold)
        yielded = _drafts(entry, list(filter(_is_demo, rows)), state, demo=True) if has_gold else []

    def pool_rows() -> Iterator[Row]:
        return file_rows(places.resolve(entry.pool), FIELDS)

    def demos() -> list[Draft]:
        return _drafts(entry, list(pool_rows()), state, demo=True) if entry.pool else yielded

    if entry.pool and not state:
        with at("pool"):
            state = declared_names(pool_rows())
    return build_task(entry, name, drafts, demos if entry.pool or yielded else None, state)


def _call(function: Callable[..., Any], arguments: Mapping[str, object], name: str) -> list[Row]:
    try:
        result = function(**arguments)
        is_rows = isinstance(result, Iterable) and not isinstance(result, Mapping | str)
        items = list(islice(result, MAX_ROWS + 1)) if is_rows else None
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed: {describe(error)}") from None
    if items is None:
        raise InputError(f"{name} should return or yield mappings, got {result!r:.80}")
    if len(items) > MAX_ROWS:
        raise InputError(str(too_many(name)))
    rows = [record(item, f"{name}, item {number}") for number, item in enumerate(items, 1)]
    for row in rows:
        for key, _ in row.fields:
            if key not in FIELDS:
                raise row.fault(unknown("key", key, FIELDS))
    return rows


def _is_demo(row: Row) -> bool:
    if row.has("demo") and row.get("demo") not in (True, False):
        raise row.fault(f"'demo' should be True or False, got {row.get('demo')!r:.80}")
    return row.has("demo") and bool(row.get("demo"))


def _drafts(
    entry: GradedEntry, rows: Sequence[Row], names: Sequence[str], *, demo: bool, has_gold: bool = True
) -> list[Draft]:
    choices = iter(choices_of([row for row in rows if row.has("choices")], ["choices"]))
    none = Choices(options={})
    return [
        _draft(entry, row, next(choices) if row.has("choices") else none, names, demo=demo, has_gold=has_gold)
        for row in rows
    ]


def _draft(
    entry: GradedEntry, row: Row, choices: Choices, names: Sequence[str], *, demo: bool, has_gold: bool
) -> Draft:
    history, question = question_of(row, "question")
    target = target_of(row, "answer", entry.grader, entry.target_is) if has_gold else Target([""])
    others = filter(None, row.texts("accepted")) if row.has("accepted") else ()
    state = mapped_state(row, names)
    try:
        meta = json.loads(json.dumps(dict(row.get("meta")), allow_nan=False)) if row.has("meta") else {}
    except (TypeError, ValueError) as error:
        raise row.fault(f"'meta' should be a mapping of JSON values ({describe(error)})") from None
    instance = Instance(
        id=row.optional("id"),
        question=question,
        gold=target.answers[0],
        history=history,
        accepted=(*target.answers[1:], *others),
        options=choices.options,
        solution=optional_text(row, "solution") or target.working,
        meta=meta,
        cluster=row.optional("cluster") or None,
        place=row.place,
        state=state if demo else {},  # a test question's values could be a step toward its answer
    )
    return Draft(row=row, instance=instance, own_keys=choices.own_keys)
