"""The tasks of that library that we do not run. They are known from their files, before anything is fetched."""

import re
from collections.abc import Mapping
from typing import Any

from acts_ray.grading.harness import FUNCTION, library
from acts_ray.support.errors import InputError

_RUNS_CODE = re.compile(r"pass_?(at|@)|code_eval", re.I)


def check_runnable(name: str, config: Mapping[str, Any], *, templated: bool) -> None:
    if cause := _cause(config, templated):
        raise InputError(f"{name} {cause}")


def _cause(config: Mapping[str, Any], templated: bool) -> str | None:
    library()
    from lm_eval.api import metrics as _, registry  # noqa: F401 (the first fills the second)

    metrics = [each for each in config.get("metric_list") or () if isinstance(each, dict)]
    names = [name[FUNCTION] if isinstance(name := each.get("metric"), dict) else str(name) for each in metrics]
    if (kind := config.get("output_type", "generate_until")) != "generate_until":
        return f"is scored by log-likelihood ({kind}), so nothing is generated for a policy to act on"
    if config.get("unsafe_code") or any(map(_RUNS_CODE.search, names)):
        return "runs the code that the model writes, and model text is never run here"
    if config.get("doc_to_image") or config.get("doc_to_audio"):
        return "has images or sound, and only text can be evaluated"
    if key := next((key for key in ("class", "use_prompt") if config.get(key)), None):
        return f"makes its prompts through `{key}`, and only tasks that a file defines are read"
    if config.get("repeats", 1) != 1:
        return "draws several replies itself (`repeats`); run its plain task with `self_consistency`"
    if config.get("gen_prefix") and templated:
        return "starts the reply itself (`gen_prefix`), before any thinking; try `apply_chat_template: false`"
    for each in () if config.get("process_results") else metrics:
        name = each.get("metric")
        if isinstance(name, str) and (each.get("hf_evaluate") or name not in registry.metric_registry):
            return f"would fetch the code of the metric {name!r} from the Hub, and remote code is never run"
    return None
