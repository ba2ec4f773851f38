"""What is allowed in a job, but may not be what its author meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.schema import JobFile
from acts_ray.prompts.overflow import SKIPPED, WHOLE

_MOST_NAMED = 5


def find_warnings(
    job: JobFile, models: Sequence[Model], datasets: Sequence[Dataset], groups: list[Group]
) -> Iterator[str]:
    """A warning may come more than once."""
    yield from (
        f"{model.name} is simulated: its results say nothing of any model" for model in models if model.simulated
    )
    yield from (warning for model in models for warning in model.warnings)
    if job.seeds > 1 and any(not config.sampling.temperature for group in groups for config in group.configs):
        yield "greedy configurations run with one seed, since others could not differ"
    yield from filter(None, (variant.traits.warning for group in groups for variant in group.variants))
    for dataset in datasets:
        task, own = dataset.task, [group for group in groups if group.dataset is dataset]
        yield from (f"{task.name}: {note}" for note in (*task.notes, *task.gaps))
        shows_work = [group for group in own if group.style.parts]
        if not all(demo.solution for group in shows_work for demo in group.demos):
            yield f"{task.name}: demonstrations with no worked solution show only their answer"
    yield from _overflows(groups)
    yield from _unrated(groups)


def _unrated(groups: list[Group]) -> Iterator[str]:
    """Planning checks that the replies fit within `budget.total`, but their ratings may not."""
    for group in groups:
        for config, variant in zip(group.configs, group.variants, strict=True):
            if config.total is None or variant.traits.pick != "verifier":
                continue
            chat_format = group.format_for(variant)
            rating = (
                group.verifier_context(config.verifier, config.answer) if config.verifier else chat_format.rating_tokens
            )
            reply = chat_format.longest_closing + config.answer + rating
            if group.longest(variant) + variant.bound.answers * reply > config.total:
                yield f"{config.label} draws fewer replies where budget.total cannot pay for all with their ratings"


def _overflows(groups: list[Group]) -> Iterator[str]:
    """Give one line for each fate, with the fewest demonstrations at which each task meets it."""
    fewest: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for group in sorted(groups, key=lambda group: len(group.demos)):
        if (cuts := group.cuts) is None:
            continue
        fates = {
            "are skipped": cuts == SKIPPED,
            "lose demonstrations": (cuts < WHOLE) & (cuts != SKIPPED),
            "are shortened": cuts > WHOLE,
        }
        for fate in (fate for fate, where in fates.items() if where.any()):
            fewest[fate].setdefault(group.dataset.task.name, len(group.demos))
    for fate, tasks in fewest.items():
        named = [f"{task} from {count} demonstrations" for task, count in tasks.items()]
        more = f", and {len(named) - _MOST_NAMED} more tasks" if len(named) > _MOST_NAMED else ""
        yield f"prompts over the cap {fate}: {', '.join(named[:_MOST_NAMED])}{more}"
