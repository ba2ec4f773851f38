"""Runs a method, of either kind, from the prompt to its outcome."""

from acts_ray.decoding.answers import skip_thinking
from acts_ray.decoding.live_traces import LiveTraces
from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.decoding.purse import UNLIMITED, Purse
from acts_ray.decoding.reader import Reader
from acts_ray.decoding.steering import checked, steer
from acts_ray.support.errors import ActsError

ONE_TRACE = (
    "copies of a cursor are bookmarks in one trace, so they give the same reply; to draw several, declare the method "
    "with @method(over=Traces)"
)


async def main_routine(run: PolicyRun) -> None:
    call, prompt_tokens = run.call, run.tree.root.base
    purse = Purse(run.usage, UNLIMITED if call.total is None else call.total - prompt_tokens)
    if purse.left <= run.chat_format.longest_closing:
        raise ActsError(f"a prompt of {prompt_tokens:,} tokens leaves no room for an answer within budget.total")
    reader = Reader(run, purse)
    if call.watch_eos:
        await skip_thinking(reader)
    if call.voting:
        with LiveTraces(reader, call.voting) as traces:
            run.outcome = checked(await call.method(traces, **call.settings), Outcome, "return traces.vote(…)")
        return
    outcome = await steer(reader, call.method, call.settings, call.returns)
    # Greedy forks are one reply by design, and under a total an answer that was paid for may stand in for another.
    if isinstance(outcome, Outcome) and call.sampling.temperature and call.total is None and _repeats(outcome):
        raise ActsError(f"it put one reply to the vote several times: {ONE_TRACE}")
    run.outcome = outcome


def _repeats(outcome: Outcome) -> bool:
    replies = [(candidate.branch_id, candidate.end) for candidate in outcome.candidates if candidate.text]
    return len(set(replies)) < len(replies)
