"""What a job may say about a served model."""

from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from acts_ray.engines.endpoint import Endpoint
from acts_ray.formats.sampling import Sampling
from acts_ray.support.settings import Settings

_OURS = {
    "model": "use `id`",
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "use `budget`"),
    **dict.fromkeys(Sampling._fields, "use `sampling`"),
    **dict.fromkeys(("reasoning_effort", "chat_template_kwargs"), "use `template`"),
    **dict.fromkeys(("messages", "n", "seed", "stream", "stream_options"), "acts sets it"),
    **dict.fromkeys(("stop", "stop_token_ids"), "a reply that it cut off would look finished"),
}


class ServerEndpoint(Endpoint):
    KEY_SETTING: ClassVar[str] = "api_key_env"


class ServerOptions(Settings):
    api: Literal["auto", "vllm", "sglang", "llama.cpp", "chat"] = "auto"
    top_logprobs: int | None = Field(default=None, ge=1, le=10_000)  # where chosen tokens cannot be watched
    extra_body: dict[str, Any] = Field(default_factory=dict)  # for the chat API

    @field_validator("extra_body", mode="before")
    @classmethod
    def _safe_fields(cls, body: object) -> object:
        return ServerEndpoint.read_extra_body(body, _OURS)
