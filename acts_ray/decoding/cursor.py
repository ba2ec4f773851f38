"""A method's place in the trace tree."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from math import ceil, inf
from typing import get_args

from acts_ray.decoding.asides import Aside
from acts_ray.decoding.attempt import Attempt, Strand
from acts_ray.decoding.branch import Read
from acts_ray.decoding.dialect import CRITIQUE
from acts_ray.decoding.landmarks import Landmark, SignalName
from acts_ray.decoding.outcome import Candidate, Outcome, Rating
from acts_ray.decoding.purse import Loan, OutOfTokens, Purse
from acts_ray.decoding.tree import Tree
from acts_ray.decoding.trials import TRIAL_TOKENS, Trial
from acts_ray.errors import ActsError

SIBLINGS = 2048  # more than the samples that can be drawn at one point, so that nested draws get numbers of their own

_LIMITS = ("budget", "context")
_STOP_WINDOW = 48  # tokens in which to look for a stop pattern before decoding the whole answer


class Cursor:
    """Reads the thinking, or the answer where the model does not think or the method watches end-of-sequence.

    `until` pauses before a token. That token is pending: `inject` or `answer` replaces it, and the next `until`
    accepts it. At the end of a paragraph none is pending, so whatever is written there follows the blank line.
    """

    position: int  # tokens accepted so far
    signal: float  # at the pending token
    total: float  # the sum of all signals so far, that one included
    stopping: bool  # the pending token is a stop attempt
    _pending: bool

    def __init__(self, tree: Tree, attempt: Attempt, purse: Purse, context: int, stop: re.Pattern[str] | None) -> None:
        self._tree, self._attempt, self._purse, self._context, self._stop = tree, attempt, purse, context, stop
        self._dialect = dialect = tree.dialect
        # Where we are: `_offset` tokens into `_branch`. With `_kind` set, a child is due there, after `_injected`.
        self._branch, self._offset = tree.root, 0
        self._injected: tuple[int, ...] = ()
        self._kind: str | None = "start"
        self._sample = 0
        self._logprob, self._sampled = 0.0, 0  # the sum over the accepted tokens that were sampled, and their count
        self._forks: tuple[tuple[int, int, Strand], ...] = ()
        self._thought, self._closing, self._cue = 0, 0, ""  # set when thinking ends
        self._thinking_cut = ""  # the limit that ended it, where the method sees only the answer
        self._steered = True  # false while an answer merely runs to its end
        if dialect.profile.thinks:
            self._begin(attempt.call.think, dialect.reserve(attempt.call.answer), thinking=True)
        else:
            self._begin(attempt.call.answer, 0, thinking=False)

    @property
    def budget(self) -> int:
        """The most that `position` can reach. Under `budget.total` it falls as questions and forks are paid for."""
        spare = self._purse.left - (self._owed if self._thinking else 0)
        return min(self._cap, self.position + max(0, spare))

    @property
    def text(self) -> str:
        """What has been accepted so far."""
        return self._dialect.decode(self._last(self.position))

    def copy(self) -> "Cursor":
        """A bookmark to answer from later. Whatever any copy decodes is charged to the method."""
        return copy(self)

    async def until(
        self,
        *,
        spike: float = inf,
        total: float = inf,
        position: int | None = None,
        signal: SignalName = "control",
        every: Landmark | None = None,
    ) -> bool:
        """Decode up to the next event, and say whether there was one before the budget was spent.

        Events: a stop attempt, `signal` above `spike`, its sum reaching `total`, `position`, and `every` landmark.
        A pending stop attempt is first replaced by `Wait`. In the answer it stands, and there are no more events.
        """
        # A value of the wrong type must fail here, in the method, and not later in the loop that all methods share.
        spike, total, position = float(spike), float(total), None if position is None else ceil(position)
        if signal == "control" and every is None:
            return await self._until(spike, total, position)
        if signal not in get_args(SignalName) or every not in (None, *get_args(Landmark)):
            raise ActsError(f"until() knows the signals {get_args(SignalName)} and the landmarks {get_args(Landmark)}")
        self._need_thinking(f"until(every={every!r})" if every else f"until(signal={signal!r})")
        if signal == "boundary" and self._dialect.boundary_fault:
            raise ActsError(f"the boundary signal cannot work on this model: {self._dialect.boundary_fault}")
        return await self._until_landmark(spike, total, position, signal == "boundary", every)

    def inject(self, text: str | None = None) -> None:
        """Write `text`, by default the profile's `Wait`, in place of the pending token. It counts toward the budget."""
        self._need_thinking("inject()")
        tokens = self._dialect.encode(self._dialect.profile.wait if text is None else text)
        if not tokens:
            raise ActsError("inject() needs some text")
        self._move()
        if self.position + len(tokens) > self.budget:
            self._run_out()
            return
        self._note("inject")
        self._injected, self._kind = self._injected + tokens, "inject"
        self.position += len(tokens)
        self._purse.pay(think=len(tokens))

    async def probe(self, text: str, choices: Sequence[str]) -> tuple[float, ...]:
        """The probability of each one-token choice after the trace so far and `text`. The trace is untouched."""
        self._note("probe")
        return await self._probe(text, choices, "probe")

    async def critique(self, question: str | None = None) -> Rating:
        """Ask the model to rate the trace so far from 1 to 5."""
        rating = Rating(await self._probe(CRITIQUE if question is None else question, "12345", "critique"))
        self._note("critique", rating)
        return rating

    async def trial(self) -> Trial:
        """Ask for a short answer from the trace so far. The trace is untouched."""
        self._need_thinking("trial()")
        cue = self._dialect.trial_cue(self._last(2))
        trial = await (await self._aside(len(cue) + TRIAL_TOKENS)).trial(cue)
        self._note("trial", trial.confidence)
        return trial

    def fork(self, answers: int = 1) -> None:
        """Start answers from here, and go on without waiting for them. `answer` puts them to a vote."""
        self._need_thinking("fork()")
        for _ in range(answers):
            if (strand := self._same_answer() or self._start_answer()) is None:
                break
            self._forks += ((self.position, -self._drawn, strand),)
            self._drawn += 1
        if self._drawn:
            self._note("fork")
            self._attempt.bill.forks += 1

    async def answer(self, *, force: bool = True) -> Outcome:
        """Stop here and decode the answer. With `force` off, thinking that the budget cut short gets no answer."""
        reason = self._reason()
        self._note("stop")
        if not force and (self._thinking_cut or (self._thinking and reason in _LIMITS)):
            thought = self.position if self._thinking else self._thought
            own = Candidate("", 0.0, thought, True, self._branch.id, self._offset, cut_off=True)
        else:
            own = await (self._same_answer() or self._own_answer())
        # Of the answers at one position the first drawn goes last: it is the one that other methods give there.
        found = [(position, order, await strand) for position, order, strand in self._forks]
        found = sorted([*found, (self.position, -self._drawn, own)], key=lambda entry: entry[:2])
        candidates, pick = [candidate for _, _, candidate in found], "vote" if self._forks else "last"
        if reason == "model" and self._thinking_cut:
            reason = self._thinking_cut
        return Outcome(candidates, pick, reason)

    async def _until(
        self, spike: float, total: float, position: int | None, marks: Mapping[int, bool] | None = None
    ) -> bool:
        """Reads the control signal, and also pauses before any token in `marks`."""
        if self._purse.loans:  # room for the rest of the thinking, its answer and one more fork
            await self._purse.raise_to(self._cap - self.position + 2 * self._owed)
        if self.stopping:
            if not self._thinking:
                return False
            self.inject()
        elif self._pending and self.position < self.budget:
            self._accept(1)
        stops = self._stops if marks is None else marks
        while self.position < self.budget and not self._spent:
            self._enter()
            branch, start = self._branch, self._offset
            signal = branch.signal(self._columns)
            end = start + self.budget - self.position
            wanted = end if position is None else min(end, start + max(0, position - self.position))
            carried = self.total - signal.sums[start]
            reach = total - carried
            found = await Read(branch, start, min(end, wanted + 1), stops, signal, spike, reach)
            found = min(found, wanted)
            self._attempt.sampled(min(found + 1, end) - start)
            self.total = carried + signal.sums[min(found + 1, end)]
            self._accept(found - start)
            if found == end:
                break
            self.signal, self._pending = signal.values[found], True
            self.stopping = self._ends[branch.tokens[found]] or self._completes_stop_pattern()
            if self.stopping or self.signal > spike:
                if self._steered:
                    branch.spikes.add(found)
                    self._note("attempt" if self.stopping else "spike", self.signal)
                return True
            if found == wanted or self.total >= total or (marks is not None and marks[branch.tokens[found]]):
                return True
            self._accept(1)  # a false alarm, such as a colon that completed no stop pattern
        if self.budget < self._cap:
            self._run_out()
        return False

    async def _until_landmark(
        self, spike: float, total: float, position: int | None, boundary: bool, every: Landmark | None
    ) -> bool:
        landmarks, paragraphs = self._dialect.landmarks, boundary or every == "paragraph"
        marks = landmarks.stops(paragraphs, every == "reflection")
        bars = (inf, inf) if boundary else (spike, total)
        while True:
            # The pending token may be one that an earlier call paused at, for another reason.
            if paragraphs and self._accepts_paragraph_end():
                if boundary:
                    self.signal = await self._boundary()
                    self.total += self.signal
                    if self.signal > spike:
                        self._note("spike", self.signal)
                if every == "paragraph" or self._passes(spike, total, position):
                    return True
            before = self.total
            going = await self._until(*bars, position, marks)
            if boundary:  # it is 0 within a paragraph, and a stop attempt keeps the control token's
                self.signal *= self.stopping
                self.total = before + self.signal
            if not going or self.stopping or self._passes(*bars, position):
                return going
            if every == "reflection" and landmarks.reflects[self._branch.tokens[self._offset]]:
                return True

    def _accepts_paragraph_end(self) -> bool:
        if self.stopping or not self._pending or self.position >= self.budget:
            return False
        self._accept(1)
        return self.position < self.budget and self._dialect.landmarks.ends_paragraph(self._last(min(3, self.position)))

    def _passes(self, spike: float, total: float, position: int | None) -> bool:
        return self.signal > spike or self.total >= total or (position is not None and self.position >= position)

    def _same_answer(self) -> Strand | None:
        """Under greedy decoding, an answer already forked at this point: another could not differ."""
        return self._forks[-1][2] if self._drawn and not self._attempt.call.sampling.temperature else None

    def _start_answer(self) -> Strand | None:
        """A fork is made only if its answer and the method's own can both be paid for in full."""
        if self._purse.left < 2 * self._owed:
            return None
        fork = self.copy()
        fork._purse = self._purse.lend(self._owed)
        strand = self._attempt.spawn(fork._finish(self._drawn))
        self._purse.loans.append(Loan(strand, fork._purse))
        return strand

    async def _own_answer(self) -> Candidate:
        """Where other bookmarks have spent the total, an answer that was paid for stands in for this one."""
        purse, source = self._purse, self
        if self._thinking and not await purse.raise_to(self._owed) and purse.last_answer:
            return purse.last_answer
        if not self._thinking and self._spent:
            source = purse.longest_answer or self
        purse.last_answer = await source.copy()._finish(self._drawn)
        return purse.last_answer

    async def _skip_thinking(self) -> None:
        """Let the model think as it would, and move on to the start of its answer."""
        if self._thinking:
            if not await self.until():
                self._thinking_cut = self._limit
            self._close(0)

    async def _finish(self, sample: int) -> Candidate:
        cut = bool(self._thinking_cut) or self._reason() in _LIMITS
        if self._thinking:
            self._close(sample)
            self._steered = False
            await self.until()
        ended = self._pending  # by the model's end of text, or by ours in place of the pending token
        self._purse.pay(answer=1 if ended and self._purse.left else 0)
        by_pattern = self.stopping and not self._ends[self._branch.tokens[self._offset]]
        text = self._dialect.decode(self._branch.last(self._offset + by_pattern, self.position + by_pattern))
        if self._stop and (match := self._stop.search(text)):
            text = text[: match.start(match.lastindex or 0)]
        logprob, end = self._mean_logprob(), self._offset + self.stopping
        text, cut_off = (self._cue + text).strip(), not ended and self.position >= self.budget
        return Candidate(text, logprob, self._thought, cut or cut_off, self._branch.id, end, cut_off=cut_off)

    def _mean_logprob(self) -> float:
        stop = self._branch.logprobs[self._offset] if self.stopping else 0.0
        return (self._logprob + stop) / max(1, self._sampled + self.stopping)

    def _close(self, sample: int) -> None:
        dialect = self._dialect
        if self._samples_control():
            self._pass(1)
            self._closing = 1
            closing = dialect.encode(dialect.profile.after_control)
        else:
            closing = dialect.closing(self._last(2))
            self._cue = dialect.profile.cue
        if closing or sample:
            self._injected, self._kind = self._injected + closing, "answer"
            self._sample = self._sample * SIBLINGS + sample
        self._closing += len(closing)
        self._purse.pay(answer=self._closing)
        self._thought = self.position
        self._begin(self._attempt.call.answer, 0, thinking=False)

    def _begin(self, budget: int, reserve: int, *, thinking: bool) -> None:
        dialect = self._dialect
        room = max(0, self._context - reserve - self._branch.base - self._offset - len(self._injected))
        self.position, self._cap, self.signal = 0, min(budget, room), 0.0
        self._limit = "context" if room < budget else "budget"
        self._thinking, self._spent, self.total = thinking, False, 0.0
        self._columns = dialect.control_columns if thinking else dialect.eos_columns
        self._ends = dialect.ends_thinking if thinking else dialect.ends_text
        self._stops = dialect.may_end_text if self._stop and not thinking else self._ends
        self._move()

    def _enter(self) -> None:
        if self._kind is not None:
            sampling = self._attempt.call.sampling
            self._branch = self._tree.branch(
                self._branch, self._offset, self._injected, sampling, self._sample, self._kind
            )
            self._offset, self._injected, self._kind, self._sample = 0, (), None, 0
            self._attempt.bill.calls += 1

    def _pass(self, count: int) -> None:
        self._logprob += sum(self._branch.logprobs[self._offset : self._offset + count])
        self._sampled += count
        self._offset += count

    def _accept(self, count: int) -> None:
        self._pass(count)
        self.position += count
        if self._thinking:
            self._purse.pay(think=count)
        else:
            self._purse.pay(answer=count)
            if self._steered and self.position >= (self._purse.longest_answer or self).position:
                self._purse.longest_answer = self
        self._move()

    def _move(self) -> None:
        self._pending = self.stopping = False
        self._drawn = 0  # answers forked at this very point

    async def _probe(self, text: str, choices: Sequence[str], kind: str) -> tuple[float, ...]:
        watch = tuple(map(self._dialect.token, choices))
        if not watch or len(set(watch)) < len(watch):
            raise ActsError(f"a probe needs distinct choices, got {choices!r}")
        question = self._dialect.encode(text)
        return await (await self._aside(len(question) + 1)).odds(question, watch, kind)

    async def _boundary(self) -> float:
        """How likely the last token's twin was. It takes a step of its own: vLLM cannot watch hundreds of twins."""
        twin = self._dialect.landmarks.twin(self._branch.tokens[self._offset - 1])
        return 0.0 if twin is None else (await (await self._aside(1, back=1)).odds((), (twin,), "boundary"))[0]

    async def _aside(self, tokens: int, back: int = 0) -> Aside:
        """A side branch of up to that many tokens, if they can be paid for without touching the answer's."""
        if not await self._purse.raise_to(tokens + self._owed):
            raise OutOfTokens(self)
        offset = self._offset - back
        return Aside(self._tree, self._attempt, self._purse, self._context, self._branch, offset, self._injected)

    @property
    def _owed(self) -> int:
        """The most that it takes to finish an answer from here. Nothing else may spend it."""
        if self._thinking:
            return self._dialect.longest_closing + self._attempt.call.answer
        return 0 if self.stopping else self._cap - self.position

    def _run_out(self) -> None:
        self._spent, self._limit = True, "budget" if self.budget < self._cap else self._limit

    def _last(self, count: int) -> Sequence[int]:
        tokens = [*self._branch.last(self._offset, count), *self._injected]
        return tokens[max(0, len(tokens) - count) :]

    def _samples_control(self) -> bool:
        return self.stopping and self._branch.tokens[self._offset] not in self._dialect.eos

    def _completes_stop_pattern(self) -> bool:
        if self._thinking or self._stop is None or not self._stops[self._branch.tokens[self._offset]]:
            return False
        lengths = min(self.position, _STOP_WINDOW), self.position
        tails = (self._branch.last(self._offset + 1, length + 1) for length in lengths)
        return all(self._stop.search(self._dialect.decode(tail)) for tail in tails)

    def _reason(self) -> str:
        if self.stopping:
            return "model"
        return self._limit if self._spent or self.position >= self._cap else "policy"

    def _note(self, kind: str, value: float | None = None) -> None:
        self._attempt.note(self._thought + self._closing + self.position, kind, value)

    def _need_thinking(self, action: str) -> None:
        if not self._thinking:
            raise ActsError(f"{action} needs a thinking phase; use a profile such as `prompted`, without `watch: eos`")
