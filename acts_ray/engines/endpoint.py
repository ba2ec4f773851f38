"""A client for a judge behind an OpenAI-compatible chat endpoint."""

import os
import random
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from email.utils import mktime_tz, parsedate_tz
from itertools import islice
from math import exp
from typing import Any, Self

import httpx
from pydantic import ConfigDict, Field, field_validator, model_validator

from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.hosts import is_this_machine
from acts_ray.support.settings import Settings

ATTEMPTS = 6
BACKOFF_S = 1.0  # doubles with each attempt
TIMEOUT_S = 60.0
MAX_RETRY_AFTER_S = 300.0
MAX_FAILURES = 3  # prompts in a row that use up their attempts, before the endpoint counts as down
TOP_LOGPROBS = 5  # the most that every provider allows

# The variable that holds a service's key, by scheme, host and port. A port of None is the scheme's own.
_DEFAULT_KEYS: dict[tuple[str, str, int | None], str] = {("https", "api.openai.com", None): "OPENAI_API_KEY"}

# The statuses that every other prompt would get too.
_HINTS = dict.fromkeys((401, 403), "check the key, and that `key_env` names its variable")
_HINTS |= {402: "check the account", 404: "check `url` and `model`", 405: "check `url`"}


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
            parts = httpx.URL(url)
        except httpx.InvalidURL:
            parts = httpx.URL()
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
        url = httpx.URL(self.url)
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
        return is_this_machine(httpx.URL(self.url).host)

    @property
    def key_variable(self) -> str | None:
        """The variable that the job names, or else that of the service at the URL. With None, no key is sent."""
        if "key_env" in self.model_fields_set:
            return self.key_env
        url = httpx.URL(self.url)
        return _DEFAULT_KEYS.get((url.scheme, url.host, url.port))

    def check(self) -> None:
        """Raise InputError if the key is missing. Sends nothing."""
        _key(self)


def ask(
    endpoint: Endpoint, prompts: Iterable[tuple[str, str]], choices: tuple[str, str] = ("A", "B")
) -> Iterator[tuple[str, float | str]]:
    """For each (id, prompt), yield (id, probability of the first choice) or (id, error message), as they complete.

    Raises ActsError if the endpoint cannot serve any prompt, after yielding the replies to requests already sent.
    """
    waiting = iter(prompts)
    running: dict[Future[float | str | None], str] = {}
    fault: Exception | None = None
    limits = httpx.Limits(max_connections=endpoint.concurrency, max_keepalive_connections=endpoint.concurrency)
    # A client that is given a transport ignores the environment's proxies, which would take a local request elsewhere.
    direct = httpx.HTTPTransport(limits=limits) if endpoint.is_local else None
    with (
        httpx.Client(timeout=TIMEOUT_S, limits=limits, transport=direct, follow_redirects=False) as client,
        ThreadPoolExecutor(endpoint.concurrency) as pool,
    ):
        session = _Session(endpoint, client, choices)
        try:
            while True:
                try:
                    room = 0 if fault or session.stopped.is_set() else endpoint.concurrency - len(running)
                    for name, prompt in islice(waiting, room):
                        running[pool.submit(session.judge, prompt)] = name
                except Exception as error:  # the requests under way are paid for all the same
                    fault = error
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    name = running.pop(future)
                    if (result := future.result()) is not None:
                        yield name, result
        finally:
            session.stopped.set()
    if fault:
        raise fault
    if session.fatal:
        raise ActsError(session.fatal)


