"""One way to answer: everything about a configuration but the model and the task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from acts_ray.formats.profiles import Profile
from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.job.schema import Budget, PromptEntry, SamplingEntry
from acts_ray.job.section import Place
from acts_ray.methods.spec import Bound, Spec, Traits
from acts_ray.support.hashing import digest


@dataclass(frozen=True, kw_only=True)
class Variant:
    method: str
    spec: Spec
    traits: Traits
    settings: Mapping[str, Any]  # those that have an effect
    watch_eos: bool
    prompt: PromptEntry
    budget: Budget
    sampling: SamplingEntry
    place: Place
    own_label: str | None
    shown: frozenset[str]  # the keys that its label names
    shows_total: bool  # `budget.total` tells it from others of the job
    code: str | None = None  # stands for a user's source in ids
    auto: bool = False  # its number of demonstrations was chosen on a development split
    seeds: int | None = None  # in place of the job's

    @property
    def bound(self) -> Bound:
        """A method that declares none is planned as one trace with one answer."""
        return self.traits.bound or Bound()

    @property
    def prompt_params(self) -> dict[str, Any]:
        prompt = self.prompt.model_copy(update={"demos": "auto" if self.auto else 0})
        return prompt.model_dump(exclude_defaults=True, exclude={"style", "demo_seed"})

    def with_demos(self, count: int, *, auto: bool = False) -> "Variant":
        changes = {"demos": count, "demo_seed": self.prompt.demo_seed if count else 0}
        return replace(self, prompt=self.prompt.model_copy(update=changes), auto=auto)

    def sampling_for(self, profile: Profile) -> Sampling:
        sampling = profile.sampling._replace(**self.sampling.model_dump(exclude_none=True))
        return GREEDY if sampling.temperature == 0 else sampling

    def params(self, profile: Profile) -> dict[str, Any]:
        return {**self.settings, **({"watch": "eos"} if self.watch_eos and profile.thinks else {})}

    def label(self, profile: Profile) -> str:
        params = [f"{key}={_short(value)}" for key, value in self.params(profile).items() if key in self.shown]
        rest = {"think": self.budget.think if profile.thinks else None, "answer": self.budget.answer}
        if self.prompt.overflow != "error":  # otherwise a cap changes nothing
            rest = {"prompt": self.budget.prompt, **rest, "total": None if self.budget.prompt else self.budget.total}
        rest |= {"total": self.budget.total} if self.shows_total else {}
        look = [f"{key}={value}" for key, value in self.prompt_params.items() if key in self.shown]
        words = [self.prompt.style + (f"({', '.join(look)})" if look else "")] if look or "style" in self.shown else []
        for key, value in (rest | self.sampling.model_dump()).items():
            if (key in self.shown or (key == "total" and self.shows_total)) and value is not None:
                words.append(f"{key}={_short(value)}")
        return " ".join([(self.own_label or self.method) + (f"({', '.join(params)})" if params else ""), *words])


def _short(value: Any) -> str:
    if isinstance(value, float):
        # A number that someone typed stays whole. One that was computed, such as 1/e, is rounded.
        return f"{value:.12g}" if float(f"{value:.12g}") == value else f"{value:.6g}"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= 48 and text.isprintable() else f"#{digest(value)[:6]}"
