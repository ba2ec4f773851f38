"""Reads a judge's preference from its reply. Whatever leaves room for doubt is a failure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import exp, isfinite

from openai.types.chat import ChatCompletion, ChatCompletionTokenLogprob

from acts_ray.formats.inline_thinking import after_thinking, ends_thinking


class Fault(StrEnum):
    """Failures with the same fault count as identical, whatever their details."""

    CUT_OFF = "the reply was cut off"
    NO_ANSWER = "the reply has no answer outside its thinking"
    UNREADABLE = "the reply chooses neither A nor B"
    ABORTED = "the server ended the reply"
    ERROR = "the server sent an error in place of a reply"
    MALFORMED = "the reply is not a chat completion"
    TOO_LONG = "the prompt does not fit the judge's context"
    REFUSED = "the request was refused"
    UNAVAILABLE = "the server gave no reply, after retries"


@dataclass(frozen=True, kw_only=True)
class Failure:
    fault: Fault
    detail: str = ""  # the server's own words, which may hold the key


_FINISHED = ("stop", "eos", "eos_token", "end_turn")
_MARKUP = r"""(?:[ \t*_`"'#$()\[\]{}]|\\boxed|\\text(?:bf)?|</?answer>)*"""
_LEAD = r"(?i:(?:the |my )?(?:final |better )?(?:answer|verdict|reply|choice)(?: is)?)"
_STATEMENT = re.compile(
    rf"{_MARKUP}(?:{_LEAD}[*_]*:?{_MARKUP})?(?:[Rr]eply[ _])?(?P<letter>[AB]){_MARKUP}(?:is better)?(?:[*_]*\.)?[*_\s]*"
)
_OPENING = re.compile(r"[*_`]*(?P<letter>[AB])[*_`]*(?:\.[*_]*\s|[ \t\r]*\n| is better,? because )")
_HEADING = re.compile(r"^[ *_#]*(?P<letter>[AB])[*_]*[.):]", re.MULTILINE)
_LONGEST_STATEMENT = 100  # characters


def read_verdict(completion: ChatCompletion, limit: int | None) -> float | Failure:
    """Give the probability that the judge prefers A. `limit` is the number of tokens that the reply was allowed."""
    try:
        return _read(completion, limit)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):  # the client checks no reply's shape
        return Failure(fault=Fault.MALFORMED, detail=completion if isinstance(completion, str) else "")


def _read(completion: ChatCompletion, limit: int | None) -> float | Failure:
    if error := getattr(completion, "error", None) or getattr(completion.choices[0], "error", None):
        return Failure(fault=Fault.ERROR, detail=str(error))
    choice = completion.choices[0]
    used = (completion.usage and completion.usage.completion_tokens) or 0
    if choice.finish_reason == "length" or (not choice.finish_reason and limit and used >= limit):
        return Failure(fault=Fault.CUT_OFF)
    if choice.finish_reason and choice.finish_reason not in _FINISHED:
        return Failure(fault=Fault.ABORTED, detail=str(choice.finish_reason))

    text, reasoning = _parts(choice.message.to_dict(warnings=False))
    # A server that finds no end to the thinking may give it as the content too.
    if not (answer := after_thinking(text)) or text == reasoning:
        return Failure(fault=Fault.NO_ANSWER, detail=choice.message.refusal or "")
    if (position := _find_letter(answer, follows_thinking=bool(reasoning) or answer != text)) is None:
        return Failure(fault=Fault.UNREADABLE, detail=answer)
    token = _token_at((choice.logprobs and choice.logprobs.content) or [], answer, position)
    return _preference(answer[position], token)


def _parts(message: dict) -> tuple[str, str]:
    """Give the text, and the thinking that the server has set apart."""
    content, reasoning = message.get("content") or "", message.get("reasoning") or message.get("reasoning_content")
    if isinstance(content, list):  # Mistral's service sends chunks
        reasoning = [chunk for chunk in content if chunk["type"] == "thinking"]
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    return content.strip(), str(reasoning or "").strip()


def _find_letter(answer: str, *, follows_thinking: bool) -> int | None:
    """Give the position of the verdict, which is the whole answer, opens it or ends it."""
    lines = [line for line in re.finditer(r".*\S.*", answer) if not line[0].startswith("```")]
    statements = [
        _STATEMENT.fullmatch(answer, *line.span()) if len(line[0]) <= _LONGEST_STATEMENT else None for line in lines
    ]
    found = _OPENING.match(answer)
    # Text before the verdict could be thinking whose markers were dropped, unless the thinking is known to be over.
    if not found and lines and (len(lines) == 1 or follows_thinking):
        found = statements[-1] or (statements[0] if ":" in lines[0][0] else None)
    # An answer that takes up each reply in turn, or changes its mind, has both letters in such places.
    letters = {match["letter"] for match in (found, *statements, *_HEADING.finditer(answer)) if match}
    return found.start("letter") if found and len(letters) == 1 else None


def _token_at(
    tokens: Sequence[ChatCompletionTokenLogprob], answer: str, position: int
) -> ChatCompletionTokenLogprob | None:
    """Find the answer's token from the end, because the list may begin with the thinking."""
    pieces = [_visible(bytes(token.bytes).decode("latin-1") if token.bytes else token.token) for token in tokens]
    ending = re.search(rf"{re.escape(_visible(answer))}((?:<[^<>]*>)*)$", "".join(pieces))
    if not ending or ends_thinking(ending[1]):
        return None
    offset = ending.start() + len(_visible(answer[:position]))
    for token, piece in zip(tokens, pieces, strict=True):
        if (offset := offset - len(piece)) < 0:
            return token
    return None


def _visible(text: str) -> str:
    """Servers differ in how a token spells white space, or a part of a character."""
    return re.sub(r"[^!-~]", "", text)


def _preference(letter: str, token: ChatCompletionTokenLogprob | None) -> float:
    mass = {"A": 0.0, "B": 0.0}
    for other in (token and token.top_logprobs) or []:
        if (name := re.sub(r"[\W_Ġ]", "", other.token)) in mass:
            mass[name] += exp(other.logprob)
    total = sum(mass.values())
    return mass["A"] / total if mass[letter] > 0 and isfinite(total) else float(letter == "A")
