"""What a job may say about a judge behind an endpoint."""

from typing import Any, Self

import httpx2
from pydantic import Field, field_validator, model_validator

from acts_ray.engines.endpoint import Endpoint
from acts_ray.support.errors import InputError

SHORT_REPLY = 16  # tokens: room for a letter in Markdown, and for the end of the turn
LONG_REPLY = 8192

_OURS = {
    "model": "use the judge's own `model`",
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "use the judge's own `max_tokens`"),
    **dict.fromkeys(("messages", "n", "stream"), "each prompt needs one whole reply"),
    **dict.fromkeys(("stop", "stop_token_ids"), "a reply that it cut off would look finished"),
}


class JudgeEndpoint(Endpoint):
    requests_per_minute: float = Field(default=300, gt=0)
    concurrency: int = Field(default=8, ge=1, le=256)
    max_tokens: int | None = Field(default=None, ge=SHORT_REPLY, le=1_000_000)  # of a reply, with its thinking
    extra_body: dict[str, Any] = Field(default_factory=dict)

    @field_validator("extra_body", mode="before")
    @classmethod
    def _safe_fields(cls, body: object) -> object:
        return cls.read_extra_body(body, _OURS)

    @model_validator(mode="after")
    def _names_its_key(self) -> Self:
        """A judge is first asked after all decoding, which is late to learn that it wants a key."""
        if not self.is_local and self.key_variable is None and "key_env" not in self.model_fields_set:
            raise InputError(
                f"name the variable that holds the key for {httpx2.URL(self.url).host} in `key_env`, or give "
                "`key_env: null` if it needs none; by default, OPENAI_API_KEY goes only to https://api.openai.com",
                "url",
            )
        return self

    def check(self) -> None:
        """Raise InputError if the key is missing, or would be stored. Nothing is sent."""
        self.refuse_key_in(self.extra_body)
