"""A user's task from a file or a Hub data set, described by the names of its columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import expand
from acts_ray.tasks.entry import Name, Places, Text, task_name
from acts_ray.tasks.instances import cluster_of, laid_out
from acts_ray.tasks.readers.files import check_keys, file_rows
from acts_ray.tasks.readers.hub import Hub, rows_as_typed
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task
from acts_ray.tasks.user.build import Draft, GradedEntry, build_task, check_grader, check_without_gold
from acts_ray.tasks.user.cells import intact_text, optional_text
from acts_ray.tasks.user.chats import question_of
from acts_ray.tasks.user.choices import Choices, choices_of
from acts_ray.tasks.user.state import name_fault, state_of
from acts_ray.tasks.user.targets import Target, target_of

Columns = Annotated[list[Name], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]

_TOTALS = ("total", "totals", "grand total", "sum", "average")


class TableEntry(GradedEntry):
    path: Text | None = None
    hub: Text | None = None
    revision: Name | None = None
    config: Text | None = None
    split: Text = "test"
    pool_split: Text | None = None
    input: Text = "question"
    target: Text | None = "answer"
    context: Text | None = None
    id: Text | None = None
    solution: Text | None = None
    cluster: Text | None = None
    choices: Columns | None = None
    strata: Columns | None = None
    state: Columns | None = None
    encoding: Text | None = None
    columns: Annotated[list[Name], Field(min_length=1)] | None = None
    sheet: Name | None = None

    @property
    def used_columns(self) -> list[str]:
        named = [self.input, self.target, self.context, self.id, *(self.choices or ()), *(self.strata or ())]
        return [name for name in [*named, self.solution, self.cluster, *(self.state or ())] if name]


def load_table(given: Mapping[str, object], places: Places) -> list[Task]:
    entries = expand(TableEntry, given)
    lists = [key for key, value in given.items() if isinstance(value, list) and key != "limit"]
    axes = [key for key in lists if not isinstance(getattr(entries[0], key), list)]
    tasks = []
    for entry in entries:
        shown = entry.changed(["config", "split"]) | {key: getattr(entry, key) for key in axes}
        tasks.append(_load(entry, task_name(entry.name, shown), places))
    return tasks


def _load(entry: TableEntry, name: str, places: Places) -> Task:
    check_grader(entry, places)
    if bool(entry.path) == bool(entry.hub):
        raise InputError("give either `path` or `hub`", "hub")
    if entry.pool and entry.pool_split:
        raise InputError("give either `pool` or `pool_split`", "pool_split")
    if not entry.target:
        check_without_gold(entry, ["pool", "pool_split", "target_is", "metric", "solution"])
    if entry.state is not None and (fault := name_fault(entry.state)):
        has_space = any(" " in name for name in entry.state)
        raise InputError(f"{fault}; an underscore matches a space in a column's name" if has_space else fault, "state")
    path = places.resolve(entry.path) if entry.path else None
    has_splits = path is None or path.is_dir()
    if not has_splits and (key := min(entry.changed(["config", "split", "pool_split"]), default=None)):
        raise InputError(f"`{key}` is for a Hub data set or a folder that holds one, not for a file", key)
    if has_splits and (key := min(entry.changed(["encoding", "columns", "sheet"]), default=None)):
        raise InputError(f"`{key}` is for a file, not for a Hub data set or a folder", key)
    if path and not has_splits:
        check_keys(entry, path)

    def split_rows(split: str) -> Iterator[Row]:
        hub = Hub(entry.hub or "", entry.config, split, revision=entry.revision)
        return rows_as_typed(hub, places.commits, path, entry.used_columns)

    def demos() -> list[Draft]:
        if entry.pool:
            return _drafts(entry, file_rows(places.resolve(entry.pool), entry.used_columns, _of_pool(entry)), demo=True)
        return _drafts(entry, split_rows(entry.pool_split or ""), demo=True)

    with at("path" if path else "hub"):
        rows = file_rows(path, entry.used_columns, entry) if path and not has_splits else split_rows(entry.split)
        drafts = _drafts(entry, rows, demo=False)
    return build_task(entry, name, drafts, demos if entry.pool or entry.pool_split else None, entry.state or ())


def _of_pool(entry: TableEntry) -> TableEntry:
    """The pool is laid out as the test file is, but its sheet need not have the same name."""
    return entry.model_copy(update={"sheet": None})


def _drafts(entry: TableEntry, given: Iterable[Row], *, demo: bool) -> list[Draft]:
    rows = list(given)
    choices = choices_of(rows, entry.choices) if entry.choices else [Choices(options={})] * len(rows)
    drafts = [_draft(entry, row, own, demo=demo) for row, own in zip(rows, choices, strict=True)]
    _refuse_totals(drafts)
    # Only demonstrations show a solution or a state, and only test questions have strata: the other may lack them.
    if entry.solution and (demo or not (entry.pool or entry.pool_split)):
        _require(drafts, entry.solution)
    for name in filter(None, (entry.state or ()) if demo else [*(entry.strata or ()), entry.cluster]):
        _require(drafts, name)
    if not demo and len({draft.instance.cluster for draft in drafts}) == 1 and drafts[0].instance.cluster:
        if entry.cluster:
            raise drafts[0].row.fault(
                f"{entry.cluster!r} is the same in every row, and an interval needs several clusters"
            )
        # A context that all questions have is part of the task, and not a passage that was drawn.
        return [replace(draft, instance=replace(draft.instance, cluster=None)) for draft in drafts]
    return drafts


def _refuse_totals(drafts: list[Draft]) -> None:
    for last in drafts[1:][-1:]:
        question, gold = last.instance.question, last.instance.gold
        if last.row.origin.flat and question.lower().rstrip(":") in _TOTALS and gold[-1:].isdigit():
            raise last.row.fault(f"{question!r} looks like a spreadsheet's summary, and not a question; remove the row")


def _require(drafts: list[Draft], name: str) -> None:
    """JSON rows may leave out an optional field, but a field that none has is a typo."""
    if drafts and not any(draft.row.has(name) for draft in drafts):
        drafts[0].row.get(name)


def _draft(entry: TableEntry, row: Row, choices: Choices, *, demo: bool) -> Draft:
    (history, question), layout, context = question_of(row, entry.input), [], ""
    if entry.context and (context := intact_text(row, row.get(entry.context), entry.context)):
        question, layout = f"{context}\n\n{question}", laid_out(question, passages=[context])
    target = target_of(row, entry.target, entry.grader, entry.target_is) if entry.target else Target([""])
    instance = Instance(
        id=(row.optional(entry.id) if demo else row.text(entry.id)) if entry.id else "",
        question=question,
        gold=target.answers[0],
        history=history,
        accepted=tuple(target.answers[1:]),
        options=choices.options,
        solution=optional_text(row, entry.solution) if entry.solution else target.working,
        meta={name: value for name in entry.strata or () if (value := row.optional(name))},
        cluster=(row.optional(entry.cluster) or None) if entry.cluster else cluster_of(context),
        place=row.place,
        layout=layout,
        state=state_of(row, entry.state or ()) if demo else {},
    )
    return Draft(row=row, instance=instance, own_keys=choices.own_keys)
