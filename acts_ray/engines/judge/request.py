"""The request for a verdict, and how it is adapted to what a server takes."""

import re
from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import httpx2

from acts_ray.engines.judge.settings import LONG_REPLY, SHORT_REPLY, JudgeEndpoint

TOP_LOGPROBS = 5  # the most that every provider allows
TIMEOUT_S = 60.0
TIMEOUT_PER_TOKEN_S = 0.1

TOO_LONG = re.compile(r"context[ _](length|size|window)|(prompt|input) is too long|maximum model length")
LIMIT_REACHED = re.compile(r"output limit was reached")  # OpenAI's 400 for a reply that is all thinking
_LIMIT_TOO_HIGH = re.compile(r"max_\w*tokens.*(too large|greater than|less than|at most|range| <= | > )")


class Rule(StrEnum):
    """Each is something that was learnt about a judge, in the words that the user is told."""

    COMPLETION_TOKENS = "takes its limit as max_completion_tokens"
    NO_LOGPROBS = "gives no log-probabilities, so each score is 0 or 1"
    NO_TEMPERATURE = "takes no temperature, so its verdicts are sampled"
    LONG_REPLIES = f"thinks or explains, so it may use {LONG_REPLY:,} tokens for a reply; `max_tokens` changes that"
    OWN_LIMIT = f"has no room for {LONG_REPLY:,} tokens, so its server's own limit applies"


@dataclass(frozen=True, kw_only=True)
class Request:
    endpoint: JudgeEndpoint
    rules: Set[Rule]

    @property
    def limit(self) -> int | None:
        """It starts low, since services count it against their quotas and servers against the context."""
        if self.endpoint.max_tokens or Rule.OWN_LIMIT in self.rules:
            return self.endpoint.max_tokens
        return LONG_REPLY if Rule.LONG_REPLIES in self.rules else SHORT_REPLY

    @property
    def can_grow(self) -> bool:
        return self.endpoint.max_tokens is None and Rule.LONG_REPLIES not in self.rules

    def arguments(self, prompt: str) -> dict[str, Any]:
        """Give the arguments of the client's `chat.completions.create`."""
        fields: dict[str, Any] = {"model": self.endpoint.model, "messages": [{"role": "user", "content": prompt}]}
        if self.limit:
            fields["max_completion_tokens" if Rule.COMPLETION_TOKENS in self.rules else "max_tokens"] = self.limit
        if Rule.NO_TEMPERATURE not in self.rules:
            fields["temperature"] = 0
        if Rule.NO_LOGPROBS not in self.rules:
            fields |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        timeout = httpx2.Timeout(TIMEOUT_S, read=TIMEOUT_S + TIMEOUT_PER_TOKEN_S * (self.limit or LONG_REPLY))
        return fields | {"extra_body": self.endpoint.extra_body, "timeout": timeout}

    def remedy(self, refusal: str) -> set[Rule]:
        """Give the new rules that a refusal, in lower case, calls for. It has none if it is about something else."""
        too_high = bool(TOO_LONG.search(refusal) or _LIMIT_TOO_HIGH.search(refusal))
        renamed = "max_completion_tokens" in refusal and not too_high
        called_for = {
            Rule.OWN_LIMIT: too_high and self.endpoint.max_tokens is None and not self.can_grow,
            Rule.COMPLETION_TOKENS: renamed,
            Rule.NO_LOGPROBS: "logprob" in refusal,
            Rule.NO_TEMPERATURE: "temperature" in refusal,
        }
        # One at a time, since a refusal may echo fields that it has nothing against.
        rule = next((rule for rule, wanted in called_for.items() if wanted and rule not in self.rules), None)
        if rule is Rule.COMPLETION_TOKENS and self.can_grow:  # only models that think insist on that name
            return {rule, Rule.LONG_REPLIES}
        return {rule} if rule else set()
