"""The keys of a job file. docs/job-file.md describes each."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from acts_analysis.io.schemas import UNCAPPED
from acts_ray.engines.judge.settings import JudgeEndpoint
from acts_ray.engines.wallet import Price
from acts_ray.job.section import Section
from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import later_fields
from acts_ray.support.settings import Settings, check

MOST_DEMOS = 10_000
NOT_ON_POOLS = (
    "models",
    "tasks",
    "prompts",
    "sampling",
    "orderings",
    "development",
    "heads",
    "share",
    "confidence",
    "timing",
)
PHASEPILOT_KEYS = ("ablation", "audit", "scaffold", "query_state")
# Arguments of transformers' `apply_chat_template`, which would not reach the template.
_NO_VARIABLES = {"messages", "add_generation_prompt", "continue_final_message", "chat_template", "tokenize", "tools"}
_SWITCH = re.compile(r"(enable|disable|use|add|keep|clear|preserve|include)_\w+|(\w+_)?think(ing)?")
_OFF = ("no", "n", "off", "false", "none", "disabled", "0")

Tokens = Annotated[int, Field(ge=1, le=10_000_000)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Text = Annotated[str, Field(pattern=r"\S")]
Seconds = Annotated[float, Field(gt=0)]
Demos = Annotated[int, Field(ge=0, le=MOST_DEMOS)]
Watch = Literal["think", "eos"]
Control = Literal["random", "same_layer", "mlp"]


def _nested(schema: type[Settings], *, unless: tuple[type, ...] = ()) -> BeforeValidator:
    """Check a mapping inside another as `check` does, so that its faults get their place and a suggestion."""

    def validate(given: object, info: ValidationInfo) -> object:
        if isinstance(given, unless):
            return given
        with at(str(info.field_name)):
            return check(schema, given)

    return BeforeValidator(validate)


def _with_true_switches(variables: dict[str, Any]) -> dict[str, Any]:
    """In YAML 1.2 `no` is text, and a template takes any text as true."""
    for name, value in variables.items():
        if isinstance(value, str) and _SWITCH.fullmatch(name) and value.strip().lower() in _OFF:
            raise ValueError(f"{name} is the text {value!r}, which a template reads as true; write {name}: false")
    return variables


def refuse_on_pools(given: Iterable[str], keys: Collection[str]) -> None:
    for key in (key for key in given if key in keys):
        raise InputError("has no effect on `pools`, whose traces are recorded already", key)


class ProfileEntry(Settings):
    open: str = ""
    control: Name | list[Name] = Field(default_factory=list)
    close: str = ""
    ask: str = ""
    cue: str = ""
    after_control: str = ""
    wait: Name = "Wait"


class ModelEntry(Settings):
    id: Name
    name: Name | None = None
    revision: Name | None = None
    tokenizer: Name | None = None
    tokenizer_revision: Name | None = None
    last: Annotated[int, Field(ge=1)] | None = None  # of a pattern's matches
    exclude: Name | list[Name] = Field(default_factory=list)
    engine: Literal["auto", "vllm", "torch", "server", "sim"] = "auto"
    url: str | Annotated[list[str], Field(min_length=1, max_length=1000)] | None = None
    api_key_env: str | None = None
    allow_http: bool = False
    price: Annotated[Price | None, _nested(Price, unless=(type(None),))] = None
    profile: Annotated[str | ProfileEntry, _nested(ProfileEntry, unless=(str,))] = "auto"
    gpus: Annotated[float, Field(ge=0)] | None = None
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    context: Tokens | None = None
    max_batch: Annotated[int, Field(ge=1, le=100_000)] | None = None
    trust_remote_code: bool = False
    template: Annotated[dict[str, Any], AfterValidator(_with_true_switches)] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    evaluate: bool = True

    @property
    def is_served(self) -> bool:
        return self.engine == "server" or (self.engine == "auto" and self.url is not None)

    @field_validator("url", "api_key_env", mode="wrap")
    @classmethod
    def _not_repeated(cls, given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        try:
            return validate(given)
        except ValidationError:  # its message would show the value, which may hold a key
            wanted = "a URL, or a list of them" if info.field_name == "url" else "the name of an environment variable"
            raise InputError(f"should be {wanted}", str(info.field_name)) from None


class TaskEntry(Settings):
    """The keys that a job adds to every task's own."""

    demos: Demos | None = None  # in place of the prompts' counts
    judge: Annotated[str | JudgeEndpoint | None, _nested(JudgeEndpoint, unless=(str, type(None)))] = None


class PoolEntry(Settings):
    path: Name
    grader: Name
    model: Name | None = None
    task: Name | None = None
    target: Literal["gold"] | None = "gold"
    target_is: Literal["text", "any"] | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    encoding: Name | None = None
    columns: Annotated[list[Name], Field(min_length=1)] | None = None
    sheet: Name | None = None


