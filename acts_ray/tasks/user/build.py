"""Makes a task from a user's rows, whether a file, the Hub or a function gave them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.tasks.entry import Entry, Places, Text
from acts_ray.tasks.instances import (
    MAX_CHOICES,
    identified,
    laid_out,
    lazy_pool,
    lettered,
    listed_options,
    revision_of,
    sample,
    with_options,
)
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task
from acts_ray.tasks.user.answers import choice_golds, label_gold, label_set, number_gold

GRADERS = ("number", "math", "choice", "span", "label", "exact")


class GradedEntry(Entry):
    grader: Text
    metric: Literal["accuracy", "f1"] = "accuracy"
    labels: list[Text] | None = None
    target_is: Literal["letter", "text", "index0", "index1"] | None = None
    pool: Text | None = None


@dataclass(frozen=True)
class Draft:
    """An instance whose gold is still the target as typed, and the row that it came from."""

    row: Row
    instance: Instance


def check_grader(entry: GradedEntry, places: Places) -> None:
    if plugins.is_plugin(entry.grader):
        with at("grader"):
            plugins.load(entry.grader, places.folder)
    elif entry.grader not in GRADERS:
        raise InputError(unknown("grader", entry.grader, [*GRADERS, "module:function"]), "grader")
    elif entry.metric == "f1" and entry.grader != "span":
        raise InputError("only the `span` grader, or your own, gives an F1 score", "metric")
    if entry.labels is not None and entry.grader != "label":
        raise InputError("`labels` is for the `label` grader", "labels")
    if entry.pool and not places.resolve(entry.pool).is_file():
        raise InputError(f"there is no file {places.resolve(entry.pool)}", "pool")


def options_of(row: Row, texts: Sequence[str]) -> dict[str, str]:
    """Lettered choices. A row may have fewer than the others, but a gap would shift the letters after it."""
    filled = [text for text in texts if text]
    if filled != list(texts[: len(filled)]):
        raise row.fault(f"choice {texts.index('') + 1} is empty, but a later one is not")
    if not 2 <= len(filled) <= MAX_CHOICES:
        raise row.fault(f"a question needs 2 to {MAX_CHOICES} choices, got {len(filled)}")
    return lettered(filled)


def build_task(
    entry: GradedEntry,
    name: str,
    drafts: Sequence[Draft],
    demos: Callable[[], Iterable[Draft]] | None,
    state: Sequence[str],
) -> Task:
    if not drafts:
        raise InputError(f"{entry.name} has no test questions")
    labels = label_set([draft.instance.gold for draft in drafts], entry.labels) if entry.grader == "label" else {}
    _check_ids(drafts)
    whole = identified(_finish(entry, drafts, labels))

    def load_pool() -> list[Instance]:
        with at("pool"):
            return _finish(entry, list(demos()), labels) if demos else []

    repeats = len(whole) - len({(instance.history, instance.question) for instance in whole})
    return Task(
        name=name,
        grader=entry.grader,
        instances=sample(whole, entry.limit),
        revision=revision_of(whole),
        pool=lazy_pool(load_pool, whole) if demos else None,
        metric=entry.metric,
        notes=(f"rows that repeat an earlier question, and count as instances: {repeats:,}",) if repeats else (),
        state=tuple(state),
    )


def _check_ids(drafts: Sequence[Draft]) -> None:
    first: dict[str, Draft] = {}
    for draft in drafts:
        if draft.instance.id and (other := first.setdefault(draft.instance.id, draft)) is not draft:
            raise draft.row.fault(f"the id {draft.instance.id!r:.80} is already used at {other.row.place}")


def _finish(entry: GradedEntry, drafts: Sequence[Draft], labels: Mapping[str, str]) -> list[Instance]:
    if entry.grader == "choice" or any(draft.instance.options for draft in drafts):
        for draft in drafts:
            if entry.grader != "choice" and not plugins.is_plugin(entry.grader):
                raise InputError(f"questions with choices need `grader: choice`, not {entry.grader!r}", "grader")
            if not draft.instance.options:
                raise draft.row.fault("the question has no choices")
        golds = choice_golds([(d.row, d.instance.gold, d.instance.options) for d in drafts], entry.target_is)
        return [_with_choices(draft.instance, gold) for draft, gold in zip(drafts, golds, strict=True)]
    if entry.target_is:
        raise InputError("`target_is` is for questions with choices", "target_is")
    if entry.grader == "label":
        options = dict.fromkeys(labels.values(), "")
        return [replace(d.instance, gold=label_gold(d.row, d.instance.gold, labels), options=options) for d in drafts]
    if entry.grader == "number":
        return [replace(d.instance, gold=number_gold(d.row, d.instance.gold)) for d in drafts]
    return [draft.instance for draft in drafts]


def _with_choices(instance: Instance, gold: str) -> Instance:
    layout = [*(instance.layout or laid_out(instance.question)), listed_options(instance.options)]
    return replace(instance, gold=gold, question=with_options(instance.question, instance.options), layout=layout)
