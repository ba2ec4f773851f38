"""Ends a reader's thinking, and reads its answer."""

from collections.abc import Hashable

from acts_ray.decoding.outcome import Candidate, Limit
from acts_ray.decoding.phase import Thought, answer_phase
from acts_ray.decoding.policy_run import Routine
from acts_ray.decoding.purse import Loan
from acts_ray.decoding.reader import Pause, Reader

LIMITS = ("budget", "context")

_SIBLINGS = 2048  # more than the answers that one call forks, so that those of different draws get different numbers


async def own_answer(reader: Reader) -> Candidate:
    """The answer from here, which leaves the reader where it is.

    Where other bookmarks have spent `budget.total`, an answer that was paid for stands in for it.
    """
    bookmarks, source = reader.bookmarks, reader
    if reader.phase.thinking and not await reader.purse.raise_to(reader.owed) and bookmarks.last_answer:
        return bookmarks.last_answer
    if not reader.phase.thinking and reader.cut:
        source = bookmarks.longest_answer or reader
    twin = bookmarks.forks.get(_answer_point(reader))
    bookmarks.last_answer = await finish(source.copy(), reader.drawn, after=twin)
    return bookmarks.last_answer


def fork_answer(reader: Reader) -> Routine | None:
    """Start an answer from here, if it and the method's own can both be paid for in full."""
    if reader.purse.left < 2 * reader.owed:
        return None
    fork, forks, point = reader.copy(), reader.bookmarks.forks, _answer_point(reader)
    fork.purse = reader.purse.lend(reader.owed)
    forks[point] = routine = reader.run.spawn(finish(fork, reader.drawn, after=forks.get(point)))
    reader.purse.loans.append(Loan(routine, fork.purse))
    return routine


async def skip_thinking(reader: Reader) -> None:
    """Let the model think as it would, and move on to the start of its answer."""
    if reader.phase.thinking:
        ended = await reader.until()
        _close_thinking(reader, sample=0, cut=None if ended else reader.limit)


async def finish(reader: Reader, sample: int, *, after: Routine | None = None) -> Candidate:
    """End the reply here. If it is still thinking, answer number `sample` follows.

    `after` is a fork of the same answer. It goes first, so that which of the two pays never depends on the engine.
    """
    if after:
        await after
    was_cut = reader.phase.thought.cut is not None or reader.stop_reason in LIMITS
    if pace := reader.pace:
        # A policy that looks back answers from an earlier place, after its budget has ended the trace.
        pace.has_thought, pace.was_cut = True, reader.stop_reason in LIMITS or pace.length >= reader.phase.cap
        while pace.withholds:
            await Pause(reader)
    if reader.phase.thinking:
        _close_thinking(reader, sample=sample)
        reader.steered = False
        await reader.until()
    place, thought = reader.place, reader.phase.thought
    ended = reader.pending  # by the model's end of text, or by ours in place of the pending token
    if ended and reader.purse.left and reader.run.ledger.is_first("end", place.point):
        reader.purse.pay(answer=1)
    cut_off = not ended and reader.position >= reader.budget
    if reply := place.branch.reply:
        thought = Thought(tokens=min(reply.thought, place.offset))
        unbooked = reader.run.ledger.unpaid((place.branch, "thought"), 0, thought.tokens)
        reader.purse.pay(think=unbooked, answer=-unbooked)  # a whole reply is read as one answer
    return Candidate(
        text=_reply_text(reader, thought),
        logprob=reader.mean_logprob,
        position=thought.tokens,
        truncated=was_cut or cut_off,
        branch_id=place.branch.id,
        end=place.offset + 1 if reader.stopping else place.offset,
        cut_off=cut_off,
    )


def _reply_text(reader: Reader, thought: Thought) -> str:
    text, chat_format = _answer_text(reader), reader.chat_format
    if not reader.phase.matcher.is_verbatim:
        return (thought.cue + text).strip()
    # A cue of the profile's is ours and not the model's. Any other is what followed the model's own marker.
    text = text if thought.cue == chat_format.profile.cue else thought.cue + text
    return text.lstrip() if chat_format.family.thinks and chat_format.framing.templated else text


def _answer_text(reader: Reader) -> str:
    place, extra = reader.place, 1 if reader.end and reader.end.is_text else 0
    if reply := place.branch.reply:
        text = "".join(reply.pieces[reply.thought : place.offset + reader.stopping])
    else:
        text = reader.chat_format.decode(place.branch.last(place.offset + extra, reader.position + extra))
    return reader.phase.matcher.cut(text)


def _close_thinking(reader: Reader, *, sample: int, cut: Limit | None = None) -> None:
    chat_format, place = reader.chat_format, reader.place
    if reader.end and _ends_by_itself(reader):
        place, cue = place.ahead(reader.end.length), reader.end.trail
        written = chat_format.encode(chat_format.profile.after_control)
        closing = reader.end.length + len(written)
    else:
        written, cue = chat_format.closing(place.last(2)), chat_format.profile.cue
        closing = len(written)
    if written or sample:
        place = place.followed_by(written, "answer")._replace(sample=place.sample * _SIBLINGS + sample)
    if reader.run.ledger.is_first("closing", place.point, place.sample):
        reader.purse.pay(answer=closing)
    reader.place = place
    reader.begin(answer_phase(reader.run, place, Thought(tokens=reader.position, closing=closing, cue=cue, cut=cut)))


def _ends_by_itself(reader: Reader) -> bool:
    """Whether the pending token starts the model's own end marker, which then stays in the trace."""
    return reader.stopping and reader.place.next_token not in reader.chat_format.eos


def _answer_point(reader: Reader) -> Hashable:
    """What two readers have in common if their next answers are the same branch."""
    return reader.place.point, _ends_by_itself(reader), reader.drawn
