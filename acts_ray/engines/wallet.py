"""What requests to priced servers have cost. Each first sets its worst case aside, so that no limit is passed."""

import asyncio
import threading
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from math import inf
from typing import Annotated

from pydantic import Field

from acts_ray.engines.base import Halted
from acts_ray.support.errors import before_limit
from acts_ray.support.settings import Settings

MILLION = 1_000_000

Rate = Annotated[float, Field(ge=0)]


class Price(Settings):
    """Each is for a million tokens."""

    input: Rate
    cached: Rate | None = None
    output: Rate

    def rates(self) -> dict[str, float]:
        return {
            "input": self.input,
            "cached": self.input if self.cached is None else self.cached,
            "output": self.output,
        }

    def of(self, *, context: float = 0, cached: float = 0, output: float = 0) -> float:
        """`cached` is a part of `context`."""
        rates = self.rates()
        return ((context - cached) * rates["input"] + cached * rates["cached"] + output * rates["output"]) / MILLION


@dataclass(eq=False, kw_only=True)
class Bill:
    """One request's."""

    model: str
    price: Price
    context: int
    most: float
    cost: float = 0.0  # if it ended now
    granted: Future[None] = field(default_factory=Future)

    def count(self, *, output: int, cached: int = 0, context: int | None = None) -> None:
        self.cost = self.price.of(context=self.context if context is None else context, cached=cached, output=output)


class Wallet:
    """All of a run's engines share one, each from its own thread."""

    def __init__(self, limit: float | None = None, spent: Mapping[str, float] | None = None) -> None:
        self._limit = inf if limit is None else limit
        self._paid = defaultdict(float, spent or {})
        self._open: set[Bill] = set()
        self._waiting: deque[Bill] = deque()
        self._lock = threading.Lock()

    def spent(self) -> dict[str, float]:
        """Give it by model, with the requests that are under way."""
        with self._lock:
            spent = self._paid.copy()
            for bill in self._open:
                spent[bill.model] += bill.cost
        return dict(spent)

    def open(self, bill: Bill) -> None:
        with self._lock:
            self._waiting.append(bill)
            self._grant()

    def close(self, bill: Bill) -> None:
        with self._lock:
            if bill in self._open:
                self._open.remove(bill)
                self._paid[bill.model] += bill.cost
            self._grant()

    def _grant(self) -> None:
        """Let the waiting requests go in order. The first that could not be paid for even alone ends the run."""
        left = self._limit - sum(self._paid.values()) - sum(bill.most for bill in self._open)
        while self._waiting:
            fits = (bill := self._waiting[0]).most <= left
            if not fits and self._open and not bill.granted.cancelled():
                return
            self._waiting.popleft()
            if not bill.granted.set_running_or_notify_cancel():
                continue
            if fits:
                left -= bill.most
                self._open.add(bill)
                bill.granted.set_result(None)
            else:
                bill.granted.set_exception(Halted(before_limit("spend", self._limit)))


@dataclass(frozen=True, kw_only=True)
class Account:
    """One model's use of a wallet. The default pays nothing."""

    wallet: Wallet | None = None
    model: str = ""
    price: Price = Price(input=0, output=0)  # noqa: RUF009 (it is frozen)

    @asynccontextmanager
    async def bill(self, *, context: int, output: int) -> AsyncIterator[Bill]:
        """Wait until a request of at most this size can be paid for. What the block counts is charged."""
        most = max(self.price.of(context=context, cached=cached, output=output) for cached in (0, context))
        bill = Bill(model=self.model, price=self.price, context=context, most=most)
        if self.wallet is None:
            yield bill
            return
        self.wallet.open(bill)
        try:
            await asyncio.wrap_future(bill.granted)
            yield bill
        finally:
            bill.granted.cancel()
            self.wallet.close(bill)
