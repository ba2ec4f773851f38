"""Runs a method from its first cursor to its outcome."""

from acts_ray.decoding.answers import skip_thinking
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Candidate, Outcome
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.decoding.purse import UNLIMITED, Purse
from acts_ray.decoding.reader import Reader
from acts_ray.decoding.side_branch import OutOfTokens
from acts_ray.support.errors import ActsError


async def main_routine(run: PolicyRun) -> None:
    call, prompt_tokens = run.call, run.tree.root.base
    purse = Purse(run.usage, UNLIMITED if call.total is None else call.total - prompt_tokens)
    if purse.left <= run.chat_format.longest_closing:
        raise ActsError(f"a prompt of {prompt_tokens:,} tokens leaves no room for an answer within budget.total")
    reader = Reader(run, purse)
    if call.watch_eos:
        await skip_thinking(reader)
    try:
        outcome = await call.method(Cursor(reader), **call.settings)
    except OutOfTokens as end:
        outcome = await _wind_up(end.reader)
    finally:
        reader.bookmarks.longest_answer = None  # it points back at the bookmarks, and the cycle would keep the tree
    if not isinstance(outcome, call.returns) or (isinstance(outcome, Outcome) and not _has_candidates(outcome)):
        raise ActsError(f"a method must end with `return await think.answer()`; this one returned {outcome!r:.80}")
    run.outcome = outcome


async def _wind_up(reader: Reader) -> Outcome:
    """Answer for a method that ran out of tokens. An answer under way runs to its end."""
    if reader.phase.thinking:
        reader.cut = "budget"
    else:
        await reader.until()
    return await Cursor(reader).answer()


def _has_candidates(outcome: Outcome) -> bool:
    return {type(candidate) for candidate in outcome.candidates} == {Candidate}
