"""One loaded model, with no Ray. Replicas, `generate` and `check_method` all drive this."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from acts_ray.decoding.admission import Claim, Forecast, claim_of
from acts_ray.decoding.decoder import IDLE, Activity, Decoder
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.base import Engine
from acts_ray.formats.chat_format import ChatFormat

STEP_TIMEOUT = 0.05  # seconds that a step may wait for an engine, before new jobs get their turn


class _Queued(NamedTuple):
    job: TreeJob
    claim: Claim


class Runner:
    """With `alone`, one job runs at a time, from an empty cache, so that it can be timed."""

    def __init__(
        self,
        engine: Engine,
        chat_format: ChatFormat,
        context: int,
        *,
        alone: bool = False,
        activity: Activity | None = None,
    ) -> None:
        self.engine, self.chat_format, self.context, self._alone = engine, chat_format, context, alone
        self.running: dict[TreeRun, Claim] = {}
        self._queue: deque[_Queued] = deque()
        self._decoder = Decoder(engine, chat_format, context, [IDLE, 0] if activity is None else activity)
        self._forecast = Forecast()

    @property
    def busy(self) -> bool:
        return bool(self._queue or self.running)

    @property
    def decoded(self) -> int:
        """The tokens that the engine has given since the start."""
        return self._decoder.requests.decoded

    def submit(self, job: TreeJob) -> None:
        self._queue.append(_Queued(job, claim_of(job, self.chat_format.framed(job.framing).profile.thinks)))

    def step(self, timeout: float = STEP_TIMEOUT) -> list[TreeRun]:
        """Admit what fits, take one step of the engine, and return the jobs that have finished."""
        self._admit()
        finished = self._decoder.step(timeout)
        for tree_run in finished:
            self._forecast.record(self.running.pop(tree_run), tree_run.decoded)
        return finished

    def cancel(self, jobs: Iterable[TreeJob]) -> None:
        """Drop those of the jobs that have not finished. No later step returns them."""
        dropped = set(jobs)
        self._queue = deque(queued for queued in self._queue if queued.job not in dropped)
        for tree_run in [each for each in self.running if each.job in dropped]:
            del self.running[tree_run]
            self._decoder.cancel(tree_run)

    def run(self, jobs: Iterable[TreeJob]) -> Iterator[TreeRun]:
        """Submit the jobs, and give each as it finishes."""
        for job in jobs:
            self.submit(job)
        while self.busy:
            yield from self.step()

    def _admit(self) -> None:
        """New trees only fill what the running ones leave, so that a fork never loses its prefix to them."""
        requests, max_batch = self._decoder.requests, self.engine.max_batch
        if not self._queue or len(requests) >= max_batch:
            return
        capacity = self.engine.capabilities.kv_tokens
        held = self._forecast.tokens((claim, tree_run.decoded) for tree_run, claim in self.running.items())
        # A stored tree may need no request, so their number is bounded too.
        for _ in range(min(len(self._queue), max_batch)):
            held += self._forecast.tokens([(self._queue[0].claim, 0)])
            is_full = self._alone or len(requests) >= max_batch or (capacity is not None and held > capacity)
            if self.running and is_full:
                break
            if self._alone:
                requests.forget()
            job, claim = self._queue.popleft()
            self.running[self._decoder.start(job)] = claim
