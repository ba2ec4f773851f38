"""A replica's work on pools: methods replay recorded traces, and their results are graded. It runs in the driver."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from time import monotonic_ns

import pyarrow as pa

from acts_analysis.io.schemas import SAMPLES
from acts_ray.decoding.call import Call
from acts_ray.decoding.decoder import IDLE, Activity, explained
from acts_ray.decoding.runner import Occupancy
from acts_ray.engines.spec import EngineSpec
from acts_ray.grading import GradingProcess
from acts_ray.grading.sorting import Groups, Sorter, Text
from acts_ray.job.work import Config, WorkItem
from acts_ray.pools.replay import Replay
from acts_ray.pools.trace_pool import TracePool, shuffle
from acts_ray.results import rows
from acts_ray.runtime.worker import Output

_UNKNOWN = dict.fromkeys(["prompt_tokens", "input_tokens", "reread_tokens"])

Unit = tuple[int, WorkItem]


@dataclass(frozen=True, kw_only=True)
class RecordedSetup:
    spec: EngineSpec
    methods: Sequence[str]
    pools: Mapping[str, TracePool]  # by task
    salt: str = ""  # gives other shuffles

    @property
    def schema(self) -> pa.Schema:
        return SAMPLES

    def load(self, activity: Activity) -> "RecordedWorker":
        return RecordedWorker(self, activity)

    def failed_rows(self, work: WorkItem, error: str) -> list[rows.Row]:
        return list(rows.failed_rows(work, error))


class RecordedWorker:
    max_batch, decoded = 64, 0

    def __init__(self, setup: RecordedSetup, activity: Activity) -> None:
        self._setup, self._activity, self._sorter = setup, activity, Sorter()
        self._queue: deque[Unit] = deque()
        self._dropped: frozenset[str] = frozenset()
        self._calls: dict[str, Call] = {}
        self._replay = lru_cache(4)(self._new_replay)  # an instance's shuffles come together

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def occupancy(self) -> Occupancy:
        return Occupancy(waiting=len(self._queue))

    def prepare(self, ticket: int, work: WorkItem) -> Unit:
        return ticket, work

    def step(self, units: Sequence[Unit]) -> list[tuple[int, list[rows.Row]]]:
        self._queue += units
        if not self._queue:
            return []
        ticket, work = self._queue.popleft()
        task, case, unit_id = work.prefix.columns["task"], work.case, work.id
        replay = self._replay(task, case.id, case.rubric)
        order = shuffle(len(self._setup.pools[task].traces[case.id]), case.hash + self._setup.salt, work.seed)
        configs = (config for at in work.configs if (config := work.prefix.configs[at]).id not in self._dropped)
        return [(ticket, [self._row(work, unit_id, config, replay, order) for config in configs])]

    def drop(self, configs: frozenset[str]) -> None:
        self._dropped = configs

    def save(self, older_than: float) -> Output:
        return Output()

    def give_back(self, count: int) -> Output:
        return Output(returned=[self._queue.pop()[0] for _ in range(min(count, len(self._queue)))])

    def finish(self, ended: Sequence[tuple[int, list[rows.Row]]], grader: GradingProcess) -> Output:
        output = Output(finished=[ticket for ticket, _ in ended], rows=[row for _, own in ended for row in own])
        rows.grade([row for row in output.rows if "error" not in row], grader)
        return output

    def close(self) -> None:
        self._sorter.close()

    def _row(self, work: WorkItem, unit_id: str, config: Config, replay: Replay, order: Sequence[int]) -> rows.Row:
        if (call := self._calls.get(config.id)) is None:
            call = self._calls[config.id] = config.call(tag=self._setup.methods.index(config.method))
        row = rows.identity(work, unit_id, config)
        self._activity[1], self._activity[0] = monotonic_ns(), call.tag
        try:
            outcome, usage = replay.run(call, order, probes=config.traits.may_probe)
        except (Exception, SystemExit) as error:
            return row | {"error": str(explained(error, call))}
        finally:
            self._activity[0] = IDLE
        return rows.with_outcome(row, outcome, usage, prompt_tokens=0) | _UNKNOWN

    def _new_replay(self, task: str, instance: str, rubric: str) -> Replay:
        pool = self._setup.pools[task]
        return Replay(pool.traces[instance], pool.probe_every, partial(self._sort, rubric))

    def _sort(self, rubric: str, replies: Sequence[Text]) -> Groups:
        """The grader has a time limit of its own, so its time is not the method's."""
        tag, self._activity[0] = self._activity[0], IDLE
        groups = self._sorter.submit(rubric, replies).result()
        self._activity[1], self._activity[0] = monotonic_ns(), tag
        return groups
