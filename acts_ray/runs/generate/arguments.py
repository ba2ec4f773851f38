"""Checks the arguments of `generate` as a job file's would be, and turns them into tree jobs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from acts_analysis.support.arguments import shown
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.formats.messages import History, read_chat, transcript
from acts_ray.formats.stops import Stop
from acts_ray.grading import GRADERS, Rubric
from acts_ray.job import budgets, models, prompts
from acts_ray.job.methods import read_variants
from acts_ray.job.model_entries import read_entries
from acts_ray.job.needs import check_model, check_variables, fit
from acts_ray.job.schema import JobFile, ModelEntry
from acts_ray.job.source import read
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest
from acts_ray.support.plugins import is_plugin, load
from acts_ray.support.settings import check

Chat = tuple[History, str]  # the earlier turns, and the one to reply to

_ARGUMENTS = {"models": "model", "methods": "method"}  # by the section of a job file that checks each


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        first, *rest = error.place or ("generate",)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in rest)
        raise InputError(f"{_ARGUMENTS.get(str(first), first)}{path}: {error}") from None


def read_chats(given: object) -> list[Chat]:
    if isinstance(given, str | bytes | Mapping | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"should be a list of texts or chats, even for one, got {shown(given)}", "prompts")
    chats = []
    for index, each in enumerate(given):
        with at("prompts", index):
            chats.append(_chat(each))
    return chats


def _chat(given: object) -> Chat:
    if isinstance(given, list | tuple):
        history, text = read_chat(given)
    elif isinstance(given, str) and given.strip():
        history, text = (), given
    else:
        raise InputError(f"should be some text, or a chat as a list of turns, got {shown(given)}")
    try:
        transcript(history, text).encode()
    except UnicodeEncodeError:
        raise InputError("is not valid Unicode") from None
    return history, text


def read_choice(
    model: object, method: object, *, budget: object, sampling: object, system: object, template: object
) -> tuple[ModelEntry, Variant]:
    framing = {"system": system, "template": template}
    given = read({"models": model, "methods": method, "budget": budget, "sampling": sampling, "prompts": framing}).data
    given |= {key: {} for key in ("budget", "sampling") if given[key] is None}
    job = check(JobFile, given | {"tasks": None})
    try:
        (own_prompt, *_) = prompts.read_prompts(job.prompts)
    except InputError as error:  # its keys are arguments of their own here
        raise InputError(str(error), *error.place[1:]) from None
    entries, variants = read_entries(job.models, Path.cwd()), read_variants(job, Path.cwd())
    if len(entries) > 1:
        raise InputError(f"should be one model, and its lists or its pattern make {len(entries)}", "models")
    if len(variants) > 1:
        raise InputError(f"applies one configuration, and the lists in these settings make {len(variants)}")
    (variant,) = variants
    if variant.prompt != own_prompt:
        raise InputError("has no effect here: prompts go to the model as they are", "methods", "prompts")
    if variant.traits.pick == "verifier" and variant.settings.get("verifier"):
        raise InputError("only a run can use a second model; leave it out to use the same one", "methods", "verifier")
    return entries[0].entry, variant


def read_grader(variant: Variant, grader: object, labels: object) -> str | None:
    """Give the rubric by which a pick reads and groups answers. It has no gold answer."""
    if isinstance(grader, str) and is_plugin(grader):
        with at("grader"):
            load(grader, Path.cwd())
    elif grader is not None and grader not in GRADERS:
        raise InputError(unknown("grader", grader, GRADERS), "grader")
    if grader is None and (variant.traits.declared or variant.traits.over_traces) and "answers" in variant.traits.needs:
        raise InputError(f"{variant.method} compares answers; say how, with one of {', '.join(GRADERS)}", "grader")
    if grader != "label":
        if labels is not None:
            raise InputError("has no effect without `grader='label'`", "labels")
        return Rubric(grader=str(grader), accepted=()).to_json() if grader else None
    if not isinstance(labels, list | tuple) or not labels or not all(isinstance(x, str) and x.strip() for x in labels):
        raise InputError(f"the `label` grader needs a list of all the labels, got {labels!r:.80}", "labels")
    return Rubric(grader="label", accepted=(), options=dict.fromkeys(labels, "")).to_json()


def make_jobs(
    model: models.Model, variant: Variant, chats: Sequence[Chat], *, seed: int, rubric: str | None, stop: Stop | None
) -> tuple[dict[Chat, TreeJob], int]:
    """Make a job for each distinct prompt, and give the context that the longest needs."""
    try:
        check_variables([model], [variant])
    except InputError as error:
        raise InputError(str(error), "template") from None
    variant = fit(model, variant)
    chat_format = variant.format_for(model.chat_format)
    with at("methods"):
        check_model(model, variant)
    cap, room = budgets.prompt_cap(variant, chat_format), budgets.output_room(variant, chat_format)
    call = variant.call(chat_format.profile, may_vote=rubric is not None)
    jobs: dict[Chat, TreeJob] = {}
    for index, (history, text) in enumerate(chats):
        if (history, text) in jobs:
            continue
        with at("prompts", index):
            prompt = chat_format.prompt(text, history)
        if cap is not None and len(prompt) > cap:
            raise InputError(f"has {len(prompt):,} tokens, over the budget's cap of {cap:,}", "prompts", index)
        if len(prompt) + room > model.spec.context:
            needs = f"has {len(prompt):,} tokens; with the budgets it needs {len(prompt) + room:,}"
            raise InputError(f"{needs}, and the context of {model.name} is {model.spec.context:,}", "prompts", index)
        key = digest(model.identity, text, seed, *history)
        jobs[history, text] = TreeJob(
            key=key,
            prompt=prompt,
            framing=variant.framing,
            calls=[call],
            stop=stop,
            rubric=rubric,
            confidence="confidence" in variant.traits.needs,
        )
    if any(map(is_plugin, variant.methods)):
        room += budgets.USER_METHOD_ROOM
    return jobs, room + max((len(job.prompt) for job in jobs.values()), default=0)
