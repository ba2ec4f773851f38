"""Fixes what a certificate rests on, the order and the bars, and refuses a change that would void it."""

from collections.abc import Collection, Sequence

from acts_analysis.io.tuning import Batch, Contest, Round
from acts_ray.runs.tune.field import Field
from acts_ray.support.errors import InputError
from acts_ray.support.hashing import digest


def agree_terms(field: Field, earlier: Sequence[Contest], seen: Collection[tuple[str, str]]) -> Contest:
    """Give the field's contest, going on from any earlier one. `seen` has each stored configuration and instance."""
    task, (group, baseline) = field.dataset.task, field.configs[field.baseline]
    terms = {
        "labels": field.has_labels,
        "seeds": [baseline.seeds, group.job.seeds],
        "orderings": group.job.orderings,
        "grader": [task.grader, field.dataset.grader_version],
        "seed": field.settings.seed,
    }
    fresh = Contest(
        model=field.model.name,
        task=task.name,
        baseline=field.baseline,
        terms=terms,
        order=[],
        rubrics=[],
        rounds=[],
        max_loss=field.settings.max_loss,
        cost=field.cost,
    )
    contest = next((each for each in earlier if is_same(each, fresh)), fresh)
    if contest is fresh and any(config in field.configs for config, _ in seen):
        raise _void(contest, "its policies have met these instances under another name and baseline")
    rubrics = {case.hash: case.rubric for case in group.cases}
    _check_unchanged(contest, fresh, rubrics)
    units = field.units()
    placed = {instance for place in contest.order for instance in place}
    firsts = {place[0] for place in contest.order}
    if any(len(firsts.intersection(unit)) > 1 for unit in units):
        raise _void(contest, "instances that it counted apart are now one cluster")
    # A new instance that repeats an earlier one, or joins its cluster, is left out: a judged place never changes.
    new = sorted(
        (unit for unit in units if placed.isdisjoint(unit)), key=lambda unit: digest("order", terms["seed"], unit)
    )
    rounds, known = list(contest.rounds), {config for each in contest.rounds for config in each.configs}
    if joining := [config for config in field.candidates if config not in known]:
        touched = {instance for config, instance in seen if config in known or config == contest.baseline}
        start = max((at + 1 for at, place in enumerate(contest.order) if not touched.isdisjoint(place)), default=0)
        rounds.append(Round(configs=joining, start=start))
    hashes = contest.rubrics + [_hash(unit, rubrics) for unit in new]
    order = contest.order + new
    batches = contest.batches + [Batch(end=len(order), revision=task.revision)] * bool(new)
    return fresh.model_copy(update={"order": order, "rubrics": hashes, "batches": batches, "rounds": rounds})


def is_same(one: Contest, other: Contest) -> bool:
    """Say whether two records are of one model and task. A new name must not make a new contest."""
    if one.baseline == other.baseline or (one.model, one.task) == (other.model, other.task):
        return True
    return other.baseline in {config for each in one.rounds for config in each.configs}


def _check_unchanged(contest: Contest, fresh: Contest, rubrics: dict[str, str]) -> None:
    if contest.baseline != fresh.baseline:
        raise _void(contest, "its baseline, or that one's model, prompt, sampling or budget, has changed")
    for key in (key for key in fresh.terms if contest.terms[key] != fresh.terms[key]):
        raise _void(contest, f"its `{key}` has changed")
    for place, before in zip(contest.order, contest.rubrics, strict=True):
        if not rubrics.keys() >= set(place):
            raise _void(contest, "an instance has left the task, or has changed")
        if _hash(place, rubrics) != before:
            raise _void(contest, "a gold answer has changed")


def _hash(place: Sequence[str], rubrics: dict[str, str]) -> str:
    return digest([rubrics[instance] for instance in place])[:8]


def _void(contest: Contest, cause: str) -> InputError:
    return InputError(
        f"the tune of {contest.model} on {contest.task} cannot go on, since {cause}. That would void its certificate, "
        "so give --out a new folder"
    )
