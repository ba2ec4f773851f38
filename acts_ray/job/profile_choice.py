"""Gives a model its profile, with the sampling that its maker advises."""

from dataclasses import replace

from acts_ray.formats.detection import detect
from acts_ray.formats.profiles import PROFILES, Profile
from acts_ray.formats.sampling import Sampling
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.job.checkpoint import Advice
from acts_ray.job.schema import ModelEntry, ProfileEntry, SamplingEntry
from acts_ray.support.errors import InputError, unknown
from acts_ray.support.settings import check


def choose_profile(entry: ModelEntry, name: str, model_type: str, tokenizer: Tokenizer) -> Profile:
    if isinstance(own := entry.profile, ProfileEntry):
        if bool(own.close) == bool(own.ask):
            raise InputError("a profile of your own needs either `close` or `ask`")
        control = (own.control,) if isinstance(own.control, str) else tuple(own.control)
        return Profile("custom", **{**own.model_dump(), "control": control})
    if own == "auto":
        return detect(name, model_type, tokenizer)
    if own not in PROFILES:
        raise InputError(unknown("profile", own, PROFILES))
    return PROFILES[own]


def read_advice(advice: Advice) -> SamplingEntry:
    given = dict(advice.sampling)
    if given.get("top_k") == -1:  # vLLM's word for no limit
        given["top_k"] = 0
    try:
        return check(SamplingEntry, given)
    except InputError as error:
        raise InputError(f"`{error.place[0]}` in its generation_config.json {error}", "id") from None


def with_sampling(profile: Profile, advice: SamplingEntry) -> Profile:
    """Take the maker's sampling. Advice that names a temperature is whole: what it leaves out is off."""
    if profile.fixed_sampling:
        return profile
    usual = profile.sampling if advice.temperature is None else Sampling()
    return replace(profile, sampling=usual._replace(**advice.model_dump(exclude_none=True)))
