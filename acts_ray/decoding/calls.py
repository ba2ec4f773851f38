"""Runs a method from its first cursor to its outcome."""

import re

from acts_ray.decoding.attempt import Attempt
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Candidate, Outcome
from acts_ray.decoding.purse import UNLIMITED, OutOfTokens, Purse
from acts_ray.decoding.tree import Tree
from acts_ray.errors import ActsError


async def run_call(tree: Tree, attempt: Attempt, context: int, stop: re.Pattern[str] | None) -> None:
    """The main strand of an attempt."""
    call = attempt.call
    purse = Purse(attempt.bill, UNLIMITED if call.total is None else call.total - tree.root.base)
    if purse.left <= tree.dialect.longest_closing:
        raise ActsError(f"a prompt of {tree.root.base:,} tokens leaves no room for an answer within budget.total")
    cursor = Cursor(tree, attempt, purse, context, stop)
    if call.watch_eos:
        await cursor._skip_thinking()
    try:
        outcome = await call.method(cursor, **call.settings)
    except OutOfTokens as end:
        outcome = await _wind_up(end.cursor)
    finally:
        purse.longest_answer = None  # it points back at the purse, and the cycle would keep the tree
    if not isinstance(outcome, Outcome) or {type(candidate) for candidate in outcome.candidates} != {Candidate}:
        raise ActsError(f"a method must end with `return await think.answer()`; this one returned {outcome!r:.80}")
    attempt.outcome = outcome


async def _wind_up(cursor: Cursor) -> Outcome:
    """Answer for a method that ran out of tokens. An answer under way runs to its end."""
    if cursor._thinking:
        cursor._spent, cursor._limit = True, "budget"
    else:
        await cursor.until()
    return await cursor.answer()
