"""Checks what a method declares that it needs against what a model and its engine can do."""

from collections.abc import Sequence

from acts_ray.engines.registry import capabilities
from acts_ray.formats.landmarks import REFLECTION_WORDS
from acts_ray.job.models import Model
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError

_USUAL = ("enable_thinking", "reasoning_effort", "thinking_budget")


def applicable(model: Model, variants: Sequence[Variant]) -> list[Variant]:
    """Fit the variants to a model. Where thinking is on an axis, a method that needs it runs only with it."""
    fitted = [variant.for_model(model.chat_format) for variant in variants]
    thinks = [variant.format_for(model.chat_format).profile.thinks for variant in fitted]
    can_run = {(variant.place, variant.method) for variant, does in zip(fitted, thinks, strict=True) if does}
    return [
        variant
        for variant, does in zip(fitted, thinks, strict=True)
        if does or "thinking" not in variant.traits.needs or (variant.place, variant.method) not in can_run
    ]


def check_variables(models: Sequence[Model], variants: Sequence[Variant]) -> None:
    """A variable that no model's template reads is a mistake."""
    for key in dict.fromkeys(key for variant in variants for key in variant.prompt.template):
        if not any(model.chat_format.tokenizer.reads(key) for model in models):
            switches = {name for model in models for name in _USUAL if model.chat_format.tokenizer.reads(name)}
            hint = f"; it has {', '.join(sorted(switches))}" if switches else ""
            raise InputError(f"the chat template of {models[0].name} has no variable {key!r}{hint}", "prompts")


def check_model(model: Model, variant: Variant) -> None:
    """Refuse a method that cannot work on this model."""
    chat_format, trigger = variant.format_for(model.chat_format), variant.traits.trigger
    profile = chat_format.profile
    trigger_keys = [key for key, value in variant.settings.items() if trigger and value == trigger][:1]
    if "thinking" in variant.traits.needs and (variant.watch_eos or not profile.thinks):
        by_setting = trigger_keys and "thinking" not in variant.spec.needs
        needy = f"`{trigger_keys[0]}: {trigger}`" if by_setting else variant.method
        cause = f"{model.name} has none; `profile: prompted` gives any chat model one"
        if chat_format.family.thinks:
            cause = "`watch: eos` leaves it none" if profile.thinks else "`template` or `system` switches it off"
        raise InputError(f"{needy} needs a thinking phase, and {cause}")
    if trigger == "boundary" and (fault := chat_format.boundary_fault):
        raise InputError(f"`boundary` cannot work on {model.name}: {fault}; try `every: paragraph`", *trigger_keys)
    if trigger == "reflection" and not chat_format.landmarks.has_reflections():
        words = ", ".join(REFLECTION_WORDS)
        raise InputError(f"none of {words} is one token of {model.name}; try `every: paragraph`", *trigger_keys)
    if variant.bound.traces > 1 and not variant.sampling_for(profile).temperature:
        raise InputError(f"{variant.method} needs a temperature above 0 on {model.name}, or all its draws are the same")
    _check_engine(model, variant)


def _check_engine(model: Model, variant: Variant) -> None:
    offered, needs = capabilities(model.spec), variant.traits.needs
    if "signal" in needs and offered.signal != "exact":
        lacking = "the exact probabilities of chosen tokens"
    elif "logprobs" in needs and not offered.logprobs:
        lacking = "the probabilities of the tokens that it samples"
    else:
        return
    verb, hint = ("needs", "") if variant.traits.declared else ("may need", "; declare its `needs` with @method")
    raise InputError(f"{variant.method} {verb} {lacking}, which the engine of {model.name} does not give{hint}")
