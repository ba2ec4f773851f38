"""Side branches: what a method asks the model about a trace. They are charged as probes, and never stay in it."""

from collections.abc import Sequence
from typing import NamedTuple

from acts_ray.decoding.attempt import Attempt
from acts_ray.decoding.branch import Branch, Read
from acts_ray.decoding.engine import GREEDY
from acts_ray.decoding.purse import Purse
from acts_ray.decoding.tree import Tree
from acts_ray.decoding.trials import NO_ANSWER, TRIAL_TOKENS, Trial, read_trial
from acts_ray.errors import ActsError


class Aside(NamedTuple):
    """The point that one starts from: `offset` tokens into `branch`, and then `injected`."""

    tree: Tree
    attempt: Attempt
    purse: Purse
    context: int
    branch: Branch
    offset: int
    injected: tuple[int, ...] = ()

    async def odds(self, question: tuple[int, ...], choices: tuple[int, ...], kind: str) -> tuple[float, ...]:
        """The probability of each choice as the token after `question`."""
        branch = self._ask(question, 1, kind, choices)
        await Read(branch, 0, 1, self.tree.dialect.ends_text, branch.signal(()))
        self._charge(branch, len(question), 1)
        return tuple(branch.watched)

    async def trial(self, cue: tuple[int, ...]) -> Trial:
        """Decode greedily after `cue`, just until the answer is whole."""
        dialect = self.tree.dialect
        branch, length, trial = self._ask(cue, TRIAL_TOKENS, "trial"), 0, None
        while trial is None and length < TRIAL_TOKENS:
            found = await Read(branch, length, TRIAL_TOKENS, dialect.may_end_trial, branch.signal(()))
            length = min(found + 1, TRIAL_TOKENS)
            tokens: Sequence[int] = branch.tokens[:length]
            ended = dialect.ends_thinking[tokens[-1]]
            trial = NO_ANSWER if ended else read_trial(dialect.pieces(tokens), branch.logprobs[:length])
        self._charge(branch, len(cue), length)
        return trial or NO_ANSWER

    def _ask(self, question: tuple[int, ...], room: int, kind: str, choices: tuple[int, ...] = ()) -> Branch:
        branch = self.tree.branch(self.branch, self.offset, self.injected + question, GREEDY, 0, kind, choices)
        if branch.base + room > self.context:
            raise ActsError(f"a question of {len(question)} tokens does not fit in the context of {self.context}")
        return branch

    def _charge(self, branch: Branch, question: int, decoded: int) -> None:
        """A question asked twice at one point, as at a paragraph's end and a stop attempt after it, is decoded once."""
        if branch.id not in self.attempt.asked:
            self.attempt.asked.add(branch.id)
            self.purse.pay(probe=question + decoded)
            self.attempt.bill.calls += 1
            self.attempt.sampled(decoded)
