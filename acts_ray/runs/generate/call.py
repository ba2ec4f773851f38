"""The public call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from acts_analysis.support.argument_types import Seed
from acts_analysis.support.arguments import Wanted
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.runs.generate.arguments import Chat, make_jobs, naming_arguments, read_chats, read_choice, read_grader
from acts_ray.runs.generate.model_cache import ModelCache
from acts_ray.runs.generate.replies import Generation, Reply, choose, read_reply
from acts_ray.runs.policy.file import Wording, read_policy
from acts_ray.runs.policy.use import chat_for, check_is_measured, settings_of
from acts_ray.support.arguments import checked
from acts_ray.support.errors import ActsError, InputError

_Model = Annotated[str | Path | Mapping[str, Any], Wanted(words="a model's id or folder, or a mapping with its `id`")]
_Method = Annotated[
    str | Mapping[str, Any], Wanted(words="a method's name or 'module:function', or a mapping with its `name`")
]
_Policy = Annotated[str | Path, Wanted(words="the path of a policy file", holds=bool)]

_cache = ModelCache()


@checked
def generate(
    model: _Model | None = None,
    prompts: Iterable[str | Sequence[Mapping[str, Any]]] | None = None,
    *,
    policy: _Policy | None = None,
    method: _Method = "baseline",
    budget: Mapping[str, Any] | None = None,
    sampling: Mapping[str, Any] | None = None,
    system: str | None = None,
    template: Mapping[str, Any] | None = None,
    seed: Seed = 0,
    grader: str | None = None,
    labels: Sequence[str] | None = None,
) -> list[Generation]:
    """Give one reply for each prompt, in order. A prompt is a text, or a chat as a list of `{role, content}`.

    `model`, `method`, `budget`, `sampling`, `system` and `template` are as in a job file.
    A method that votes needs `grader` to tell which answers are the same, and the `label` grader needs `labels`.
    `policy` is a file of `acts tune` or `acts recommend`, in place of all those. It takes only its own model.
    The model stays loaded for the next call.
    """
    with _cache.lock:
        with naming_arguments():
            chats = read_chats(prompts)
            given: dict[str, Any] = {"method": method, "budget": budget, "sampling": sampling, "system": system}
            given |= {"template": template, "grader": grader, "labels": labels}
            measured, wording = None, Wording()
            if policy is not None:
                measured = read_policy(policy)
                # A task of lm-eval compared answers by its own filter, which needs that task's documents.
                free = {} if measured.grader else {key: given.pop(key) for key in ("grader", "labels")}
                if taken := [key for key, value in given.items() if value not in (None, "baseline")]:
                    raise InputError("cannot be given beside a `policy`, which has its own", taken[0])
                given, wording = settings_of(measured) | free, measured.wording or wording
                model = model or measured.model.entry
            if model is None:
                cause = ", since a pool does not say where its model is" if measured else ""
                raise InputError(f"is required{cause}", "models")
            grader_given, labels_given = given.pop("grader"), given.pop("labels")
            entry, variant = read_choice(model, **given)
            variant = replace(variant, templated=wording.templated)
            if measured and "answers" not in variant.traits.needs:  # its grader served only to measure it
                grader_given = labels_given = None
            rubric = read_grader(variant, grader_given, labels_given)
            resolved = _cache.resolve(entry)
            if measured:
                check_is_measured(resolved, measured)
            chats = [chat_for(history, text, wording, seed) for history, text in chats]
            stop = tuple(wording.stop) if isinstance(wording.stop, list) else wording.stop
            jobs, needed = make_jobs(resolved, variant, chats, seed=seed, rubric=rubric, stop=stop)
        if not jobs:
            return []
        sampling_used = variant.sampling_for(resolved.chat_format.profile)
        try:
            replies, errors = _decode(
                _cache.runner(entry, resolved, needed, presence_penalty=bool(sampling_used.presence_penalty)), jobs
            )
        except BaseException:
            _cache.release()  # it may be halfway through a step, with requests of this call still open
            raise
    if errors:
        index = min(map(chats.index, errors))
        raise type(errors[chats[index]])(f"prompts[{index}]: {errors[chats[index]]}")
    chosen = choose(replies, rubric)
    return [chosen[chat] for chat in chats]


def _decode(runner: Runner, jobs: Mapping[Chat, TreeJob]) -> tuple[dict[Chat, Reply], dict[Chat, ActsError]]:
    """After an error only the earlier prompts go on, so that the first prompt that fails is the one that is named."""
    replies: dict[Chat, Reply] = {}
    errors: dict[Chat, ActsError] = {}
    chats, ordered = {job: chat for chat, job in jobs.items()}, list(jobs.values())
    for tree_run in runner.run(ordered):
        if error := tree_run.policies[0].error:
            errors[chats[tree_run.job]] = error
            runner.cancel(ordered[ordered.index(tree_run.job) :])
        else:
            replies[chats[tree_run.job]] = read_reply(tree_run)
    return replies, errors
