"""One way to answer: everything about a configuration but the model and the task."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any, NamedTuple

from acts_ray.decoding.call import Call, Method, Stopping
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing
from acts_ray.formats.profiles import Profile
from acts_ray.formats.sampling import GREEDY, PENALTIES, Sampling
from acts_ray.job.schema import Budget, PromptEntry, SamplingEntry
from acts_ray.job.section import Place
from acts_ray.methods.registry import call_of
from acts_ray.methods.spec import Bound, Spec, Traits, spec_of
from acts_ray.support.errors import at
from acts_ray.support.hashing import digest


class Choice(NamedTuple):
    """A method with one value for each of its settings."""

    name: str
    function: Method
    given: Mapping[str, Any]  # all of its settings
    settings: Mapping[str, Any]  # those that have an effect
    shown: frozenset[str]  # those that a label names

    @property
    def spec(self) -> Spec:
        return spec_of(self.function)


@dataclass(frozen=True, kw_only=True)
class Variant:
    choice: Choice
    each: Choice | None = None  # the stopping policy of each trace of a vote
    traits: Traits  # of the two together
    watch_eos: bool
    closing: str | None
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
    templated: bool = True  # false where the task sends its prompts as they are

    @property
    def method(self) -> str:
        return self.choice.name

    @property
    def methods(self) -> list[str]:
        """Its own name, and that of its `each`."""
        return [choice.name for choice in (self.choice, self.each) if choice]

    @property
    def settings(self) -> Mapping[str, Any]:
        return self.choice.settings

    @property
    def asks_for_thinking(self) -> bool:
        return (self.each or self.choice).spec.thinking

    @property
    def parts(self) -> list["Variant"]:
        """Its method and its `each`, as variants with their own traits."""
        if not self.each:
            return [self]
        think = self.budget.think
        return [
            replace(self, choice=choice, each=None, traits=choice.spec.traits(choice.given, think))
            for choice in (self.choice, self.each)
        ]

    @property
    def bound(self) -> Bound:
        """A method that declares none is planned as one trace with one answer."""
        return self.traits.bound or Bound()

    @property
    def prompt_params(self) -> dict[str, Any]:
        prompt = self.prompt.model_copy(update={"demos": "auto" if self.auto else 0})
        return prompt.model_dump(exclude_defaults=True, exclude={"style", "demo_seed"})

    @property
    def framing(self) -> Framing:
        return framing_of(self.prompt, thinking=self.asks_for_thinking)._replace(templated=self.templated)

    def format_for(self, model_format: ChatFormat) -> ChatFormat:
        """Give a model's format as this variant uses it."""
        with at(*self.place):
            return model_format.framed(self.framing).with_closing(self.closing)

    def for_model(self, model_format: ChatFormat) -> "Variant":
        """Drop the variables that this model's template would not read, so that no label claims them."""
        family, reads = model_format.family, model_format.tokenizer.reads
        overruled = () if self.asks_for_thinking else (*family.on, *family.off)
        kept = {key: value for key, value in self.prompt.template.items() if reads(key) and key not in overruled}
        return replace(self, prompt=self.prompt.model_copy(update={"template": kept}))

    def with_one_budget(self) -> "Variant":
        """Give the thinking's budget to the answer."""
        budget = self.budget.model_copy(update={"think": 0, "answer": self.budget.think + self.budget.answer})
        return replace(self, budget=budget, shown=self.shown | ({"answer"} if "think" in self.shown else set()))

    def with_demos(self, count: int, *, auto: bool = False) -> "Variant":
        changes = {"demos": count, "demo_seed": self.prompt.demo_seed if count else 0}
        return replace(self, prompt=self.prompt.model_copy(update=changes), auto=auto)

    def with_raw_prompts(self, *, templated: bool) -> "Variant":
        kept = self.prompt.model_dump(include={"system", "template", "demos"})
        prompt = PromptEntry(style="raw", **kept)
        return replace(self, prompt=prompt, templated=templated, shown=self.shown - {"style"})

    def sampling_for(self, profile: Profile) -> Sampling:
        own = self.sampling.model_dump(exclude_none=True)
        sampling = profile.sampling._replace(**own)
        # Greedy decoding takes no penalty but one that the job asks for.
        return sampling if sampling.temperature else GREEDY._replace(**{k: own[k] for k in PENALTIES if k in own})

    def call(self, profile: Profile, *, may_vote: bool = True) -> Call:
        """Give the call that applies it in this process."""
        return call_of(
            method=self.choice.function,
            settings=self.settings,
            each=self.each and Stopping(self.each.function, self.each.settings),
            sampling=self.sampling_for(profile),
            think=self.budget.think,
            answer=self.budget.answer,
            watch_eos=self.watch_eos and profile.thinks,
            closing=self.closing,
            total=self.budget.total,
            traces=self.bound.traces,
            may_vote=may_vote,
        )

    def params(self, profile: Profile) -> dict[str, Any]:
        each = {"each": {"name": self.each.name, **self.each.settings}} if self.each else {}
        of_thinking = {"watch": "eos" if self.watch_eos else None, "closing": self.closing} if profile.thinks else {}
        return {**self.settings, **each, **{key: value for key, value in of_thinking.items() if value}}

    def label(self, profile: Profile) -> str:
        shown = {key: value for key, value in self.params(profile).items() if key in self.shown}
        params = [f"{key}={_gist(value) if key == 'closing' else _short(value)}" for key, value in shown.items()]
        if (each := self.each) and "each" in shown:
            own = [f"{key}={_short(value)}" for key, value in each.settings.items() if key in each.shown]
            params[list(shown).index("each")] = f"each={each.name}" + (f"({', '.join(own)})" if own else "")
        rest = {"think": self.budget.think if profile.thinks else None, "answer": self.budget.answer}
        if self.prompt.overflow != "error":  # otherwise a cap changes nothing
            rest = {"prompt": self.budget.prompt, **rest, "total": None if self.budget.prompt else self.budget.total}
        rest |= {"total": self.budget.total} if self.shows_total else {}
        look = prompt_words({key: value for key, value in self.prompt_params.items() if key in self.shown})
        words = [self.prompt.style + (f"({', '.join(look)})" if look else "")] if look or "style" in self.shown else []
        for key, value in (rest | self.sampling.model_dump()).items():
            if (key in self.shown or (key == "total" and self.shows_total)) and value is not None:
                words.append(f"{key}={_short(value)}")
        return " ".join([(self.own_label or self.method) + (f"({', '.join(params)})" if params else ""), *words])


def framing_of(prompt: PromptEntry, *, thinking: bool = True) -> Framing:
    return Framing(system=prompt.system, template=tuple(prompt.template.items()), thinking=thinking)


def prompt_words(settings: Mapping[str, Any]) -> list[str]:
    """Write a prompt's settings for a label. Each variable of the template stands as a setting of its own."""
    pairs = (
        pair for key, value in settings.items() for pair in (value.items() if key == "template" else [(key, value)])
    )
    return [f"{key}={_gist(value) if key == 'system' else _short(value)}" for key, value in pairs]


def _gist(text: str) -> str:
    """Name a text by its first words, and by a hash if those are not all of it."""
    words = " ".join(re.findall(r"\w+", text))
    return (
        text
        if words == text.rstrip(".") and len(text) <= 32
        else f"{shorten(words, 24, placeholder='')}…{digest(text)[:4]}"
    )


def _short(value: Any) -> str:
    if isinstance(value, float):
        # A number that someone typed stays whole. One that was computed, such as 1/e, is rounded.
        return f"{value:.12g}" if float(f"{value:.12g}") == value else f"{value:.6g}"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= 48 and text.isprintable() else f"#{digest(value)[:6]}"
