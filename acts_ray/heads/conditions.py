"""The conditions of a study: what is recorded, patched or ablated, and on how many instances."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from acts_ray.heads.model.anatomy import Edit, Shape
from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.schema import Control, HeadsEntry
from acts_ray.support.hashing import digest, shuffled

REPLYING = ("few", "many", "patch", "ablate")  # the other kinds only read the prompt

Parts = tuple[tuple[int, int], ...]


@dataclass(eq=False, kw_only=True)
class Design:
    """All that decides the conditions of a study."""

    model: Model  # on the torch engine
    shape: Shape
    dataset: Dataset
    settings: HeadsEntry
    answer: int
    groups: dict[int, Group]  # by number of demonstrations


class Target(NamedTuple):
    """What a condition records or changes."""

    name: str | None = None
    edit: Edit = Edit()
    draw: int | None = None
    layer: int | None = None


class Condition(NamedTuple):
    id: str
    kind: str  # one of REPLYING, `induction`, `random_tokens` or `attention`
    demos: int | None
    instances: int  # taken from the evaluation half first; 0: one trial, of no instance
    target: str | None = None  # `selected`, a control, or `layer`
    draw: int | None = None
    layer: int | None = None
    heads: Parts = ()
    mlp: Parts = ()


def count(conditions: Iterable[Condition]) -> int:
    return sum(condition.instances or 1 for condition in conditions)


def before_selection(study: Design) -> list[Condition]:
    settings, held_out = study.settings, _held_out(study)
    return [
        Condition(id=digest("random_tokens", study.model.identity), kind="random_tokens", demos=None, instances=0),
        _condition(study, "many", settings.many, len(study.dataset.hashes)),
        _condition(study, "few", settings.few, held_out),
        *(
            _condition(study, "induction", demos, min(held_out, settings.induction_instances))
            for demos in settings.induction or ()
        ),
    ]


def after_selection(study: Design, selected: Sequence[tuple[int, int]]) -> list[Condition]:
    if not selected:
        return []
    settings, heads = study.settings, tuple(sorted(selected))
    targets = list(_targets(study, heads))
    return [
        *(
            _condition(study, "attention", demos, 1, Target("selected", Edit(heads)))
            for demos in (settings.few, settings.many)
        ),
        *(_condition(study, "patch", settings.few, _held_out(study), target) for target in targets),
        *(_condition(study, "ablate", settings.many, _held_out(study), target) for target in targets),
    ]


def control(name: Control, selected: Parts, shape: Shape, *seed: object) -> Edit:
    """Draw as many other heads as are selected, or as many MLP dimensions as those have, in their layers."""
    if name == "mlp":
        dimensions = [
            (layer, dimension)
            for layer, heads in Counter(layer for layer, _ in selected).items()
            for dimension in shuffled(range(shape.hidden_size), name, layer, *seed)[: heads * shape.head_size]
        ]
        return Edit(mlp=tuple(sorted(dimensions)))
    others = shuffled(set(product(range(shape.layers), range(shape.heads))) - set(selected), name, *seed)
    if name == "random":
        return Edit(tuple(sorted(others[: len(selected)])))
    # A layer with too few other heads borrows from the nearest, once every layer has had its own.
    wanting, chosen = [layer for layer, _ in selected], []
    for distance in range(shape.layers):
        for layer in list(wanting):
            if head := next((head for head in others if abs(head[0] - layer) == distance), None):
                others.remove(head)
                wanting.remove(layer)
                chosen.append(head)
    return Edit(tuple(sorted(chosen)))


def _targets(study: Design, selected: Parts) -> Iterator[Target]:
    settings, shape = study.settings, study.shape
    yield Target("selected", Edit(selected))
    for name, draw in product(settings.controls, range(settings.draws)):
        yield Target(name, control(name, selected, shape, settings.seed, draw), draw=draw)
    everything = tuple(product(range(shape.layers), range(shape.heads)))
    heads = {"selected": selected, "all": everything, "none": ()}[settings.by_layer]
    for layer in sorted({layer for layer, _ in heads}):
        yield Target("layer", Edit(tuple(head for head in heads if head[0] == layer)), layer=layer)


def _condition(study: Design, kind: str, demos: int, instances: int, target: Target | None = None) -> Condition:
    name, edit, draw, layer = target or Target()
    prompts = [study.groups[demos].id, *([study.groups[study.settings.many].id] if kind == "patch" else [])]
    return Condition(
        id=digest(kind, prompts, study.answer if kind in REPLYING else 0, name, draw, layer, edit),
        kind=kind,
        demos=demos,
        instances=instances,
        target=name,
        draw=draw,
        layer=layer,
        heads=edit.heads,
        mlp=edit.mlp,
    )


def _held_out(study: Design) -> int:
    return (len(study.dataset.hashes) + 1) // 2
