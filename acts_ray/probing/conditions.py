"""The conditions of a study: what is recorded, patched or ablated, and on how many instances."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from acts_ray.hashing import digest, shuffled
from acts_ray.heads.anatomy import Edit, Shape

if TYPE_CHECKING:
    from acts_ray.job.heads import Study

Control = Literal["random", "same_layer", "mlp"]
CONTROLS: tuple[Control, ...] = get_args(Control)
REPLYING = ("few", "many", "patch", "ablate")  # the other kinds only read the prompt

Parts = tuple[tuple[int, int], ...]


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


def before_selection(study: "Study") -> list[Condition]:
    settings, held_out = study.settings, _held_out(study)
    return [
        Condition(digest("random_tokens", study.model.identity), "random_tokens", None, 0),
        _condition(study, "many", settings.many, len(study.dataset.hashes)),
        _condition(study, "few", settings.few, held_out),
        *(
            _condition(study, "induction", demos, min(held_out, settings.induction_instances))
            for demos in settings.induction or ()
        ),
    ]


def after_selection(study: "Study", selected: Sequence[tuple[int, int]]) -> list[Condition]:
    if not selected:
        return []
    settings, heads = study.settings, tuple(sorted(selected))
    targets = list(_targets(study, heads))
    return [
        *(
            _condition(study, "attention", demos, 1, "selected", edit=Edit(heads))
            for demos in (settings.few, settings.many)
        ),
        *(_condition(study, "patch", settings.few, _held_out(study), *target) for target in targets),
        *(_condition(study, "ablate", settings.many, _held_out(study), *target) for target in targets),
    ]


def control(name: Control, selected: Parts, shape: Shape, *seed: object) -> Edit:
    """As many heads as are selected, none of them selected; or as many MLP dimensions as they have, in their layers."""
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


def _targets(study: "Study", selected: Parts) -> Iterator[tuple[str, int | None, int | None, Edit]]:
    settings, shape = study.settings, study.shape
    yield "selected", None, None, Edit(selected)
    for name, draw in product(settings.controls, range(settings.draws)):
        yield name, draw, None, control(name, selected, shape, settings.seed, draw)
    everything = tuple(product(range(shape.layers), range(shape.heads)))
    heads = {"selected": selected, "all": everything, "none": ()}[settings.by_layer]
    for layer in sorted({layer for layer, _ in heads}):
        yield "layer", None, layer, Edit(tuple(head for head in heads if head[0] == layer))


def _condition(
    study: "Study",
    kind: str,
    demos: int,
    instances: int,
    target: str | None = None,
    draw: int | None = None,
    layer: int | None = None,
    edit: Edit = Edit(),  # noqa: B008 (a tuple)
) -> Condition:
    prompts = [study.groups[demos].id, *([study.groups[study.settings.many].id] if kind == "patch" else [])]
    name = digest(kind, prompts, study.answer if kind in REPLYING else 0, target, draw, layer, edit)
    return Condition(name, kind, demos, instances, target, draw, layer, *edit)


def _held_out(study: "Study") -> int:
    return (len(study.dataset.hashes) + 1) // 2