class _Session:
    """What the requests of one `ask` share: the rate limit, and what they have learnt about the endpoint."""

    def __init__(self, endpoint: Endpoint, client: httpx.Client, choices: tuple[str, str]) -> None:
        self.endpoint, self.client, self.choices = endpoint, client, choices
        self.key = _key(endpoint)
        self.stopped = threading.Event()
        self.fatal: str | None = None
        self.lock = threading.Lock()
        self.next_request = 0.0
        self.logprobs = True
        self.failures = 0  # prompts since the last reply

    def judge(self, prompt: str) -> float | str | None:
        """The probability, an error message, or None if the session stopped first."""
        attempts, logprobs = 0, self.logprobs
        while self._take_turn():
            try:
                response = self._post(prompt, logprobs)
            except httpx.HTTPError as error:
                problem = self._quote(f"{type(error).__name__}: {error}")
            else:
                status = response.status_code
                if response.is_success:
                    self.failures = 0
                    self.logprobs &= logprobs
                    return self._read(response)
                problem = f"HTTP {status}: {self._quote(response.text)}"
                if logprobs and status in (400, 403, 422, 501) and "logprob" in response.text.lower():
                    logprobs = False
                    continue
                if hint := "redirects are not followed, so give the final URL" if status < 400 else _HINTS.get(status):
                    self._stop(f"answered {problem}; {hint}")
                    break
                if status < 500 and status not in (408, 409, 429):
                    return problem  # about this prompt, such as its length
                self._pause(_retry_after(response), problem)
            if (attempts := attempts + 1) == ATTEMPTS:
                return self._fail(f"{problem} (tried {ATTEMPTS} times)")
            self.stopped.wait(BACKOFF_S * 2 ** (attempts - 1) * random.uniform(0.75, 1.25))
        return None

    def _post(self, prompt: str, logprobs: bool) -> httpx.Response:
        body: dict[str, Any] = {"model": self.endpoint.model, "messages": [{"role": "user", "content": prompt}]}
        body |= {"temperature": 0, "max_tokens": 1}
        if logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        return self.client.post(f"{self.endpoint.url}/chat/completions", json=body, headers=headers)

    def _read(self, response: httpx.Response) -> float | str:
        try:
            reply = response.json()["choices"][0]
            text = (reply["message"]["content"] or "").strip()
            tokens = (reply.get("logprobs") or {}).get("content") or [{}]
            top = [(each["token"].strip(), exp(each["logprob"])) for each in tokens[0].get("top_logprobs") or []]
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            return f"the reply is not a chat completion: {self._quote(response.text)}"
        # A judge that says something else has not chosen, however its unlikely tokens happen to rank.
        if text not in self.choices:
            return f"the judge replied {self._quote(text)!r}, which is neither {' nor '.join(self.choices)}"
        first, second = (sum(p for token, p in top if token == choice) for choice in self.choices)
        return first / (first + second) if first + second > 0 else float(text == self.choices[0])

    def _take_turn(self) -> bool:
        """Wait for the rate limit. Turns are not booked ahead, so a pause also holds those who are waiting."""
        while not self.stopped.is_set():
            with self.lock:
                if (delay := self.next_request - time.monotonic()) <= 0:
                    self.next_request = time.monotonic() + 60 / self.endpoint.requests_per_minute
                    return True
            self.stopped.wait(delay)
        return False

    def _pause(self, seconds: float, problem: str) -> None:
        if seconds > MAX_RETRY_AFTER_S:
            self._stop(f"asks for a wait of {seconds:,.0f} s, with {problem}")
        with self.lock:
            self.next_request = max(self.next_request, time.monotonic() + min(seconds, MAX_RETRY_AFTER_S))

    def _fail(self, problem: str) -> str:
        with self.lock:
            self.failures += 1
            if self.failures >= MAX_FAILURES:
                self._stop(f"failed {self.failures} prompts in a row, the last with {problem}")
        return problem

    def _stop(self, cause: str) -> None:
        self.fatal = self.fatal or f"the judge at {self.endpoint.url} {cause}"
        self.stopped.set()

    def _quote(self, text: str) -> str:
        """The server's words on one short line, less those with a piece of the key: an echo may be cut or escaped."""
        pieces = [part[i : i + 8] for part in self.key.split() for i in range(max(1, len(part) - 7))]
        words = ("***" if any(piece in word for piece in pieces) else word for word in text.split()[:100])
        return " ".join(words)[:300]


def _key(endpoint: Endpoint) -> str:
    if (variable := endpoint.key_variable) is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"set {variable} to the judge's key, or `key_env: null` if it needs none", "key_env")
    if not (key.isascii() and key.isprintable()):  # the HTTP library's own complaint would quote it
        raise InputError(f"{variable} holds characters that cannot be in a key", "key_env")
    return key


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    value = response.headers.get("Retry-After", "")
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    return mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else 0.0