class PromptEntry(Settings):
    style: Literal["direct", "cot", "phasepilot", "raw"] = "cot"
    system: Text | None = None
    template: dict[str, bool | int | float | str] = Field(default_factory=dict)
    ablation: Literal["none", "no_state", "free_form", "no_layout"] = "none"
    audit: Literal["none", "permuted_names", "shuffled_fields", "removed_delimiters", "corrupted_delimiters"] = "none"
    scaffold: Literal["own", "dyck", "logictree", "modarith", "deduction", "distractor"] = "own"
    query_state: Literal["empty", "generated"] = "empty"
    demos: Demos | Literal["auto"] = 0
    proxy: Literal["none", "agreement", "margin", "format"] = "none"
    demo_seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    overflow: Literal["error", "skip", "drop_demos", "shorten"] = "error"

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @field_validator("template")
    @classmethod
    def _in_order(cls, variables: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(variables.keys() & _NO_VARIABLES):
            raise ValueError(f"{taken[0]!r} is not a variable that a job can set")
        return dict(sorted(_with_true_switches(variables).items()))

    @field_validator("demos", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(given)
        except ValidationError:
            raise ValueError(f"should be a whole number from 0 to {MOST_DEMOS:,}, or 'auto'") from None


class Budget(Settings):
    prompt: Tokens | None = None
    think: Annotated[int, Field(ge=0, le=UNCAPPED)] = 2048
    answer: Tokens = 1024
    total: Tokens | None = None

    def later_fields(self) -> list[Any]:
        """Give what an id hashes besides these four. A field that is added changes no id while it has its default."""
        return later_fields(self.model_dump(), type(self)().model_dump(), ("prompt", "think", "answer", "total"))


class SamplingEntry(Settings):
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    presence_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None
    repetition_penalty: Annotated[float, Field(gt=0, le=2)] | None = None


class MethodEntry(Settings):
    """The keys that a job adds to every method's own."""

    name: Name
    label: Name | None = None
    watch: Watch | Annotated[list[Watch | None], Field(min_length=1)] | None = None
    closing: Text | Annotated[list[Text | None], Field(min_length=1)] | None = None
    prompts: Section[PromptEntry] | None = None
    budget: Section[Budget] | None = None
    sampling: Section[SamplingEntry] | None = None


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


class HeadsEntry(Settings):
    few: Demos = 2
    many: Demos = 8
    k: Annotated[int, Field(ge=1)] = 8
    splits: Annotated[int, Field(ge=1, le=20)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    controls: list[Control] = Field(default_factory=lambda: list(get_args(Control)))
    draws: Annotated[int, Field(ge=1, le=100)] = 3
    by_layer: Literal["selected", "all", "none"] = "selected"
    induction: list[Demos] | None = None
    induction_instances: Annotated[int, Field(ge=1)] = 32
    answer: Tokens | None = None


class Replicas(Settings):
    min: Annotated[int, Field(ge=0, le=10_000)] = 1
    max: Annotated[int, Field(ge=1, le=10_000)] | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max})")
        return self


class Timeouts(Settings):
    method: Seconds = 60.0
    engine: Seconds = 900.0
    load: Seconds = 3600.0
    storage: Seconds = 600.0
    resources: Seconds | None = None


class RunLimits(Settings):
    """Each counts over all the times that the run was started."""

    gpu_hours: Annotated[float, Field(gt=0)] | None = None
    hours: Annotated[float, Field(gt=0)] | None = None
    spend: Annotated[float, Field(gt=0)] | None = None


class Tuning(Settings):
    """The options of `acts tune`."""

    max_loss: Annotated[float, Field(gt=0, lt=1)] = 0.02
    baseline: Name | None = None
    cost: Literal["tokens", "tokens_with_prompt", "steps", "calls", "price"] | None = None
    labels: bool = True
    exhaustive: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0


class MlflowEntry(Settings):
    """The server and its credentials come from the environment, since a job is written to the manifest."""

    experiment: Annotated[str, Field(pattern=r"\S", max_length=250)]
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 120.0


class JobFile(Settings):
    name: Name | None = None
    models: Section[ModelEntry] = Section("models", None)
    tasks: Section[TaskEntry] = Section("tasks", None)
    pools: Section[PoolEntry] | None = None
    prompts: Section[PromptEntry] = Section("prompts", {})
    methods: Section[MethodEntry] = Section("methods", "baseline")
    budget: Section[Budget] = Section("budget", {})
    sampling: Section[SamplingEntry] = Section("sampling", {})
    seeds: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    orderings: Annotated[int, Field(ge=1, le=1000)] = 1
    development: Annotated[Development, _nested(Development)] = Development()
    heads: Annotated[HeadsEntry | None, _nested(HeadsEntry, unless=(type(None),))] = None
    replicas: Annotated[Replicas, _nested(Replicas)] = Replicas()
    share: bool = True
    confidence: bool = False
    timing: Literal["shared", "isolated"] = "shared"
    timeouts: Annotated[Timeouts, _nested(Timeouts)] = Timeouts()
    limits: Annotated[RunLimits, _nested(RunLimits)] = RunLimits()
    tune: Annotated[Tuning, _nested(Tuning)] = Tuning()
    mlflow: Annotated[MlflowEntry | None, _nested(MlflowEntry, unless=(type(None),))] = None

    @model_validator(mode="before")
    @classmethod
    def _models_or_pools(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("pools") is None:
            for key in (key for key in ("models", "tasks") if key not in given):
                raise InputError(f"{key!r} is required" + (", or else `pools`" if key == "models" else ""))
        else:
            refuse_on_pools(given, NOT_ON_POOLS)
        return given

    @field_validator("heads", mode="before")
    @classmethod
    def _a_switch(cls, given: object) -> object:
        if isinstance(given, bool):
            return {} if given else None
        return given

    @field_validator("mlflow", mode="before")
    @classmethod
    def _no_address(cls, given: object) -> object:
        if isinstance(given, str):  # it is not repeated, since it may hold a password
            raise InputError("should be like {experiment: NAME}; the server comes from MLFLOW_TRACKING_URI", "mlflow")
        return given

    @field_validator("replicas", mode="before")
    @classmethod
    def _one_number(cls, given: object) -> object:
        return {"min": given, "max": given} if type(given) is int else given
