"""The `openai` client, held to an endpoint's key rules and rate limit. It is slow to import."""

import threading
import time
from typing import Self

import httpx2
import openai

from acts_ray.engines.judge.settings import JudgeEndpoint

RETRIES = 5


class Stopped(openai.OpenAIError):
    """A request was not sent, because its client has been stopped. The library retries no error of this family."""


class JudgeClient:
    """Threads share one of these, and make their requests through `api`."""

    def __init__(self, endpoint: JudgeEndpoint) -> None:
        self._endpoint, self._headers = endpoint, endpoint.headers()
        self._stopped, self._lock, self._next_request = threading.Event(), threading.Lock(), 0.0
        self.told_to_stay_away = False  # by a Retry-After that is longer than the library will wait
        limits = httpx2.Limits(max_connections=endpoint.concurrency, max_keepalive_connections=endpoint.concurrency)
        http = httpx2.Client(
            **endpoint.client_settings(httpx2.HTTPTransport, limits),
            event_hooks={"request": [self._take_turn, self._set_headers]},  # these see each retry too
        )
        self.api = openai.OpenAI(
            base_url=endpoint.url,
            api_key="unused",  # it insists on one, and would take the environment's
            max_retries=RETRIES,
            http_client=http,
            on_retry=self._share_wait,
            on_call_finished=self._note_end,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self.api.close()

    def stop(self) -> None:
        """Let the requests that were sent finish. All others raise Stopped."""
        self._stopped.set()

    def _set_headers(self, request: httpx2.Request) -> None:
        """Replace them all, since the library adds telemetry, and credentials and headers from the environment."""
        request.headers = httpx2.Headers(
            {
                "Host": request.url.netloc.decode(),
                "Accept": "application/json",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.content)),
                **self._headers,
            }
        )

    def _take_turn(self, request: httpx2.Request) -> None:
        """Wait for the rate limit. Turns are not booked ahead, so a pause also holds those who are waiting."""
        while not self._stopped.is_set():
            with self._lock:
                if (delay := self._next_request - time.monotonic()) <= 0:
                    self._next_request = time.monotonic() + 60 / self._endpoint.requests_per_minute
                    return
            self._stopped.wait(delay)
        raise Stopped

    def _share_wait(self, retry: openai.RetryEvent) -> None:
        """The library holds back only the request that was told to wait."""
        if retry.delay_source != "backoff":
            with self._lock:
                self._next_request = max(self._next_request, time.monotonic() + retry.planned_delay)

    def _note_end(self, call: openai.CallFinishedEvent) -> None:
        if call.stop_reason == "retry_delay_exceeded":
            self.told_to_stay_away = True
