"""One loaded model, with no Ray. Replicas, `generate` and `check_method` all drive this."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

from acts_ray.decoding.admission import Claim, Forecast, claim_of
from acts_ray.decoding.decoder import IDLE, Activity, Decoder
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.base import Engine
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.grading.sorting import Sorter

STEP_TIMEOUT = 0.05  # seconds that a step may wait for an engine, before new jobs get their turn


class Occupancy(NamedTuple):
    """The unfinished units of a loaded model."""

    running: int = 0
    waiting: int = 0  # they have not started, and could go elsewhere
    tokens: int = 0  # that the running ones have decoded here
    allowance: int = 0  # the tokens that their budgets still allow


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
        sorter: Sorter | None = None,
    ) -> None:
        self.engine, self.chat_format, self.context, self._alone = engine, chat_format, context, alone
        self.running: dict[TreeRun, Claim] = {}
        self._queue: deque[_Queued] = deque()
        self._sorter = sorter or Sorter()
        self._decoder = Decoder(engine, chat_format, context, [IDLE, 0] if activity is None else activity, self._sorter)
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

    def forget(self) -> None:
        """Empty the prefix cache. No job is running."""
        self._decoder.requests.forget()

    def drop(self, keys: frozenset[str]) -> None:
        """End the calls with these keys, now and in later jobs, with the error `Dropped`."""
        self._decoder.drop(keys)

    def give_back(self, count: int) -> list[TreeJob]:
        """Remove and return up to that many of the jobs that have not started."""
        return [self._queue.pop().job for _ in range(min(count, len(self._queue)))]

    def save(self, older_than: float) -> Iterator[tuple[TreeJob, list[dict[str, Any]]]]:
        """Hand out the new segments of each running tree that has gone unsaved for that many seconds."""
        now = perf_counter()
        for tree_run in self.running:
            if tree_run.decoded > tree_run.saved and now - tree_run.saved_at >= older_than:
                tree_run.saved, tree_run.saved_at = tree_run.decoded, now
                self._decoder.requests.split(tree_run)
                yield tree_run.job, tree_run.tree.take_segments()

    def occupancy(self) -> Occupancy:
        """Another thread may call this."""
        running = self.running.copy()
        return Occupancy(
            running=len(running),
            waiting=len(self._queue),
            tokens=sum(tree_run.decoded for tree_run in running),
            allowance=sum(max(0, claim.budget - claim.stored - run.decoded) for run, claim in running.items()),
        )

    def run(self, jobs: Iterable[TreeJob]) -> Iterator[TreeRun]:
        """Submit the jobs, and give each as it finishes."""
        for job in jobs:
            self.submit(job)
        while self.busy:
            yield from self.step()

    def close(self) -> None:
        self._sorter.close()
        self.engine.close()

    def _admit(self) -> None:
        """New trees only fill what the running ones leave, so that a fork never loses its prefix to them."""
        requests, max_batch = self._decoder.requests, self.engine.max_batch
        if not self._queue or (self.running and not requests.has_room):
            return
        capacity = self.engine.capabilities.kv_tokens
        held = self._forecast.tokens((claim, run.decoded) for run, claim in self.running.items()) if capacity else 0
        # A stored tree may need no request, so their number is bounded too.
        for _ in range(min(len(self._queue), max_batch)):
            held += self._forecast.tokens([(self._queue[0].claim, 0)])
            is_full = self._alone or not requests.has_room or (capacity is not None and held > capacity)
            if self.running and is_full:
                break
            if self._alone:
                self.forget()
            job, claim = self._queue.popleft()
            self.running[self._decoder.start(job)] = claim
