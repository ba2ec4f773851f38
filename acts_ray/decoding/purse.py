"""What a sample may still spend under `budget.total`. Every token that is billed is paid from a purse.

Work that runs side by side never shares one: each strand is lent its own, and what is left comes back only where the
lender waits for it. So a result does not depend on which strand the engine serves first, or on what was stored.
"""

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from acts_ray.decoding.attempt import Strand
from acts_ray.decoding.outcome import Bill, Candidate
from acts_ray.errors import ActsError

if TYPE_CHECKING:
    from acts_ray.decoding.cursor import Cursor

UNLIMITED = sys.maxsize


class Loan(NamedTuple):
    strand: Strand
    purse: "Purse"


@dataclass(slots=True, eq=False)
class Purse:
    bill: Bill
    left: int
    loans: list[Loan] = field(default_factory=list)
    # Bookmarks share a purse. When one of them has spent it, these give the others their answer.
    last_answer: Candidate | None = None
    longest_answer: "Cursor | None" = None

    def pay(self, *, think: int = 0, answer: int = 0, probe: int = 0) -> None:
        self.bill.think_tokens += think
        self.bill.answer_tokens += answer
        self.bill.probe_tokens += probe
        self.left -= think + answer + probe

    def lend(self, tokens: int) -> "Purse":
        self.left -= tokens
        return Purse(self.bill, tokens)

    async def raise_to(self, tokens: int) -> bool:
        """Wait for forks, and take back what they did not spend, until that much is left. False if it never is."""
        while self.left < tokens and self.loans:
            loan = self.loans.pop(0)
            await loan.strand
            self.left += loan.purse.left
        return self.left >= tokens


class OutOfTokens(ActsError):
    """Ends a method whose question cannot be paid for, since no reply could stand for one that was never given."""

    def __init__(self, cursor: "Cursor") -> None:
        super().__init__("budget.total leaves no tokens for this question")
        self.cursor = cursor
