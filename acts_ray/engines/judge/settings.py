"""What a job may say about a judge behind an endpoint."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field, field_validator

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
_SECRET = re.compile(r"api.?key|authorization|credential|password|secret|headers$|^(key|(access.|auth.|hf.)?token)$")
_STORED = "`extra_body` is stored with the run, so it may hold no credentials; name the key's variable in `key_env`"


class JudgeEndpoint(Endpoint):
    max_tokens: int | None = Field(default=None, ge=SHORT_REPLY, le=1_000_000)  # of a reply, with its thinking
    extra_body: dict[str, Any] = Field(default_factory=dict)

    # This raises InputError because a ValueError would be shown with the value.
    @field_validator("extra_body", mode="before")
    @classmethod
    def _safe_fields(cls, body: object) -> object:
        try:
            plain = json.loads(json.dumps(body, allow_nan=False))
        except (TypeError, ValueError):
            plain = None
        if not isinstance(plain, dict):
            raise InputError("expected a mapping of JSON values", "extra_body")
        if taken := [name for name in plain if name in _OURS]:
            raise InputError(f"{taken[0]!r} cannot be set here: {_OURS[taken[0]]}", "extra_body")
        if any(_SECRET.search(name.lower()) for name in _names(plain)):
            raise InputError(_STORED, "extra_body")
        return plain

    def check(self) -> None:
        """Raise InputError if the key is missing, or would be stored. Nothing is sent."""
        key = self.read_key()
        # A shorter one is a placeholder, such as `none`, which is also a reasoning effort.
        if len(key) >= 12 and key in json.dumps(self.extra_body):
            raise InputError(_STORED, "extra_body")


def _names(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
