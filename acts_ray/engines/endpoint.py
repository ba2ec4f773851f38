"""A server's address and key, and the rules that keep the key safe. Judges and served models share them."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import httpx2
from pydantic import ConfigDict, Field, field_validator, model_validator

from acts_ray.support.errors import InputError
from acts_ray.support.hosts import is_this_machine
from acts_ray.support.settings import Settings

# The variable that holds a service's key, by scheme, host and port. A port of None is the scheme's own.
_DEFAULT_KEYS: dict[tuple[str, str, int | None], str] = {("https", "api.openai.com", None): "OPENAI_API_KEY"}
_SECRET = re.compile(r"api.?key|authorization|credential|password|secret|headers$|^(key|(access.|auth.|hf.)?token)$")


class Endpoint(Settings):
    """Its checks raise InputError because a ValueError would be shown with the value, and so with the secret in it."""

    model_config = ConfigDict(hide_input_in_errors=True)
    KEY_SETTING: ClassVar[str] = "key_env"  # what a job file calls `key_env`

    url: str  # the base, such as https://api.openai.com/v1
    model: str = Field(min_length=1)
    key_env: str | None = None  # read `key_variable`, which knows the default
    allow_http: bool = False  # lets the key go to another machine unencrypted

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        if any(mark in url for mark in "@?#"):
            raise InputError("the URL is stored with the run, so it may hold no credentials or query string", "url")
        try:
            parts = httpx2.URL(url)
        except httpx2.InvalidURL:
            parts = httpx2.URL()
        if parts.scheme not in ("http", "https") or not parts.host:
            raise InputError("expected a base URL such as https://api.openai.com/v1 or http://localhost:8000", "url")
        return url.rstrip("/")

    @field_validator("key_env")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            message = "expected the upper-case name of an environment variable, not the key itself"
            raise InputError(message, cls.KEY_SETTING)
        return name

    @model_validator(mode="after")
    def _key_is_encrypted(self) -> Self:
        url = httpx2.URL(self.url)
        if self.key_variable and url.scheme == "http" and not self.is_local and not self.allow_http:
            raise InputError(
                f"{self.key_variable} would travel to {url.host} unencrypted; use https, or give `allow_http: true` "
                "if you trust the network",
                "url",
            )
        return self

    @property
    def is_local(self) -> bool:
        return is_this_machine(httpx2.URL(self.url).host)

    @property
    def key_variable(self) -> str | None:
        """The variable that the job names, or else that of the service at the URL. With None, no key is sent."""
        if "key_env" in self.model_fields_set:
            return self.key_env
        url = httpx2.URL(self.url)
        return _DEFAULT_KEYS.get((url.scheme, url.host, url.port))

    def read_key(self) -> str:
        """Give the key, which is empty if none is to be sent. Raises InputError if it is missing."""
        if (variable := self.key_variable) is None:
            return ""
        key, setting = os.environ.get(variable, "").strip(), self.KEY_SETTING
        if not key:
            raise InputError(f"set {variable} to the server's key, or `{setting}: null` if it needs none", setting)
        if not (key.isascii() and key.isprintable()):  # the HTTP library's own complaint would quote it
            raise InputError(f"{variable} holds characters that cannot be in a key", setting)
        return key

    def headers(self) -> dict[str, str]:
        """Give all that a request says of its sender. Some gateways refuse one that has no user agent."""
        key = self.read_key()
        return {"User-Agent": "acts-ray"} | ({"Authorization": f"Bearer {key}"} if key else {})

    def client_settings(self, transport: type, limits: httpx2.Limits) -> dict[str, Any]:
        """Give the arguments of an HTTP client that sends a request to this URL and nowhere else."""
        # Given a transport, a client ignores the environment's proxies, which would take a local request elsewhere.
        own = transport(limits=limits) if self.is_local else None
        return {"limits": limits, "transport": own, "follow_redirects": False}

    def quote(self, text: str) -> str:
        """Put the server's words on one short line, less those with a piece of the key: an echo may be cut."""
        pieces = [part[i : i + 8] for part in self.read_key().split() for i in range(max(1, len(part) - 7))]
        words = ("***" if any(piece in word for piece in pieces) else word for word in text.split()[:100])
        return " ".join(words)[:300]

    def advice(self, status: int) -> str | None:
        """Say what to do about an HTTP status, if every other request would get it too."""
        if status in (401, 403):
            return f"check the key, and that `{self.KEY_SETTING}` names its variable"
        if 300 <= status < 400:
            return "redirects are not followed, so give the final URL"
        return {402: "check the account", 404: "check `url` and the model's name", 405: "check `url`"}.get(status)

    def refuse_key_in(self, extra_body: Mapping[str, Any]) -> None:
        """Raise InputError if the key is missing, or would be stored. Nothing is sent."""
        key = self.read_key()
        # A shorter one is a placeholder, such as `none`, which is also a reasoning effort.
        if len(key) >= 12 and key in json.dumps(extra_body):
            raise self._stored_secret()

    @classmethod
    def read_extra_body(cls, body: object, ours: Mapping[str, str]) -> dict[str, Any]:
        """Check the fields that a job adds to each request. `ours` says why each of its own cannot be among them."""
        try:
            plain = json.loads(json.dumps(body, allow_nan=False))
        except (TypeError, ValueError):
            plain = None
        if not isinstance(plain, dict):
            raise InputError("expected a mapping of JSON values", "extra_body")
        if taken := [name for name in plain if name in ours]:
            raise InputError(f"{taken[0]!r} cannot be set here: {ours[taken[0]]}", "extra_body")
        if any(_SECRET.search(name.lower()) for name in _names(plain)):
            raise cls._stored_secret()
        return plain

    @classmethod
    def _stored_secret(cls) -> InputError:
        return InputError(
            "`extra_body` is stored with the run, so it may hold no credentials; name the key's variable in "
            f"`{cls.KEY_SETTING}`",
            "extra_body",
        )


def _names(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _names(item)
