"""What a sample may still spend under `budget.total`. Every token that is billed is paid from a purse.

Work that runs side by side never shares one: each routine is lent its own, and what is left comes back only where the
lender waits for it. So a result does not depend on which routine the engine serves first, or on what was stored.
"""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

from acts_ray.decoding.outcome import Usage
from acts_ray.decoding.policy_run import Routine

UNLIMITED = sys.maxsize


class Loan(NamedTuple):
    routine: Routine
    purse: "Purse"


@dataclass(slots=True, eq=False)
class Purse:
    usage: Usage
    left: int
    loans: list[Loan] = field(default_factory=list)

    def pay(self, *, think: int = 0, answer: int = 0, probe: int = 0) -> None:
        self.usage.think_tokens += think
        self.usage.answer_tokens += answer
        self.usage.probe_tokens += probe
        self.left -= think + answer + probe

    def lend(self, tokens: int) -> "Purse":
        self.left -= tokens
        return Purse(self.usage, tokens)

    async def raise_to(self, tokens: int) -> bool:
        """Wait for forks, and take back what they did not spend, and say whether that much is left then."""
        while self.left < tokens and self.loans:
            loan = self.loans.pop(0)
            await loan.routine
            self.left += loan.purse.left
        return self.left >= tokens
