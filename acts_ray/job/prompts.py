"""Multiplies out the `prompts` section."""

from itertools import product
from math import prod
from typing import Any

from acts_ray.job.schema import PHASEPILOT_KEYS, PromptEntry
from acts_ray.job.section import Section
from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import MAX_COMBINATIONS, expand

_DEFAULT = PromptEntry()
_DELIMITED = ("shuffled_fields", "removed_delimiters", "corrupted_delimiters")


def read_prompts(section: Section[PromptEntry]) -> list[PromptEntry]:
    found: dict[PromptEntry, None] = {}
    for place, given in section.entries():
        with at(*place):
            prompts = expand(PromptEntry, _with_template_axes(given))
            for key in (*PHASEPILOT_KEYS, "proxy"):
                changed = [prompt for prompt in prompts if getattr(prompt, key) != getattr(_DEFAULT, key)]
                if changed and all(key in _idle(prompt) for prompt in changed):
                    raise InputError(f"has no effect {_idle(changed[0])[key]}", key)
        for prompt in prompts:
            found[prompt.model_copy(update={key: getattr(_DEFAULT, key) for key in _idle(prompt)})] = None
        if len(found) > MAX_COMBINATIONS:
            raise InputError(f"more than {MAX_COMBINATIONS:,} combinations", "prompts")
    return list(found)


def _with_template_axes(given: dict[str, Any]) -> dict[str, Any]:
    """Multiply out the lists among a template's variables, so that `template` itself is an axis like any other."""
    templates = given.get("template", {})
    found: list[object] = []
    for template in templates if isinstance(templates, list) else [templates]:
        if not isinstance(template, dict):
            found.append({} if template is None else template)
            continue
        axes = [value if isinstance(value, list) else [value] for value in template.values()]
        if not 0 < prod(map(len, axes)) <= MAX_COMBINATIONS:
            raise InputError(f"its lists should make from 1 to {MAX_COMBINATIONS:,} combinations", "template")
        found += [dict(zip(template, values, strict=True)) for values in product(*axes)]
    return given | {"template": found}


def _idle(prompt: PromptEntry) -> dict[str, str]:
    """Give the settings that cannot change this prompt, and why. They are a mistake, except on an axis."""
    idle = {} if prompt.demos else {"demo_seed": "without demonstrations"}
    if prompt.demos != "auto":
        idle["proxy"] = "without `demos: auto`"
    if prompt.style != "phasepilot":
        idle |= dict.fromkeys(PHASEPILOT_KEYS, "without `style: phasepilot`")
    elif prompt.ablation == "no_state":
        keys = ["scaffold", "query_state", *(["audit"] if prompt.audit == "permuted_names" else [])]
        idle |= dict.fromkeys(keys, "with `ablation: no_state`")
    elif prompt.ablation == "free_form":
        keys = ["query_state", *(["audit"] if prompt.audit in _DELIMITED else [])]
        idle |= dict.fromkeys(keys, "with `ablation: free_form`")
    return idle
