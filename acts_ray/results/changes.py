"""Says why a job decodes again for a model that its run already holds."""

from collections.abc import Iterator
from typing import Any

from acts_ray.formats.sampling import Sampling
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.results.manifest import Manifest, describe_model

_CAUSES = ("revision", "engine", "dtype")


def reasons(earlier: Manifest, plan: Plan) -> Iterator[str]:
    stored = {entry["name"]: entry for entry in earlier["models"]}
    for model in plan.models:
        if model.name in stored and (cause := _cause(stored[model.name], model, earlier, plan)):
            yield f"{model.name} decodes again, since {cause}. Its earlier samples are kept in retired/"


def _cause(before: dict[str, Any], model: Model, earlier: Manifest, plan: Plan) -> str | None:
    now = describe_model(model)
    if before["identity"] == now["identity"]:
        return _other_sampling(before, now, earlier, plan)
    was, is_now = before["profile"]["name"], now["profile"]["name"]
    if was == "plain" and model.chat_format.profile.thinks:
        return f"it now thinks, under the profile {is_now}; under `plain`, any thinking was graded as its answer"
    if was != is_now:
        return f"its profile was {was}, and is now {is_now}"
    changed = (f"its {key} was {before[key]}, and is now {now[key]}" for key in _CAUSES if before[key] != now[key])
    return next(changed, "its chat template, its profile's markers or an option of its engine has changed")


def _other_sampling(before: dict[str, Any], now: dict[str, Any], earlier: Manifest, plan: Plan) -> str | None:
    """A new default matters only to the configurations that took the old one."""
    was, is_now = before["profile"]["sampling"], now["profile"]["sampling"]
    ids = {config.id for group in plan.groups for config in group.configs}
    own = (config for config in earlier["configs"] if config["current"] and config["model"] == before["name"])
    if was == is_now or all(config["config_id"] in ids for config in own):
        return None
    off = {key: Sampling._field_defaults[key] for key in is_now}
    return f"its default sampling is now its maker's, {is_now}; `sampling: {off | was}` goes on with the earlier one"
