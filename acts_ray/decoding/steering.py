"""Lets a method steer one reader, from its first cursor to its outcome."""

from collections.abc import Mapping
from typing import Any

from acts_ray.decoding.call import Method
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Candidate, Outcome
from acts_ray.decoding.reader import Reader
from acts_ray.decoding.side_branch import OutOfTokens
from acts_ray.support.errors import ActsError


async def steer(reader: Reader, method: Method, settings: Mapping[str, Any], returns: type) -> Any:
    try:
        outcome = await method(Cursor(reader), **settings)
    except OutOfTokens as end:
        outcome = await _wind_up(end.reader)
    finally:
        reader.bookmarks.longest_answer = None  # it points back at the bookmarks, and the cycle would keep the tree
    return checked(outcome, returns, "return await think.answer()")


def checked(outcome: Any, returns: type, ending: str) -> Any:
    """Refuse what a method returned, unless it is what its last line, `ending`, would give."""
    if not isinstance(outcome, returns) or (isinstance(outcome, Outcome) and not _has_candidates(outcome)):
        raise ActsError(f"a method must end with `{ending}`; this one returned {outcome!r:.80}")
    return outcome


async def _wind_up(reader: Reader) -> Outcome:
    """Answer for a method that ran out of tokens. An answer under way runs to its end."""
    if reader.phase.thinking:
        reader.cut = "budget"
    else:
        await reader.until()
    return await Cursor(reader).answer()


def _has_candidates(outcome: Outcome) -> bool:
    return set(map(type, outcome.candidates)) == {Candidate}
