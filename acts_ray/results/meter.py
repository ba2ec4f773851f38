"""Adds up what a run spends, stores that as it goes, and holds the run to its limits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic

from acts_analysis.io.locations import put
from acts_analysis.io.usage import PROGRESS, ModelUsage, Pulse, Usage, latest_usage, read_pulse
from acts_ray.engines.wallet import Account, Wallet
from acts_ray.job.models import Model
from acts_ray.job.schema import RunLimits
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.results.heartbeat import heartbeat
from acts_ray.support.errors import ActsError, as_input_errors, before_limit
from acts_ray.support.progress import Progress

PULSE_S = 2.0
HOUR = 3600
_RESERVE = 0.01  # of a limit, which is kept for stopping
_RESERVE_S = (1.0, 20.0)  # but at least and at most so long


class LimitReached(ActsError):
    def __init__(self, key: str, limit: float, seconds: float) -> None:
        super().__init__(before_limit(key, limit))
        self.seconds = seconds  # that are left for stopping


class Meter:
    def __init__(self, limits: RunLimits, usage: Usage | None = None) -> None:
        self.usage, self._limits = usage or Usage(), limits
        self.unsaved: dict[str, int] = {}  # tokens that only a replica holds, by the model's identity
        self.has_worked = False
        self._started = monotonic() - HOUR * self.usage.hours
        self._progress: Progress | None = None
        spent = {identity: model.spend for identity, model in self.usage.models.items() if model.spend is not None}
        self._wallet = Wallet(limits.spend, spent)

    def of(self, model: Model) -> ModelUsage:
        return self.usage.models.setdefault(model.identity, ModelUsage(name=model.name))

    def account(self, model: Model) -> Account | None:
        """Give what a served model's requests are charged to, if it has a price."""
        return Account(wallet=self._wallet, model=model.identity, price=model.price) if model.price else None

    @contextmanager
    def stage(self, total: int, done: int = 0, noun: str = "samples") -> Iterator[Progress]:
        """Show a stage's progress, on the terminal and to `acts status`."""
        self.check(gpus=0)
        self.has_worked = True
        try:
            with Progress(total, done, noun) as self._progress:
                yield self._progress
        finally:
            self._progress = None

    def check(self, *, gpus: float) -> None:
        """Raise `LimitReached` if it is time to stop a run that holds or has asked for so many GPUs."""
        spent = {"gpu_hours": (self.usage.total("gpu_hours"), gpus), "hours": (self._hours(), 1.0)}
        for key, (hours, rate) in spent.items():
            if (limit := getattr(self._limits, key)) is not None and rate:
                left = (limit - hours) * HOUR / rate
                if left <= min(max(_RESERVE * limit * HOUR / rate, _RESERVE_S[0]), _RESERVE_S[1]):
                    raise LimitReached(key, limit, max(0.0, left))

    def pulse(self) -> Pulse:
        """Another thread may call this."""
        spent, progress = self._wallet.spent(), self._progress
        models = {key: replace(model, spend=spent.get(key)) for key, model in self.usage.models.copy().items()}
        usage = replace(self.usage, hours=self._hours(), models=models)
        return Pulse(usage=usage, unsaved_tokens=self.unsaved.copy(), stage=progress.stage() if progress else None)

    def _hours(self) -> float:
        return (monotonic() - self._started) / HOUR


def stored_usage(folder: RunFolder) -> Usage:
    """Give what a run has spent so far, which for a new one is nothing."""
    with as_input_errors():
        found = latest_usage(manifest.read_if_any(folder) or {"models": []}, read_pulse(folder.path))
    return found or Usage(partial=bool(folder.parts("samples")))


@contextmanager
def recording(folder: RunFolder, meter: Meter) -> Iterator[None]:
    """Keep a locked run's usage up to date. One that needs no work is left as it is."""

    def store_pulse() -> None:
        if meter.has_worked:
            put(folder.path / PROGRESS, meter.pulse().dump())

    try:
        with heartbeat(store_pulse, PULSE_S):
            yield
    finally:
        if meter.has_worked:
            # The first write does not wait for a store that is down. The last pulse then stands for the manifest's.
            with suppress(OSError, ActsError):
                put(folder.path / PROGRESS, (last := meter.pulse()).dump())
                manifest.amend(folder, usage=last.if_last().describe())
                (folder.path / PROGRESS).unlink()
