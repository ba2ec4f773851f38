"""Side branches: what a method asks the model about a trace. They are charged as probes, and never stay in it."""

from collections.abc import Sequence

from acts_ray.decoding.branch import Branch, Read, SideKind
from acts_ray.decoding.place import Place
from acts_ray.decoding.reader import Reader
from acts_ray.formats.sampling import GREEDY
from acts_ray.formats.trials import NO_ANSWER, TRIAL_TOKENS, Trial, read_trial
from acts_ray.support.errors import ActsError


class OutOfTokens(ActsError):
    """Ends a method whose question cannot be paid for, since no reply could stand for one that was never given."""

    def __init__(self, reader: Reader) -> None:
        super().__init__("budget.total leaves no tokens for this question")
        self.reader = reader


class SideBranch:
    """Asks at a reader's place, or `back` tokens before it."""

    def __init__(self, reader: Reader, back: int = 0) -> None:
        self._reader, self._back, self._format = reader, back, reader.chat_format

    async def choose(self, question: str, choices: Sequence[str], kind: SideKind) -> tuple[float, ...]:
        """The probability of each one-token text as the reply to a question."""
        watch = tuple(map(self._format.token, choices))
        if not watch or len(set(watch)) < len(watch):
            raise ActsError(f"a probe needs distinct choices, got {choices!r}")
        return await self.probabilities(self._format.encode(question), watch, kind)

    async def probabilities(
        self, question: tuple[int, ...], choices: tuple[int, ...], kind: SideKind
    ) -> tuple[float, ...]:
        """The probability of each choice as the token after `question`."""
        branch = await self._open(question, 1, kind, choices)
        await Read(branch=branch, at=0, end=1, stops=self._format.answer_end(None).may_end, signal=branch.signal(()))
        self._charge(branch, len(question), 1)
        return tuple(branch.watched[: len(choices)])

    async def trial(self) -> tuple[Trial, Place]:
        """Ask for a short answer, and decode greedily just until it is whole. Give the place of its end too."""
        chat_format = self._format
        cue = chat_format.trial_cue(self._reader.place.last(2))
        branch, length, trial = await self._open(cue, TRIAL_TOKENS, "trial"), 0, None
        while trial is None and length < TRIAL_TOKENS:
            found = await Read(
                branch=branch, at=length, end=TRIAL_TOKENS, stops=chat_format.may_end_trial, signal=branch.signal(())
            )
            length = min(found + 1, TRIAL_TOKENS)
            tokens = branch.tokens[:length]
            ended = tokens[-1] in chat_format.thinking_end.tokens
            trial = NO_ANSWER if ended else read_trial(chat_format.pieces(tokens), branch.logprobs[:length])
        self._charge(branch, len(cue), length)
        self._reader.run.counts["trials"] += 1
        return trial or NO_ANSWER, Place(branch, length)

    async def _open(
        self, question: tuple[int, ...], room: int, kind: SideKind, choices: tuple[int, ...] = ()
    ) -> Branch:
        """The question and `room` more tokens must be paid for without touching what the answer needs."""
        reader, place = self._reader, self._reader.place
        if not await reader.purse.raise_to(len(question) + room + reader.owed):
            raise OutOfTokens(reader)
        branch = reader.run.tree.branch(
            parent=place.branch,
            offset=place.offset - self._back,
            injected=place.injected + question,
            sampling=GREEDY,
            sample=0,
            kind=kind,
            choices=choices,
        )
        if branch.base + room > reader.run.context:
            raise ActsError(f"a question of {len(question)} tokens does not fit in the context of {reader.run.context}")
        return branch

    def _charge(self, branch: Branch, question: int, decoded: int) -> None:
        run = self._reader.run
        if run.ledger.is_first(branch):
            self._reader.purse.pay(probe=question + decoded)
            run.count_call(branch.base, written=len(branch.injected))
            run.count_sampled(decoded)
