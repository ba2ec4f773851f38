"""Who judges."""

from collections.abc import Sequence
from dataclasses import dataclass

from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.job.models import Model
from acts_ray.prompts.briefs import Brief
from acts_ray.support.errors import InputError, at, unknown
from acts_ray.support.hashing import digest, later_fields

_UNSET: dict[str, object] = {"max_tokens": None, "extra_body": {}}  # an endpoint's settings that can change verdicts


@dataclass(frozen=True)
class Judge:
    name: str
    identity: str
    brief: Brief
    model: Model | None = None
    endpoint: JudgeEndpoint | None = None


def resolve_judge(entry: str | JudgeEndpoint | None, models: Sequence[Model], brief: Brief) -> Judge:
    if entry is None:
        raise InputError("this task needs a `judge`: the name of one of the job's models, or {url: ..., model: ...}")
    with at("judge"):
        if isinstance(entry, JudgeEndpoint):
            chosen = later_fields(entry.model_dump(include=set(_UNSET)), _UNSET, first=())
            identity = digest(entry.url, entry.model, brief.prompt, *chosen)
            return Judge(name=entry.model, identity=identity, brief=brief, endpoint=entry)
        if "://" in entry:  # it is not repeated, since it may hold a key
            raise InputError("give an endpoint as {url: ..., model: ...}")
        by_name = {model.name: model for model in models}
        if entry not in by_name:
            raise InputError(unknown("model of this job", entry, by_name))
        model = by_name[entry]
        if not model.capabilities.tokens:
            raise InputError(f"{entry} is a chat endpoint; as a judge, give it as {{url: ..., model: ...}}")
        name = f"{entry} (simulated)" if model.simulated else entry
        return Judge(name=name, identity=digest(model.identity, brief.prompt), brief=brief, model=model)
