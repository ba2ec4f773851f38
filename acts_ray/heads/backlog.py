"""The units of head work that have no stored trial yet."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from acts_analysis.heads.trials import covered
from acts_ray.heads.conditions import Condition
from acts_ray.heads.plan import Study
from acts_ray.heads.store import Store
from acts_ray.heads.work import NO_CASE, Frame, HeadItem, trial_id


def missing(store: Store, wanted: Iterable[tuple[Study, Sequence[Condition]]]) -> list[HeadItem]:
    """The units of one prefix are listed together. Studies may share a condition, which runs once."""
    units: list[HeadItem] = []
    seen: set[str] = set()
    for study, conditions in wanted:
        new = [condition for condition in conditions if condition.id not in seen]
        seen.update(condition.id for condition in new)
        units += _units(store, study, new)
    return units


def _units(store: Store, study: Study, conditions: Sequence[Condition]) -> Iterator[HeadItem]:
    patches = [condition for condition in conditions if condition.kind == "patch"]
    together = [[condition] for condition in conditions if condition.kind != "patch"]
    if patches:
        together.append(patches)
    frame = cache(partial(_frame, study))
    for members in together:
        first = members[0]
        cases = {"": NO_CASE} if first.demos is None else {case.hash: case for case in study.groups[first.demos].cases}
        for instance in covered(first.instances, study.dataset.hashes, study.settings.seed):
            ids = {trial_id(condition, instance): condition for condition in members}
            if due := [condition for name, condition in ids.items() if name not in store]:
                yield HeadItem(frame(first.demos), cases[instance], due, not store.failed.isdisjoint(ids))


def _frame(study: Study, demos: int | None) -> Frame:
    if demos is None:
        return Frame(names={"model": study.model.name})
    group, donor = study.groups[demos], study.groups[study.settings.many]
    return Frame(
        names=study.names,
        framing=group.chat_format.framing,
        prefix=group.prefix(0),
        stop=group.stop,
        answer=study.answer,
        donor=donor.prefix(0),
    )
