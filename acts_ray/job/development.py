"""`demos: auto`: plans the sweeps on a development split, from which the number of demonstrations is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from acts_ray.job import lengths
from acts_ray.job.configs import make_groups
from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.schema import Development, JobFile
from acts_ray.job.variant import Variant
from acts_ray.prompts import demos
from acts_ray.support.errors import InputError, at

FEWEST_COUNTS = 3  # for a curve
FEWEST_INSTANCES = 8
PROXY_SEEDS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Sweep:
    """One variant with `demos: auto`, on one model and task."""

    model: Model
    dataset: Dataset
    development: Dataset
    variant: Variant
    steps: dict[int, Variant]  # what runs on the development split, by number of demonstrations
    config_ids: list[str]  # theirs
    seeds: int
    largest: Group  # its test samples at the largest count, which stand for them until the choice is made

    @property
    def label(self) -> str:
        return self.at(0).label(self.largest.chat_format.profile)

    def at(self, count: int) -> Variant:
        return self.variant.with_demos(count, auto=True)


def development_split(dataset: Dataset, settings: Development, variants: Sequence[Variant]) -> Dataset:
    """Take instances of the pool that no prompt of the sweep shows. The pool holds no test instance."""
    task, most = dataset.task, max(settings.demos)
    if dataset.judge:
        raise InputError(f"`demos: auto` needs short answers, and {task.name} is judged")
    if task.borrowed:
        raise InputError(f"`demos: auto` draws from a pool, and lm-eval draws the examples of {task.name}")
    if task.pool is None:
        raise InputError(f"`demos: auto` needs a pool for {task.name}; name a file with `pool`")
    pool = task.pool()
    seeds = {variant.prompt.demo_seed for variant in variants}
    shown = {demo.id for seed in seeds for demo in dataset.demos(min(most, len(pool)), seed)}
    left = demos.draw([instance for instance in pool if instance.id not in shown], "development")
    if len(left) < min(settings.limit, FEWEST_INSTANCES):
        raise InputError(
            f"the pool of {task.name} has {len(pool):,} instances; up to {most} demonstrations leave {len(left)} for a "
            "development split. Lower `development.demos`, or name a larger pool"
        )
    short = f"its pool leaves {len(left)} development instances, not {settings.limit}"
    notes = (short,) if len(left) < settings.limit else ()
    split = replace(task, instances=left[: settings.limit], split="dev", notes=notes, gaps=())
    return Dataset(task=split, identity=dataset.identity, place=dataset.place, grader_version=dataset.grader_version)


def plan_sweep(
    job: JobFile,
    settings: Development,
    model: Model,
    datasets: tuple[Dataset, Dataset],
    variant: Variant,
    models: Mapping[str, Model],
) -> Sweep:
    """The sweep goes as far as every prompt, of either split, keeps all its demonstrations."""
    test, development = datasets
    proxy = variant.prompt.proxy
    counts_votes = proxy in ("agreement", "margin")
    seeds = settings.seeds or (max(job.seeds, PROXY_SEEDS) if counts_votes else job.seeds)
    if counts_votes and (seeds < 2 or not variant.sampling_for(model.chat_format.profile).temperature):
        raise InputError(f"the {proxy} proxy needs 2 or more seeds, at a temperature above 0", *variant.place)
    remedy = "shorten" if variant.prompt.overflow == "shorten" else "error"
    plain = replace(variant, prompt=variant.prompt.model_copy(update={"proxy": "none", "overflow": remedy}))
    steps: dict[int, Variant] = {}
    ids = []
    for count in sorted(set(settings.demos)):
        step = replace(plain.with_demos(count), seeds=seeds)
        swept = make_groups(job, model, development, [step], models)
        tested = make_groups(job, model, test, [plain.with_demos(count)], models)
        try:
            lengths.measure([*swept, *tested])
            if swept[0].skipped(0) or tested[0].skipped(0):
                raise InputError(f"{count} fully shortened ones are over the cap on {test.task.name}", "budget")
        except InputError as error:
            if len(steps) >= FEWEST_COUNTS:
                break
            with at(*error.place):
                cause = str(error).partition("; `overflow")[0]
                raise InputError(f"`demos: auto` needs {FEWEST_COUNTS} counts that fit, and {cause}") from None
        steps[count], largest = step, tested[0]
        ids.append(swept[0].configs[0].id)
    return Sweep(
        model=model,
        dataset=test,
        development=development,
        variant=variant,
        steps=steps,
        config_ids=ids,
        seeds=seeds,
        largest=largest,
    )
