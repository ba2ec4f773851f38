"""The keys of a job file. docs/job-file.md describes each."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from acts_ray.errors import InputError, at
from acts_ray.settings import Settings

MOST_DEMOS = 10_000
PHASEPILOT_KEYS = ("ablation", "audit", "scaffold", "query_state")

Tokens = Annotated[int, Field(ge=1, le=10_000_000)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Seconds = Annotated[float, Field(gt=0)]


class JobFile(Settings):
    name: Name | None = None
    models: Any
    tasks: Any
    prompts: Any = Field(default_factory=dict)
    methods: Any = "baseline"
    budget: Any = Field(default_factory=dict)
    sampling: Any = Field(default_factory=dict)
    seeds: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    orderings: Annotated[int, Field(ge=1, le=1000)] = 1
    development: Any = Field(default_factory=dict)
    heads: Any = None
    replicas: Any = Field(default_factory=dict)
    share: bool = True
    timing: Literal["shared", "isolated"] = "shared"
    timeouts: Any = Field(default_factory=dict)


class ModelEntry(Settings):
    id: Name
    name: Name | None = None
    revision: Name | None = None
    engine: Literal["auto", "vllm", "torch", "sim"] = "auto"
    profile: Any = "auto"
    gpus: Annotated[float, Field(ge=0)] | None = None
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    context: Tokens | None = None
    max_batch: Annotated[int, Field(ge=1, le=100_000)] | None = None
    trust_remote_code: bool = False
    template: dict[str, Any] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    evaluate: bool = True


class ProfileEntry(Settings):
    open: str = ""
    control: Name | list[Name] = Field(default_factory=list)
    close: str = ""
    ask: str = ""
    cue: str = ""
    after_control: str = ""
    wait: Name = "Wait"


class PromptEntry(Settings):
    style: Literal["direct", "cot", "phasepilot"] = "cot"
    ablation: Literal["none", "no_state", "free_form", "no_layout"] = "none"
    audit: Literal["none", "permuted_names", "shuffled_fields", "removed_delimiters", "corrupted_delimiters"] = "none"
    scaffold: Literal["own", "dyck", "logictree", "modarith", "deduction", "distractor"] = "own"
    query_state: Literal["empty", "generated"] = "empty"
    demos: Annotated[int, Field(ge=0, le=MOST_DEMOS)] | Literal["auto"] = 0
    proxy: Literal["none", "agreement", "margin", "format"] = "none"
    demo_seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    overflow: Literal["error", "skip", "drop_demos", "shorten"] = "error"

    @field_validator("demos", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(given)
        except ValidationError:
            raise ValueError(f"should be a whole number from 0 to {MOST_DEMOS:,}, or 'auto'") from None


class Development(Settings):
    demos: list[Annotated[int, Field(ge=1, le=MOST_DEMOS)]] = Field(default_factory=lambda: [1, 2, 4, 8, 16, 32, 64])
    limit: Annotated[int, Field(ge=1)] = 100
    seeds: Annotated[int, Field(ge=1, le=1_000_000)] | None = None

    @field_validator("demos")
    @classmethod
    def _a_curve(cls, counts: list[int]) -> list[int]:
        if len(set(counts)) < 3:
            raise ValueError("should list three or more counts")
        return counts


class Budget(Settings):
    prompt: Tokens | None = None
    think: Annotated[int, Field(ge=0, le=10_000_000)] = 2048
    answer: Tokens = 1024
    total: Tokens | None = None


class SamplingEntry(Settings):
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None


class Replicas(Settings):
    min: Annotated[int, Field(ge=0, le=10_000)] = 1
    max: Annotated[int, Field(ge=1, le=10_000)] | None = None


class Timeouts(Settings):
    method: Seconds = 60.0
    engine: Seconds = 900.0
    load: Seconds = 3600.0
    storage: Seconds = 600.0
    resources: Seconds | None = None


def entries(section: str, value: Any, shorthand: str | None = None) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Each entry of a section, with its place. One entry needs no list, and a name alone needs no mapping."""
    if value is None or value == []:
        raise InputError("is empty", section)
    for index, entry in enumerate(value if isinstance(value, list) else [value]):
        place = (section, index) if isinstance(value, list) else (section,)
        if shorthand and isinstance(entry, str):
            entry = {shorthand: entry}
        if not isinstance(entry, dict):
            with at(*place):
                raise InputError(f"expected a mapping of settings, got {entry!r:.80}")
        yield place, entry
