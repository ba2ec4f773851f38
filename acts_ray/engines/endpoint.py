"""The settings of an OpenAI-compatible server, and the rules that keep its key safe."""

import os
from typing import Self

import httpx2
from pydantic import ConfigDict, Field, field_validator, model_validator

from acts_ray.support.errors import InputError
from acts_ray.support.hosts import is_this_machine
from acts_ray.support.settings import Settings

# The variable that holds a service's key, by scheme, host and port. A port of None is the scheme's own.
_DEFAULT_KEYS: dict[tuple[str, str, int | None], str] = {("https", "api.openai.com", None): "OPENAI_API_KEY"}


class Endpoint(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    url: str  # the base, such as https://api.openai.com/v1
    model: str = Field(min_length=1)
    key_env: str | None = None  # read `key_variable`, which knows the default
    allow_http: bool = False  # lets the key go to another machine unencrypted
    requests_per_minute: float = Field(default=300, gt=0)
    concurrency: int = Field(default=8, ge=1, le=256)

    # These raise InputError because a ValueError would be shown with the value, and so with the secret in it.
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
            raise InputError("expected a base URL such as https://api.openai.com/v1", "url")
        return url.rstrip("/")

    @field_validator("key_env")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise InputError("expected the upper-case name of an environment variable, not the key itself", "key_env")
        return name

    @model_validator(mode="after")
    def _key_stays_safe(self) -> Self:
        if self.is_local:
            return self
        url = httpx2.URL(self.url)
        if self.key_variable is None and "key_env" not in self.model_fields_set:
            raise InputError(
                f"name the variable that holds the key for {url.host} in `key_env`, or give `key_env: null` if it "
                "needs none; by default, OPENAI_API_KEY goes only to https://api.openai.com",
                "url",
            )
        if self.key_variable and url.scheme == "http" and not self.allow_http:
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
        key = os.environ.get(variable, "").strip()
        if not key:
            raise InputError(f"set {variable} to the server's key, or `key_env: null` if it needs none", "key_env")
        if not (key.isascii() and key.isprintable()):  # the HTTP library's own complaint would quote it
            raise InputError(f"{variable} holds characters that cannot be in a key", "key_env")
        return key

    def quote(self, text: str) -> str:
        """Put the server's words on one short line, less those with a piece of the key: an echo may be cut."""
        pieces = [part[i : i + 8] for part in self.read_key().split() for i in range(max(1, len(part) - 7))]
        words = ("***" if any(piece in word for piece in pieces) else word for word in text.split()[:100])
        return " ".join(words)[:300]
