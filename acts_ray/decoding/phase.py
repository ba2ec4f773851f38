"""The part of a reply that is being read, the thinking or the answer, and what ends it."""

from typing import NamedTuple

from acts_ray.decoding.outcome import Limit
from acts_ray.decoding.place import Place
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.formats.ends import EndMatcher


class Thought(NamedTuple):
    """How the thinking before an answer ended."""

    tokens: int = 0
    closing: int = 0  # the tokens between it and the answer
    cue: str = ""  # the end of those, if it begins the response
    cut: Limit | None = None  # the limit that ended it, where the method sees only the answer


class Phase(NamedTuple):
    thinking: bool
    cap: int  # the most tokens that it may have
    limit: Limit  # what sets the cap
    columns: tuple[int, ...]  # the watched tokens whose probabilities add up to the signal
    matcher: EndMatcher
    thought: Thought


def thinking_phase(run: PolicyRun, start: Place) -> Phase:
    chat_format = run.chat_format
    cap, limit = _cap(run.call.think, room=run.context - start.length - chat_format.reserve(run.call.answer))
    return Phase(
        thinking=True,
        cap=cap,
        limit=limit,
        columns=chat_format.control_columns,
        matcher=chat_format.thinking_end,
        thought=Thought(),
    )


def answer_phase(run: PolicyRun, start: Place, thought: Thought) -> Phase:
    chat_format = run.chat_format
    cap, limit = _cap(run.call.answer, room=run.context - start.length)
    return Phase(
        thinking=False,
        cap=cap,
        limit=limit,
        columns=chat_format.eos_columns,
        matcher=chat_format.answer_end(run.stop),
        thought=thought,
    )


def _cap(budget: int, room: int) -> tuple[int, Limit]:
    room = max(0, room)
    return (room, "context") if room < budget else (budget, "budget")
