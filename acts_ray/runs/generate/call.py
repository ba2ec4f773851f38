"""The public call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.runs.generate.arguments import make_jobs, naming_arguments, read_choice, read_grader, read_prompts
from acts_ray.runs.generate.model_cache import ModelCache
from acts_ray.runs.generate.replies import Generation, Reply, choose, read_reply
from acts_ray.support.errors import ActsError, InputError

_cache = ModelCache()


def generate(
    model: str | Path | Mapping[str, Any],
    prompts: Iterable[str],
    *,
    method: str | Mapping[str, Any] = "baseline",
    budget: Mapping[str, Any] | None = None,
    sampling: Mapping[str, Any] | None = None,
    seed: int = 0,
    grader: str | None = None,
    labels: Sequence[str] | None = None,
) -> list[Generation]:
    """One reply for each prompt, in order. `model`, `method`, `budget` and `sampling` are as in a job file.

    A method that votes needs `grader` to tell which answers are the same, and the `label` grader needs `labels`.
    The model stays loaded for the next call.
    """
    with _cache.lock:
        with naming_arguments():
            texts = read_prompts(prompts)
            if type(seed) is not int or seed < 0:
                raise InputError(f"should be a whole number from 0, got {seed!r:.80}", "seed")
            entry, variant = read_choice(model, method, budget, sampling)
            rubric = read_grader(variant, grader, labels)
            resolved = _cache.resolve(entry)
            jobs, needed = make_jobs(resolved, variant, texts, seed=seed, may_vote=rubric is not None)
        if not jobs:
            return []
        try:
            replies, errors = _decode(_cache.runner(entry, resolved, needed), jobs)
        except BaseException:
            _cache.release()  # it may be halfway through a step, with requests of this call still open
            raise
    if errors:
        index = min(map(texts.index, errors))
        raise type(errors[texts[index]])(f"prompts[{index}]: {errors[texts[index]]}")
    chosen = choose(replies, rubric)
    return [chosen[text] for text in texts]


def _decode(runner: Runner, jobs: Mapping[str, TreeJob]) -> tuple[dict[str, Reply], dict[str, ActsError]]:
    """After an error only the earlier prompts go on, so that the first prompt that fails is the one that is named."""
    replies: dict[str, Reply] = {}
    errors: dict[str, ActsError] = {}
    texts, ordered = {job: text for text, job in jobs.items()}, list(jobs.values())
    for tree_run in runner.run(ordered):
        if error := tree_run.policies[0].error:
            errors[texts[tree_run.job]] = error
            runner.cancel(ordered[ordered.index(tree_run.job) :])
        else:
            replies[texts[tree_run.job]] = read_reply(tree_run)
    return replies, errors
