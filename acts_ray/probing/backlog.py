"""The units of head work that have no stored trial yet."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from acts_analysis.heads.trials import covered
from acts_ray.job.heads import Study
from acts_ray.probing.conditions import Condition
from acts_ray.probing.store import Store
from acts_ray.probing.work import NO_CASE, Frame, HeadWork, trial_id


def missing(store: Store, wanted: Iterable[tuple[Study, Sequence[Condition]]]) -> list[HeadWork]:
    """In an order that keeps the units of one prefix together. Studies may share a condition, which runs once."""
    units: list[HeadWork] = []
    seen: set[str] = set()
    for study, conditions in wanted:
        new = [condition for condition in conditions if condition.id not in seen]
        seen.update(condition.id for condition in new)
        units += _units(store, study, new)
    return units


def _units(store: Store, study: Study, conditions: Sequence[Condition]) -> Iterator[HeadWork]:
    patches = [condition for condition in conditions if condition.kind == "patch"]
    together = [[condition] for condition in conditions if condition.kind != "patch"] + [patches] * bool(patches)
    frame = cache(partial(_frame, study))
    for members in together:
        first = members[0]
        cases = {"": NO_CASE} if first.demos is None else {case.hash: case for case in study.groups[first.demos].cases}
        for instance in covered(first.instances, study.dataset.hashes, study.settings.seed):
            ids = {trial_id(condition, instance): condition for condition in members}
            if due := [condition for name, condition in ids.items() if name not in store]:
                yield HeadWork(frame(first.demos), cases[instance], due, not store.failed.isdisjoint(ids))


def _frame(study: Study, demos: int | None) -> Frame:
    if demos is None:
        return Frame({"model": study.model.name})
    group, donor = study.groups[demos], study.groups[study.settings.many]
    return Frame(study.names, group.prefix(0), group.stop, study.answer, donor.prefix(0))
