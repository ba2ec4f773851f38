"""Checks what a method declares that it needs against what a model and its engine can do."""

from acts_ray.engines.registry import capabilities
from acts_ray.formats.landmarks import REFLECTION_WORDS
from acts_ray.job.models import Model
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError


def check_model(model: Model, variant: Variant) -> None:
    """Refuse a method that cannot work on this model."""
    chat_format, trigger = model.chat_format, variant.traits.trigger
    profile = chat_format.profile
    trigger_keys = [key for key, value in variant.settings.items() if trigger and value == trigger][:1]
    if "thinking" in variant.traits.needs and (variant.watch_eos or not profile.thinks):
        by_setting = trigger_keys and "thinking" not in variant.spec.needs
        needy = f"`{trigger_keys[0]}: {trigger}`" if by_setting else variant.method
        cause = "`watch: eos` leaves it none" if profile.thinks else f"{model.name} has none"
        fix = "" if profile.thinks else "; `profile: prompted` gives any chat model one"
        raise InputError(f"{needy} needs a thinking phase, and {cause}{fix}")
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
