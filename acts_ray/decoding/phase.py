"""The part of a reply that is being read, the thinking or the answer, and what ends it."""

from collections.abc import Mapping
from typing import NamedTuple

from acts_ray.decoding.outcome import Limit
from acts_ray.decoding.place import Place
from acts_ray.decoding.policy_run import PolicyRun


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
    ends: Mapping[int, bool]  # the tokens that end it
    may_end: Mapping[int, bool]  # those, and the ones that can complete a stop pattern
    thought: Thought


def thinking_phase(run: PolicyRun, start: Place) -> Phase:
    chat_format = run.tree.chat_format
    cap, limit = _cap(run.call.think, room=run.context - start.length - chat_format.reserve(run.call.answer))
    ends = chat_format.ends_thinking
    return Phase(
        thinking=True,
        cap=cap,
        limit=limit,
        columns=chat_format.control_columns,
        ends=ends,
        may_end=ends,
        thought=Thought(),
    )


def answer_phase(run: PolicyRun, start: Place, thought: Thought) -> Phase:
    chat_format = run.tree.chat_format
    cap, limit = _cap(run.call.answer, room=run.context - start.length)
    may_end = chat_format.may_end_text if run.stop else chat_format.ends_text
    return Phase(
        thinking=False,
        cap=cap,
        limit=limit,
        columns=chat_format.eos_columns,
        ends=chat_format.ends_text,
        may_end=may_end,
        thought=thought,
    )


def _cap(budget: int, room: int) -> tuple[int, Limit]:
    room = max(0, room)
    return (room, "context") if room < budget else (budget, "budget")
