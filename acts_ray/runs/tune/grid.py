"""Makes a job from a model and a file of prompts: a small grid of what that model and its engine can do."""

from pathlib import Path
from typing import Any

from acts_ray.job import models
from acts_ray.job.methods import read_variants
from acts_ray.job.needs import check_model, fit
from acts_ray.job.schema import JobFile, ModelEntry
from acts_ray.job.server_entries import check_entry
from acts_ray.support.errors import InputError
from acts_ray.support.settings import check
from acts_ray.tasks.readers.files import file_rows

_INPUTS = ("question", "prompt", "input", "messages", "problem", "text")
_TARGETS = ("answer", "gold", "target", "label")
_MOST_THINKING, _LEAST_CAP, _ANSWER = 16_384, 256, 1024
_VOTE = 8  # the baseline of a model that does not think

Entry = dict[str, Any]


def job_for(model_id: str, *, url: str | None, api_key_env: str | None, prompts: Path, grader: str) -> Entry:
    task = _task(prompts, grader)
    given = {"id": model_id, "url": url, "api_key_env": api_key_env}
    entry = {key: value for key, value in given.items() if value}
    if not url and Path(model_id).is_dir():  # the job file will lie elsewhere
        entry["id"] = str(Path(model_id).resolve())
    check_entry(checked := check(ModelEntry, entry))
    model = models.resolve(checked, (), Path.cwd())
    grid = _thinking if model.chat_format.profile.thinks else _answering if model.capabilities.tokens else _chatting
    job = {"name": prompts.stem, "models": entry, "tasks": task, "prompts": {"style": "raw"}, **grid(model)}
    return job | {"methods": [method for method in job["methods"] if _can_run(method, job, model)]}


def _task(prompts: Path, grader: str) -> Entry:
    if (first := next(file_rows(prompts, _INPUTS[:1]), None)) is None:
        raise InputError(f"{prompts} has no prompts")
    if (column := next(filter(first.has, _INPUTS), None)) is None:
        found = ", ".join(repr(name) for name, _ in first.fields[:30])
        raise InputError(
            f"{first.place}: the prompts should be in a column named one of {', '.join(_INPUTS)}; it has {found}"
        )
    task: Entry = {"name": "prompts", "path": str(prompts.resolve()), "input": column}
    task |= {"target": next(filter(first.has, _TARGETS), None), "grader": grader}
    return task | {key: key for key in ("choices", "cluster") if first.has(key)}


def _thinking(model: models.Model) -> Entry:
    """The baseline is the model as it comes. A vote can be cheaper only over short traces."""
    think = min(_MOST_THINKING, 2 ** ((model.spec.context // 2).bit_length() - 1))
    caps = [think >> halvings for halvings in range(1, 7) if halvings < 3 or think >> halvings >= _LEAST_CAP]
    methods: list[Entry] = [
        {"name": "baseline"},
        {"name": "baseline", "budget": {"think": caps}},
        {"name": "no_thinking"},
        {"name": "answer_confidence", "min_confidence": [0.95, 0.99], "max_trials": 10},
        {"name": "answer_agreement", "every": min(256, think // 8), "n": 3},
        {"name": "self_consistency", "samples": 3, "budget": {"think": caps[-1]}},
    ]
    if model.chat_format.tokenizer.reads("reasoning_effort"):
        methods.append({"name": "baseline", "prompts": {"style": "raw", "template": {"reasoning_effort": "low"}}})
    return {"budget": {"think": think, "answer": min(_ANSWER, think // 2)}, "methods": methods}


def _answering(model: models.Model) -> Entry:
    """With no thinking to cut, the budget goes to a vote, which needs a temperature."""
    answer = min(_ANSWER, model.spec.context // 2)
    sampling = {} if model.chat_format.profile.sampling.temperature else {"sampling": {"temperature": 0.7}}
    return {"budget": {"answer": answer}, **sampling, **_votes({"answer": [answer // 2, answer // 4]})}


def _chatting(model: models.Model) -> Entry:
    """Whether the model behind a chat endpoint thinks is not known, so a reply gets room for that."""
    think = min(_MOST_THINKING, model.spec.context // 4)
    return {"budget": {"think": think, "answer": min(_ANSWER, think)}, **_votes({"think": [think // 4, think // 16]})}


def _votes(caps: Entry) -> Entry:
    methods = [
        {"name": "self_consistency", "samples": [_VOTE, 4, 2]},
        {"name": "baseline"},
        {"name": "baseline", "budget": caps},
        {"name": "adaptive_consistency", "samples": _VOTE, "confidence": [0.8, 0.9]},
        {"name": "short_m", "samples": 4, "m": 2},
    ]
    return {"methods": methods, "tune": {"baseline": f"self_consistency(samples={_VOTE})"}}


def _can_run(method: Entry, job: Entry, model: models.Model) -> bool:
    try:
        for variant in read_variants(check(JobFile, job | {"methods": method}), Path.cwd()):
            check_model(model, fit(model, variant))
    except InputError:
        return False
    return True
