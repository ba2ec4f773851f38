"""Checks what a method declares that it needs against what a model and its engine can do."""

from collections.abc import Sequence
from math import ceil, inf

from acts_ray.engines.base import CONFIDENCE_TOP
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.landmarks import REFLECTION_WORDS
from acts_ray.formats.sampling import Sampling
from acts_ray.job.models import Model
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError

_USUAL = ("enable_thinking", "reasoning_effort", "thinking_budget")


def fit(model: Model, variant: Variant) -> Variant:
    """A chat endpoint cannot be stopped thinking, so there the two budgets are one, for the whole reply."""
    fitted = variant.for_model(model.chat_format)
    return fitted if model.capabilities.tokens else fitted.with_one_budget()


def applicable(model: Model, variants: Sequence[Variant]) -> list[Variant]:
    """Fit the variants to a model. Where thinking is on an axis, a method that needs it runs only with it."""
    fitted = [fit(model, variant) for variant in variants]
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
    for part in variant.parts:
        _check_part(model, part)


def check_confidence(model: Model, sampling: Sampling, needy: str) -> None:
    if not model.capabilities.at(sampling).confidence:
        server = model.spec.server
        can_switch = server and server.capabilities.tokens and not server.capabilities.tempered
        hint = f"; set `options: {{top_logprobs: {CONFIDENCE_TOP}}}` on the model" if can_switch else ""
        raise InputError(
            f"{needy} needs the {CONFIDENCE_TOP} likeliest tokens at each step, which {model.name} does not give{hint}"
        )


def _check_part(model: Model, variant: Variant) -> None:
    if not model.capabilities.tokens:
        _check_whole_replies(model, variant)
    chat_format, trigger = variant.format_for(model.chat_format), variant.traits.trigger
    profile = chat_format.profile
    trigger_keys = [key for key, value in variant.settings.items() if trigger and value == trigger][:1]
    if "thinking" in variant.traits.needs and (variant.watch_eos or not profile.thinks):
        by_setting = trigger_keys and "thinking" not in variant.choice.spec.needs
        needy = f"`{trigger_keys[0]}: {trigger}`" if by_setting else variant.method
        cause = f"{model.name} has none; `profile: prompted` gives any chat model one"
        if chat_format.family.thinks:
            cause = "`watch: eos` leaves it none" if profile.thinks else "`template` or `system` switches it off"
        if not variant.templated:
            cause = "with `apply_chat_template: false` there is none"
        raise InputError(f"{needy} needs a thinking phase, and {cause}")
    if trigger == "boundary" and (fault := chat_format.boundary_fault):
        raise InputError(f"`boundary` cannot work on {model.name}: {fault}; try `every: paragraph`", *trigger_keys)
    if trigger == "reflection" and not chat_format.landmarks.has_reflections():
        words = ", ".join(REFLECTION_WORDS)
        raise InputError(f"none of {words} is one token of {model.name}; try `every: paragraph`", *trigger_keys)
    draws_several = variant.bound.traces > 1 if variant.traits.bound else variant.traits.over_traces
    if draws_several and not variant.sampling_for(profile).temperature:
        raise InputError(f"{variant.method} needs a temperature above 0 on {model.name}, or all its draws are the same")
    _check_sampling(model, variant.sampling_for(profile))
    _check_probabilities(model, variant, chat_format)
    if "confidence" in variant.traits.needs:
        check_confidence(model, variant.sampling_for(profile), variant.method)


def _check_whole_replies(model: Model, variant: Variant) -> None:
    traits, endpoint = variant.traits, f"{model.name} is a chat endpoint"
    if traits.declared and (traits.trigger or traits.needs & {"thinking", "pauses"}):
        raise InputError(f"{variant.method} steps into a reply, and {endpoint}, which gives only whole ones")
    if not variant.templated:
        raise InputError(f"`apply_chat_template: false` sends text to be continued, and {endpoint}")
    if not variant.asks_for_thinking:
        raise InputError(
            f"{variant.method} needs the model's switch for thinking, and {endpoint}; run `baseline` with that switch "
            "in `template`, such as `reasoning_effort: none`"
        )
    if caps := [key for key in ("prompt", "total") if getattr(variant.budget, key) is not None]:
        raise InputError(
            f"budget.{caps[0]} needs a prompt's length before it is sent, and {endpoint}, with no tokenizer"
        )


def _check_sampling(model: Model, sampling: Sampling) -> None:
    for key in model.capabilities.fixed:
        if (value := getattr(sampling, key)) != (usual := Sampling._field_defaults[key]):
            lost = "would forget the reply so far wherever a method pauses it"
            cause = lost if model.capabilities.tokens else "is refused"
            raise InputError(
                f"{key} {value:g} {cause} on the server of {model.name}; set `sampling: {{{key}: {usual:g}}}`"
            )


def _check_probabilities(model: Model, variant: Variant, chat_format: ChatFormat) -> None:
    """Questions are greedy and get exact answers, so only the signal along a trace can be tempered or too small."""
    traits, usual = variant.traits, model.capabilities
    offered = usual.at(variant.sampling_for(chat_format.profile))
    verb, hint = ("needs", "") if traits.declared else ("may need", "; declare its `needs` with @method")
    if ("signal" in traits.needs and usual.signal == "none") or ("logprobs" in traits.needs and not usual.logprobs):
        lacking = "of chosen tokens" if "signal" in traits.needs else "of the tokens that it samples"
        raise InputError(f"{variant.method} {verb} the probabilities {lacking}, which {model.name} does not give{hint}")
    reads_signal = traits.least_signal < inf or traits.trigger == "boundary"  # a stop attempt has the control token's
    if offered != usual and (reads_signal or "logprobs" in traits.needs):
        raise InputError(
            f"{variant.method} {verb} the model's own probabilities, and the server of {model.name} gives them after "
            "the temperature; start SGLang with SGLANG_RETURN_ORIGINAL_LOGPROB=1 or vLLM with --logprobs-mode "
            f"raw_logprobs, or set `temperature: 0`{hint}"
        )
    watched = len(chat_format.eos if variant.watch_eos else chat_format.control)
    if offered.top_k and traits.least_signal < (least := offered.least_signal(watched)):
        need = f"must see a signal of {traits.least_signal:g}" if traits.least_signal else f"{verb} the exact signal"
        more = (
            f"; raise it, or set `options: {{top_logprobs: {ceil(watched / traits.least_signal)}}}`"
            if traits.least_signal
            else hint
        )
        raise InputError(
            f"{variant.method} {need}, and the server of {model.name} gives only its {offered.top_k} likeliest tokens, "
            f"which may hide one under {least:.2g}{more}"
        )
