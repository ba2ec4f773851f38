"""The traces of a vote, as branches of a trace tree."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import inf, isnan
from operator import sub
from typing import Self

from acts_ray.decoding.call import Voting
from acts_ray.decoding.ledger import Ledger
from acts_ray.decoding.outcome import Candidate, Usage
from acts_ray.decoding.pace import NO_CONFIDENCE, Floor
from acts_ray.decoding.paced_reply import PacedReply
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.decoding.purse import UNLIMITED, Purse
from acts_ray.decoding.race import race
from acts_ray.decoding.reader import Reader
from acts_ray.decoding.side_branch import OutOfTokens, SideBranch
from acts_ray.decoding.traces import Trace, Traces, positive
from acts_ray.formats.trials import NO_ANSWER, Trial, as_reply
from acts_ray.grading.sorting import Text
from acts_ray.support.errors import ActsError


class LiveTrace(Trace):
    __slots__ = ("_traces", "number", "reply", "share")

    def __init__(self, traces: "LiveTraces", number: int) -> None:
        super().__init__()
        self._traces, self.number = traces, number
        self.reply: PacedReply | None = None  # once it has its share of `budget.total`
        self.share = 0

    def confidence(self, window: int) -> float:
        values, window = self._traces.confidences(self), positive(window, "window")
        if isnan(total := sum(values)):
            raise ActsError(NO_CONFIDENCE)
        if len(values) <= window:
            return total / max(1, len(values))
        sums = [0.0, *accumulate(values)]
        return min(map(sub, sums[window:], sums)) / window

    async def trial(self) -> Trial:
        self._need_running()
        return next(iter(await self._traces.try_answers([self])), NO_ANSWER)


class LiveTraces(Traces):
    def __init__(self, start: Reader, voting: Voting) -> None:
        super().__init__(pick=voting.pick, most=start.run.call.traces)
        self._start, self._run, self._each = start, start.run, voting.each
        self._all: list[LiveTrace] = []
        self._texts: dict[Text, int] = {}  # every distinct reply so far, numbered
        self._groups: Sequence[int | None] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Each trace points back here, and the cycle would keep the tree."""
        self._all.clear()
        self._drawn.clear()

    async def first(self, m: int) -> list[Trace]:
        self._need_tokens("first()")
        m, running = positive(m, "m"), self._funded(self._running(), is_last=True)
        thinking = [(trace, reply) for trace, reply in running if reply.is_thinking]
        scratch = replace(self._run, usage=Usage(), ledger=Ledger())
        scouts = [self._reply(trace.number, scratch, trace.share) for trace, _ in thinking]
        line = await race(self._run, scouts, [trace.tokens for trace, _ in self._ended()], m)
        behind = [(trace, reply) for trace, reply in thinking if not reply.has_begun or trace.tokens < line]
        await self._move(behind, [line] * len(behind), withholds=True)
        winners = sorted(self._ended(), key=lambda pair: pair[0].tokens)[:m]
        await self._move(unanswered := [pair for pair in winners if not pair[0].done], [inf] * len(unanswered))
        await self._sort()
        return [trace for trace, _ in winners]

    async def probe(self) -> None:
        await self.try_answers(self._running())

    async def try_answers(self, traces: Sequence[LiveTrace]) -> list[Trial]:
        self._need_tokens("a trial")
        if not self._start.phase.thinking:
            raise ActsError("a trial needs a thinking phase; use a profile such as `prompted`, without `watch: eos`")
        trials = await self._run.side_by_side(self._try(*pair) for pair in self._funded(traces, is_last=True))
        await self._sort()
        return trials

    def confidences(self, trace: LiveTrace) -> Sequence[float]:
        """Give those of all the sampled tokens that lead to its answer, or else to where it waits."""
        self._need_confidence()
        if trace.done and trace.candidate:
            return self._run.tree.find(trace.candidate.branch_id).confidences(trace.candidate.end)
        if not trace.reply:
            return ()
        reader = trace.reply.reader
        return reader.place.branch.confidences(reader.place.offset + reader.pending)

    def _draw(self, numbers: range) -> list[Trace]:
        self._all += (new := [LiveTrace(self, number) for number in numbers])
        self._run.counts["traces"] += len(new)
        return [*new]

    async def _advance(self, tokens: int | None, floor: Floor | None) -> None:
        if floor:
            self._need_confidence()
        if tokens:
            self._need_tokens("advance(tokens)")
        waiting = self._running()
        while wave := self._funded(waiting, is_last=False):
            # From the last horizon, so that a `Wait` which overshot it shifts none of the later ones.
            horizons = [min(reply.pace.horizon, trace.tokens) + (tokens or inf) for trace, reply in wave]
            await self._move(wave, horizons, floor=floor)
            waiting = [trace for trace in waiting if not trace.reply]
        self._leave_out(waiting)
        await self._sort()

    async def _move(
        self,
        wave: Sequence[tuple[LiveTrace, PacedReply]],
        horizons: Sequence[float],
        *,
        floor: Floor | None = None,
        withholds: bool = False,
    ) -> None:
        for (_, reply), horizon in zip(wave, horizons, strict=True):
            reply.pace.horizon, reply.pace.floor, reply.pace.withholds = horizon, floor, withholds
        await self._run.side_by_side(self._resume(*pair) for pair in wave)

    async def _resume(self, trace: LiveTrace, reply: PacedReply) -> None:
        if reply.has_begun and reply.is_thinking:  # alone, it would have had to ask the engine again
            self._run.count_call(reply.reader.place.length, written=0)
        await reply
        trace.tokens, trace.candidate, trace.answer = reply.pace.length, None, None
        if reply.outcome:
            trace.done, (trace.candidate,) = True, reply.outcome.candidates
            self._was_stopped |= reply.outcome.stop_reason == "policy"

    async def _try(self, trace: LiveTrace, reply: PacedReply) -> Trial:
        reader = reply.reader
        if not reader.phase.thinking:
            raise ActsError("a trial is for a trace that is still thinking, and this one has halted in its answer")
        try:
            trial, end = await SideBranch(reader).trial()
        except OutOfTokens:
            trial = NO_ANSWER
        trace.candidate = trace.answer = None
        if trial.answer is not None:
            trace.candidate = Candidate(
                text=as_reply(trial.answer),
                logprob=reader.mean_logprob,
                position=reader.position,
                truncated=False,
                branch_id=end.branch.id,
                end=end.offset,
            )
        return trial

    async def _sort(self) -> None:
        """Give each trace the number of its answer. A new reply may link two answers that had differed."""
        if self._pick:
            return
        texts, known = self._texts, len(self._texts)
        numbers = {
            trace: texts.setdefault(Text(trace.candidate.text, trace.candidate.cut_off), len(texts))
            for trace in self._all
            if trace.candidate
        }
        if len(texts) > known:
            self._groups = await self._run.sort(tuple(texts))
        for trace, number in numbers.items():
            trace.answer = self._groups[number]

    def _funded(self, traces: Sequence[LiveTrace], *, is_last: bool) -> list[tuple[LiveTrace, PacedReply]]:
        """Lend the new ones equal shares of `budget.total`, each enough for an answer, and give all that have one.

        The first trace always gets one. With `is_last`, the others cannot wait for what these leave.
        """
        purse, new = self._start.purse, [trace for trace in traces if not trace.reply]
        funded, share = new, UNLIMITED
        if new and self._run.call.total is not None:
            for reply in (trace.reply for trace in self._all if trace.reply and (trace.done or trace.dropped)):
                purse.left, reply.reader.purse.left = purse.left + reply.reader.purse.left, 0
            funded = new[: max(purse.left // max(1, self._start.owed), not any(trace.reply for trace in self._all))]
            share = purse.left // max(1, len(funded))
            purse.left -= share * len(funded)
        for trace in funded:
            trace.share, trace.reply = share, self._reply(trace.number, self._run, share)
        if is_last:
            self._leave_out(new[len(funded) :])
        return [(trace, trace.reply) for trace in traces if trace.reply]

    def _leave_out(self, traces: Sequence[LiveTrace]) -> None:
        for trace in traces:
            trace.done = self._is_short = True

    def _reply(self, number: int, run: PolicyRun, share: int) -> PacedReply:
        """Draw 0 goes on as a single trace would, and so shares its tokens with the stopping policies."""
        reader = self._start.copy()
        reader.run, reader.purse = run, Purse(run.usage, share)
        if number:
            reader.place = reader.place._replace(due=reader.place.due or "sample", sample=number)
        return PacedReply(reader, self._each)

    def _running(self) -> list[LiveTrace]:
        return [trace for trace in self._all if not trace.done and not trace.dropped]

    def _ended(self) -> list[tuple[LiveTrace, PacedReply]]:
        return [(each, each.reply) for each in self._all if each.reply and each.reply.has_ended and not each.dropped]

    def _has_begun(self) -> bool:
        return any(trace.reply for trace in self._all)

    def _no_answer(self) -> Candidate:
        place = self._start.place
        return Candidate(text="", logprob=0.0, position=0, truncated=False, branch_id=place.branch.id, end=place.offset)

    def _need_tokens(self, action: str) -> None:
        self._run.counts["pauses"] += 1
        if not self._run.tree.offered.tokens:
            raise ActsError(f"{action} steps into a reply, and a chat endpoint gives only whole ones")

    def _need_confidence(self) -> None:
        if not self._run.tree.has_confidence:
            raise ActsError("the confidence of tokens is recorded only when asked for; add 'confidence' to its `needs`")
