"""What a replica is told of the model that it loads."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from acts_ray.engines.base import Capabilities
from acts_ray.engines.wallet import Account

RECORDED = "pool"  # the engine of a model whose traces were recorded earlier


class StoredFile(NamedTuple):
    """A file in an object store, as planning found it."""

    name: str
    size: int
    tag: str  # the store's checksum
    is_weights: bool


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where the files of a model or of a tokenizer are."""

    id: str  # a Hub id, an absolute path, or a folder in an object store
    revision: str | None = None  # a Hub commit
    files: tuple[StoredFile, ...] = ()  # only in an object store


@dataclass(frozen=True, kw_only=True)
class Server:
    """What planning found at a model's URLs."""

    api: str  # vllm, sglang, llama.cpp or chat
    urls: tuple[str, ...]  # each is the base of OpenAI's paths, and a replica
    key_env: str | None
    allow_http: bool
    extra_body: dict[str, Any]
    is_adapter: bool
    weights: str = ""  # as the server names them
    capabilities: Capabilities = Capabilities()  # noqa: RUF009 (a tuple)
    # These two are of the chat API.
    unsent: tuple[str, ...] = ()  # the fields that it refuses
    preamble: int = 0  # the tokens of its shortest prompt

    def describe(self) -> str:
        offered = self.capabilities
        if not offered.tokens:
            return "a chat endpoint, with whole replies only"
        signal = f"the {offered.top_k} likeliest tokens" if offered.top_k else "exact signals"
        return f"{self.weights} on {self.api}, with {signal}" + (" only if untempered" if offered.tempered else "")


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    """All that a machine needs to load a model."""

    engine: str
    id: str
    dtype: str
    context: int  # the longest sequence that will be asked for
    revision: str | None = None  # a Hub commit
    files: tuple[StoredFile, ...] = ()  # if `id` is in an object store
    tokenizer: Origin | None = None  # if it is not the model's own
    gpus: float = 0
    max_batch: int | None = None
    trust_remote_code: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    template: dict[str, Any] = field(default_factory=dict)  # variables of the chat template
    eos: tuple[int, ...] = ()  # besides the tokenizer's own
    presence_penalty: bool = False  # some request will have one
    # These three are of a served model, whose engine runs in the driver.
    server: Server | None = None
    patience: float = 900.0  # seconds for which its server may be silent
    account: Account | None = None

    @property
    def origin(self) -> Origin:
        return Origin(id=self.id, revision=self.revision, files=self.files)

    @property
    def tokenizer_origin(self) -> Origin:
        return self.tokenizer or self.origin

    @property
    def runs_in_driver(self) -> bool:
        """That is where a server's keys and the wallet are, and a pool's traces."""
        return self.server is not None or self.engine == RECORDED

    def with_context(self, needed: int) -> "EngineSpec":
        """Ask for no more context than the work needs, since engines reserve memory by it."""
        return replace(self, context=min(needed, self.context))

    def describe(self) -> str:
        if self.engine == "sim":
            return "simulated"
        if self.engine == RECORDED:
            return "recorded traces"
        if self.server:
            return f"{self.server.describe()}, at {', '.join(self.server.urls)}"
        gpus = f"{self.gpus:g} GPUs" if self.gpus > 1 else f"{self.gpus:g} GPU"
        return f"{self.engine}, {self.dtype}, " + (f"{gpus} for each replica" if self.gpus else "no GPU")


# The torch engine replaces attention, which is right only where attention is all that mixes positions.
# Each of these is tested against its own plain forward pass.
TORCH_MODEL_TYPES = frozenset(
    {"gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "mixtral", "olmo2", "phi3"}
    | {"qwen2", "qwen3", "qwen3_moe", "smollm3"}
)
