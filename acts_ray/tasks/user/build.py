"""Makes a task from a user's rows, whether a file, the Hub or a function gave them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from acts_analysis.io.files.decimals import numbers_with_points, refuse_decimal_commas
from acts_analysis.io.metrics import NO_GOLD
from acts_analysis.support.names import near_twins
from acts_ray.grading import GRADERS
from acts_ray.support import plugins
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.tasks.entry import Entry, Name, Places, Text
from acts_ray.tasks.instances import (
    identified,
    laid_out,
    lazy_pool,
    listed_options,
    revision_of,
    sample,
    with_options,
)
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Standard, Task
from acts_ray.tasks.user.answers import Case, choice_golds, label_gold, label_set
from acts_ray.tasks.user.choices import choices_within


class GradedEntry(Entry):
    grader: Text
    metric: Literal["accuracy", "f1"] = "accuracy"
    labels: list[Name] | None = None
    target_is: Literal["letter", "text", "index0", "index1", "any", "rubric"] | None = None
    rubric: Text | None = None
    pool: Text | None = None


@dataclass(frozen=True, kw_only=True)
class Draft:
    """An instance whose gold is still the target as typed, and the row that it came from."""

    row: Row
    instance: Instance
    own_keys: Sequence[str] = ()  # the numbers that the row gives its options


def check_grader(entry: GradedEntry, places: Places) -> None:
    if plugins.is_plugin(entry.grader):
        with at("grader"):
            plugins.load(entry.grader, places.folder)
    elif entry.grader not in (*GRADERS, "judge"):
        raise InputError(unknown("grader", entry.grader, [*GRADERS, "judge", "module:function"]), "grader")
    elif entry.metric == "f1" and entry.grader != "span":
        raise InputError("only the `span` grader, or your own, gives an F1 score", "metric")
    if entry.labels is not None and entry.grader != "label":
        raise InputError("`labels` is for the `label` grader", "labels")
    if entry.grader != "judge" and (entry.rubric or entry.target_is == "rubric"):
        raise InputError("a rubric is for `grader: judge`", "rubric" if entry.rubric else "target_is")
    if entry.target_is == "any" and entry.grader in ("choice", "label"):
        raise InputError(f"the `{entry.grader}` grader takes one answer for each question", "target_is")
    if entry.pool and not places.resolve(entry.pool).is_file():
        raise InputError(f"there is no file {places.resolve(entry.pool)}", "pool")


def check_without_gold(entry: GradedEntry, idle: Iterable[str]) -> None:
    """`idle` are the keys that mean something only beside a gold answer."""
    for key in entry.changed(idle):
        raise InputError("has no effect with `target: null`, which gives no gold answers", key)
    if entry.grader == "judge" and not entry.rubric:
        raise InputError("with `target: null`, the judge needs a `rubric` to grade by", "grader")
    if entry.grader == "label" and not entry.labels:
        raise InputError("with `target: null`, the `label` grader needs a list of all the `labels`", "grader")


def build_task(
    entry: GradedEntry,
    name: str,
    drafts: Sequence[Draft],
    demos: Callable[[], Iterable[Draft]] | None,
    state: Sequence[str],
) -> Task:
    if not drafts:
        raise InputError(f"{entry.name} has no test questions")
    standard = Standard(gold_is_rubric=entry.target_is == "rubric", rubric=entry.rubric)
    if standard.gold_is_rubric and demos:
        raise InputError("a demonstration shows its target as the reply, and here that is a rubric", "pool")
    if entry.rubric and not any(draft.instance.gold for draft in drafts):
        drafts = [replace(draft, instance=replace(draft.instance, gold=entry.rubric)) for draft in drafts]
        standard = Standard(gold_is_rubric=True)
    golds = [draft.instance.gold for draft in drafts if draft.instance.gold]
    labels = label_set(golds, entry.labels) if entry.grader == "label" else {}
    _check_ids(drafts)
    whole = identified((_finish if golds else _without_gold)(entry, drafts, labels))

    def load_pool() -> list[Instance]:
        with at("pool"):
            return _finish(entry, list(demos()), labels) if demos else []

    return Task(
        name=name,
        grader=entry.grader,
        instances=sample(whole, entry.limit),
        revision=revision_of(whole),
        pool=lazy_pool(load_pool, whole) if demos else None,
        metric=entry.metric if golds else NO_GOLD,
        standard=standard,
        notes=tuple(_notes(whole)),
        state=tuple(state),
    )


def _notes(whole: Sequence[Instance]) -> Iterator[str]:
    if repeats := len(whole) - len({(instance.history, instance.question) for instance in whole}):
        yield f"rows that repeat an earlier question, and count as instances: {repeats:,}"
    for name in dict.fromkeys(name for instance in whole for name in instance.meta):
        if twins := near_twins(value for instance in whole if isinstance(value := instance.meta.get(name), str)):
            yield f"{name!r} has both {twins[0]!r:.60} and {twins[1]!r:.60}, which count as two strata"


def _check_ids(drafts: Sequence[Draft]) -> None:
    first: dict[str, Draft] = {}
    for draft in drafts:
        if draft.instance.id and (other := first.setdefault(draft.instance.id, draft)) is not draft:
            raise draft.row.fault(f"the id {draft.instance.id!r:.80} is already used at {other.row.place}")


def _finish(entry: GradedEntry, drafts: Sequence[Draft], labels: Mapping[str, str]) -> list[Instance]:
    if entry.grader == "choice" or any(draft.instance.options for draft in drafts):
        return _with_choices(entry, drafts)
    if entry.target_is not in (None, "text", "any", "rubric"):
        raise InputError(f"`target_is: {entry.target_is}` is for questions with choices", "target_is")
    if entry.grader == "label":
        options = dict.fromkeys(labels.values(), "")
        return [replace(d.instance, gold=label_gold(d.row, d.instance.gold, labels), options=options) for d in drafts]
    return with_decimal_points(drafts, entry.grader, entry.target_is)


def with_decimal_points(drafts: Sequence[Draft], grader: str, target_is: str | None) -> list[Instance]:
    """Turn the decimal commas of gold numbers into points, and refuse those that can be read two ways."""
    answers = [(d.row, text) for d in drafts for text in (d.instance.gold, *d.instance.accepted)]
    if grader == "number":
        numbers = iter(numbers_with_points(answers))
        return [
            replace(d.instance, gold=next(numbers), accepted=tuple(islice(numbers, len(d.instance.accepted))))
            for d in drafts
        ]
    if grader == "math" and target_is != "text":
        refuse_decimal_commas(answers)
    return [draft.instance for draft in drafts]


def _without_gold(entry: GradedEntry, drafts: Sequence[Draft], labels: Mapping[str, str]) -> list[Instance]:
    if entry.grader == "choice" or any(draft.instance.options for draft in drafts):
        return _all_showing_choices(entry, drafts)
    return [replace(draft.instance, options=dict.fromkeys(labels.values(), "")) for draft in drafts]


def _all_showing_choices(entry: GradedEntry, drafts: Sequence[Draft]) -> list[Instance]:
    if entry.grader != "choice" and not plugins.is_plugin(entry.grader):
        raise InputError(f"questions with choices need `grader: choice`, not {entry.grader!r}", "grader")
    if entry.target_is == "any":
        raise InputError("a question with choices takes one answer", "target_is")
    return list(map(_showing_choices, drafts))


def _with_choices(entry: GradedEntry, drafts: Sequence[Draft]) -> list[Instance]:
    instances = _all_showing_choices(entry, drafts)
    cases = [
        Case(row=draft.row, target=instance.gold, options=instance.options, own_keys=draft.own_keys)
        for draft, instance in zip(drafts, instances, strict=True)
    ]
    golds = choice_golds(cases, entry.target_is)
    return [replace(instance, gold=gold) for instance, gold in zip(instances, golds, strict=True)]


def _showing_choices(draft: Draft) -> Instance:
    """Add the choices to the question, unless it lists them itself."""
    instance, own = draft.instance, choices_within(draft.instance.question)
    if not instance.options and not own:
        raise draft.row.fault(
            "the question has no choices; name them in `choices:`, as one column or a list of columns, "
            "or list them in the question as A. and B."
        )
    if not instance.options or own == instance.options:
        return replace(instance, options=own)
    if sorted(own.values()) == sorted(instance.options.values()):
        raise draft.row.fault("the question lists its choices in another order than `choices` does")
    layout = [*(instance.layout or laid_out(instance.question)), listed_options(instance.options)]
    return replace(instance, question=with_options(instance.question, instance.options), layout=layout)
