"""Puts a chat endpoint's events together, and gives the reply as just as many tokens as the server counted."""

from dataclasses import dataclass, field
from itertools import pairwise

from acts_ray.engines.base import THOUGHT, Reply
from acts_ray.engines.server.chat_tokenizer import ANSWER, END
from acts_ray.engines.server.connection import Json, Lost, Refused
from acts_ray.formats.inline_thinking import after_thinking

_UNCOUNTED = 8  # tokens that may count against the limit and not in the usage, such as the markers around thinking
_ENDED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")  # as the services spell it
_CUT_OFF = ("length", "max_tokens", "model_length")


@dataclass(kw_only=True)
class ChatReply:
    reasoning: list[str] = field(default_factory=list)
    content: list[str] = field(default_factory=list)
    finish: str | None = None
    prompt_tokens: int | None = None  # None until the server has counted
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    def add(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            self._add_text(choice.get("delta") or choice.get("message") or {})
            self.finish = choice.get("finish_reason") or self.finish
        if (usage := event.get("usage")) and usage.get("prompt_tokens"):
            prompt, completion = int(usage["prompt_tokens"]), int(usage.get("completion_tokens") or 0)
            # Some count thinking in the total alone.
            self.prompt_tokens, self.output_tokens = prompt, max(completion, (usage.get("total_tokens") or 0) - prompt)
            reported = (usage.get("completion_tokens_details") or usage).get("reasoning_tokens")
            self.reasoning_tokens = int(reported or self.output_tokens - completion)
            self.cached_tokens = min(prompt, (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)

    def as_tokens(self, limit: int) -> tuple[list[int], Reply]:
        """The tokens say only which part of the reply each belongs to. Its text is spread evenly over them."""
        thinking, answer = self._texts()
        count = self._count(limit, has_text=bool(thinking or answer))
        estimate = round(count * len(thinking) / max(1, len(thinking + answer)))
        has_answer = bool(answer) or self.finish in _ENDED
        thought = min(self.reasoning_tokens or estimate, count - 1) if has_answer else count
        tokens = [THOUGHT] * thought + [ANSWER] * (count - thought)
        if has_ended := self.finish in _ENDED:
            tokens[-1] = END
        blank = [""] if has_ended and count - thought > 1 else []  # the end has text only if nothing else can
        pieces = _spread(thinking, thought) + _spread(answer, count - thought - len(blank)) + blank
        return tokens, Reply(pieces=pieces, thought=thought, context=self.prompt_tokens or 0, cached=self.cached_tokens)

    def _add_text(self, delta: Json) -> None:
        self.reasoning.append(delta.get("reasoning_content") or delta.get("reasoning") or "")
        content = delta.get("content") or delta.get("refusal") or ""
        parts: list[Json] = [{"text": content}] if isinstance(content, str) else content  # as Mistral sends it
        for part in parts:
            self.content.append(part.get("text") or "")
            self.reasoning.extend(each.get("text") or "" for each in part.get("thinking") or ())

    def _texts(self) -> tuple[str, str]:
        reasoning, content = "".join(self.reasoning), "".join(self.content)
        if reasoning:
            return reasoning, content
        answer = after_thinking(content) or ""  # a server with no parser for the thinking leaves it in the text
        return content[: content.rfind(answer)].strip(), answer

    def _count(self, limit: int, *, has_text: bool) -> int:
        if self.finish not in _ENDED + _CUT_OFF:
            raise (Lost if self.finish in ("error", "abort") else Refused)(
                f"it ended the reply with {self.finish!r:.40}"
            )
        if self.prompt_tokens is None or (has_text and not self.output_tokens):
            raise Lost("it did not count the reply's tokens")
        if self.finish in _ENDED:
            return max(1, self.output_tokens)
        if self.output_tokens < limit - _UNCOUNTED:
            raise Refused(f"it cut the reply off after {self.output_tokens:,} tokens, within the budget of {limit:,}")
        return max(limit, self.output_tokens)


def _spread(text: str, count: int) -> list[str]:
    edges = [len(text) * index // count for index in range(count + 1)] if count else []
    return [text[start:end] for start, end in pairwise(edges)]
