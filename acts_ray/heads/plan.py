"""Resolves the `heads` section into studies: one for each model, task and prompt. docs/heads.md describes its keys."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

from acts_ray.heads import conditions
from acts_ray.heads.conditions import Condition, Design
from acts_ray.heads.model.anatomy import Shape, refusal
from acts_ray.heads.prompter import Prompter
from acts_ray.job.datasets import Dataset
from acts_ray.job.groups import Group
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.job.prompts import read_prompts
from acts_ray.job.schema import Budget, Control, HeadsEntry, JobFile, PromptEntry
from acts_ray.job.variant import framing_of, prompt_words
from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import digest
from acts_ray.support.settings import expand

MIN_INSTANCES = 8  # fewer leave a correlation of three points or less
MAX_TRIALS = 20_000_000

_SEAM = 8  # tokens by which a query can differ from its length alone
_OTHER_WEIGHTS = ("quantization", "hf_overrides")  # vLLM options that make a model which torch would not load


@dataclass(eq=False, kw_only=True)
class Study(Design):
    prompt: str  # the style, with the settings that are not its defaults
    context: int = 0  # the longest sequence; both are set by the length check
    room: int = 0  # the longest query with its reply

    @property
    def names(self) -> dict[str, str]:
        return {"model": self.model.name, "task": self.dataset.task.name, "prompt": self.prompt}

    @cached_property
    def conditions(self) -> list[Condition]:
        """These are the conditions that come before the selection."""
        return conditions.before_selection(self)

    @cached_property
    def most_later(self) -> int:
        """At most this many trials follow the selection: each selected head may be in a layer of its own."""
        spread = [(index % self.shape.layers, index // self.shape.layers) for index in range(self.settings.k)]
        return conditions.count(conditions.after_selection(self, spread))

    @cached_property
    def id(self) -> str:
        """It hashes all that decides the selection and what follows from it."""
        cases = [(case.hash, case.rubric) for case in self.groups[self.settings.many].cases]
        return digest([each.id for each in self.conditions], self.settings.model_dump(), cases)


@dataclass(frozen=True)
class HeadsPlan:
    settings: HeadsEntry
    studies: list[Study]

    @property
    def most_trials(self) -> int:
        first = {each.id: each for study in self.studies for each in study.conditions}
        return conditions.count(first.values()) + sum(study.most_later for study in self.studies)

    def describe(self) -> dict[str, Any]:
        studies = [
            {
                "id": study.id,
                **study.names,
                "split": study.dataset.task.split,
                "layers": study.shape.layers,
                "heads": study.shape.heads,
                "answer_budget": study.answer,
                "conditions": [each._asdict() for each in study.conditions],
                "most_later_trials": study.most_later,
            }
            for study in self.studies
        ]
        return json.loads(
            json.dumps({**self.settings.model_dump(), "max_trials": self.most_trials, "studies": studies})
        )

    def summary(self) -> str:
        settings, count = self.settings, len(self.studies)
        return (
            f"{settings.k} heads in {count} stud{'y' if count == 1 else 'ies'}, {settings.many} demonstrations against "
            f"{settings.few}; at most {self.most_trials:,} trials"
        )


def plan_heads(plan: Plan) -> HeadsPlan | None:
    if plan.job.heads is None:
        return None
    with at("heads"):
        return _plan(_complete(plan.job.heads), plan.job, plan.models, plan.datasets)


def _plan(settings: HeadsEntry, job: JobFile, models: Sequence[Model], datasets: Sequence[Dataset]) -> HeadsPlan:
    prompts = read_prompts(job.prompts)
    budgets = [budget for _, given in job.budget.entries() for budget in expand(Budget, given)]
    answer = settings.answer or max(budget.answer for budget in budgets)
    caps = [budget.prompt or (budget.total and max(1, budget.total - answer)) for budget in budgets]
    cap = max(filter(None, caps)) if all(caps) else None
    datasets = [dataset for dataset in datasets if dataset.task.split != "dev"]
    for dataset in datasets:
        task = dataset.task
        if not task.has_gold:
            raise InputError(f"a study of heads measures accuracy, so it needs gold answers, and {task.name} has none")
        if dataset.judge:
            raise InputError(f"heads are selected by right and wrong answers, and {task.name} is judged")
        if len(task.instances) < MIN_INSTANCES:
            raise InputError(
                f"{task.name} has {len(task.instances)} instances, and selecting heads on half of them needs "
                f"at least {MIN_INSTANCES}"
            )
    # How many demonstrations, and what to do if they do not fit, is for this section to say.
    plain = dict.fromkeys(p.model_copy(update={"demos": 0, "proxy": "none", "overflow": "error"}) for p in prompts)
    studies: list[Study] = []
    for model in (model for model in models if model.evaluate):
        shape = _shape(model, settings)
        options = {key: value for key, value in model.spec.options.items() if model.spec.engine == "torch"}
        on_torch = replace(model, spec=replace(model.spec, engine="torch", options=options))
        for dataset in datasets:
            distinct: dict[str, Study] = {}
            for prompt in plain:
                groups = _groups(job, model, dataset, prompt, settings)
                study = Study(
                    model=on_torch,
                    shape=shape,
                    dataset=dataset,
                    prompt=_name(prompt),
                    settings=settings,
                    answer=answer,
                    groups=groups,
                )
                distinct.setdefault(study.id, study)  # prompts that cannot differ on this task are studied once
            studies += distinct.values()
    plan = HeadsPlan(settings, studies)
    if plan.most_trials > MAX_TRIALS:
        raise InputError(f"it asks for up to {plan.most_trials:,} trials; the limit is {MAX_TRIALS:,}")
    for study in studies:
        _measure(study, cap)
    return plan


def _complete(settings: HeadsEntry) -> HeadsEntry:
    if settings.few >= settings.many:
        raise InputError(f"`few` ({settings.few}) should be below `many` ({settings.many})")
    doublings = (2**power for power in range(settings.many.bit_length()))
    grid = [settings.few, settings.many, *doublings] if settings.induction is None else settings.induction
    controls = [control for control in get_args(Control) if control in settings.controls]
    return settings.model_copy(update={"induction": sorted(set(grid)), "controls": controls})


def _shape(model: Model, settings: HeadsEntry) -> Shape:
    from transformers import AutoConfig

    if model.simulated:
        raise InputError(f"{model.name} is simulated, and has no attention heads")
    if model.spec.server:
        raise InputError(f"{model.name} runs on a server, which shows no attention heads")
    spec = model.spec
    config = AutoConfig.from_pretrained(spec.id, revision=spec.revision, trust_remote_code=spec.trust_remote_code)
    if reason := refusal(config):
        raise InputError(f"cannot study the heads of {model.name}: {reason}")
    if keys := [key for key in _OTHER_WEIGHTS if key in spec.options]:
        raise InputError(f"heads are studied on torch, which cannot apply the `{keys[0]}` option of {model.name}")
    shape = Shape.of(config)
    if 2 * settings.k > (total := shape.layers * shape.heads):
        raise InputError(f"{model.name} has {total} heads, and controls need as many others as are selected", "k")
    return shape


def _groups(
    job: JobFile, model: Model, dataset: Dataset, prompt: PromptEntry, settings: HeadsEntry
) -> dict[int, Group]:
    groups = {}
    for count in dict.fromkeys([settings.many, settings.few, *(settings.induction or ())]):
        try:
            groups[count] = Group(
                job=job,
                model=model,
                dataset=dataset,
                prompt=prompt.model_copy(update={"demos": count}),
                chat_format=model.chat_format.framed(framing_of(prompt)),
            )
        except InputError as error:  # its place is the task's, and the count is ours
            raise InputError(str(error), _key(count, settings)) from None
    return groups


def _key(demos: int, settings: HeadsEntry) -> str:
    return {settings.few: "few", settings.many: "many"}.get(demos, "induction")


def _name(prompt: PromptEntry) -> str:
    changed = prompt_words(prompt.model_dump(exclude_defaults=True, exclude={"style"}))
    return prompt.style + (f"({', '.join(changed)})" if changed else "")


def _measure(study: Study, cap: int | None) -> None:
    model, settings = study.model, study.settings
    prompter = Prompter(model.chat_format)
    for count, group in study.groups.items():
        lengths = study.dataset.query_lengths(group.style, group.chat_format)
        rivals = [group.cases[index] for index in (-lengths).argsort(kind="stable")[:_SEAM]]
        framing = group.chat_format.framing
        prompts = {case.id: prompter.split(framing, group.prefix(0), case.query, case.history) for case in rivals}
        length, instance = max((len(prefix) + len(query), name) for name, (prefix, query) in prompts.items())
        answer = study.answer if count in (settings.few, settings.many) else 0
        what = f"the prompt for {study.dataset.task.name} instance {instance} with {count} demonstrations"
        with at(_key(count, settings)):
            if cap and length > cap:
                raise InputError(f"{what} has {length:,} tokens, over the budget's cap of {cap:,}")
            if length + answer > model.spec.context:
                raise InputError(
                    f"{what} has {length:,} tokens; with an answer of {answer:,} it needs {length + answer:,}, and the "
                    f"context of {model.name} is {model.spec.context:,}. Lower `heads.answer` or the demonstrations"
                )
        study.context = max(study.context, length + answer)
        study.room = max(study.room, max(len(query) for _, query in prompts.values()) + _SEAM + answer)
