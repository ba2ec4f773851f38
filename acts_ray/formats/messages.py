"""Chats: the turns before a question, and how a user gives them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from acts_ray.support.errors import InputError

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_ROLES |= {"human": "user", "gpt": "assistant", "model": "assistant"}  # as ShareGPT and Gemini name them
_NOT_TEXT = ("tool_calls", "function_call")


class Message(NamedTuple):
    role: str  # system, user or assistant
    content: str


History = tuple[Message, ...]  # the turns before a question


class Framing(NamedTuple):
    """What a configuration puts around every question."""

    system: str | None = None
    template: tuple[tuple[str, Any], ...] = ()  # variables of the chat template, on top of the model's
    thinking: bool = True  # false asks for none, in whatever way the model allows
    templated: bool = True  # false sends the text as it is, for the model to continue


def read_chat(given: Sequence[object]) -> tuple[History, str]:
    """Split a list of `{role, content}` into its last turn, which must be the user's, and those before it."""
    turns = [_turn(turn, number) for number, turn in enumerate(given, 1)]
    if not turns or turns[-1].role != "user" or not turns[-1].content.strip():
        raise InputError("a chat should end with some text of the user's, to which the model replies")
    return tuple(turns[:-1]), turns[-1].content


def with_system(history: History, system: str | None) -> History:
    """Put a system prompt first. A chat's own follows it in the same turn, since most templates take only one."""
    if not system:
        return history
    if history and history[0].role == "system":
        return Message("system", f"{system}\n\n{history[0].content}"), *history[1:]
    return Message("system", system), *history


def transcript(history: History, question: str) -> str:
    """Write a chat out as one text, for a judge or a verifier to read."""
    if not history:
        return question
    return "\n\n".join(f"{role.capitalize()}: {content}" for role, content in (*history, Message("user", question)))


def _turn(given: object, number: int) -> Message:
    if not isinstance(given, Mapping):
        raise InputError(f"turn {number} of the chat should be a mapping of role and content, got {given!r:.80}")
    role, content = given.get("role", given.get("from")), given.get("content", given.get("value"))
    if str(role).lower() not in _ROLES:
        raise InputError(f"turn {number} of the chat has the role {role!r:.40}; it takes system, user and assistant")
    if isinstance(content, list) and all(isinstance(part, Mapping) and part.get("type") == "text" for part in content):
        content = "\n".join(str(part.get("text")) for part in content)
    if not isinstance(content, str) or any(map(given.get, _NOT_TEXT)):
        raise InputError(f"turn {number} of the chat is not text; images and tool calls cannot be evaluated")
    return Message(_ROLES[str(role).lower()], content)
