"""The Ray actor that owns one model. One thread decodes; the actor's own tokenizes, grades and talks to the driver."""

import re
import shutil
import threading
from array import array
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from time import monotonic
from typing import NamedTuple

import pyarrow as pa
import ray

from acts_ray import methods, plugins
from acts_ray.decoding.attempt import Call
from acts_ray.decoding.decoder import Decoder, Decoding, Unit
from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.profiles import Profile
from acts_ray.engines.loading import load_engine, load_tokenizer
from acts_ray.engines.spec import EngineSpec
from acts_ray.errors import ActsError, describe
from acts_ray.grading import GradingProcess
from acts_ray.job.work import Config, Work
from acts_ray.results import rows
from acts_ray.results.schema import SAMPLES, TRACES
from acts_ray.runtime import marker

POLL_S = 0.25  # the longest that a call waits for results
GATHER_S = 0.02  # the shortest, so that results travel in batches


@dataclass(frozen=True)
class Setup:
    spec: EngineSpec
    profile: Profile
    methods: Sequence[str]  # a call's tag is its method's index here
    user_code: Mapping[str, bytes]
    alone: bool = False  # one unit at a time, for timing


class Delivery(NamedTuple):
    node: str
    max_batch: int  # 0 while the model loads
    fault: str | None  # the engine has failed, and this replica is finished
    tickets: list[int]
    samples: pa.Table
    traces: pa.Table
    decoded: int  # since the start, unfinished units included


class Replica:
    def __init__(self, name: str, setup: Setup) -> None:
        self._setup, self._folder = setup, marker.scratch(name)
        self._folder.mkdir(mode=0o700)
        self._marker = marker.create(name)
        plugins.unpack(setup.user_code, self._folder)
        self._grader = GradingProcess(str(self._folder))
        self._method = cache(methods.find)
        self._calls: dict[str, Call] = {}
        self._inbox: deque[Unit] = deque()
        self._outbox: deque[Decoding] = deque()
        self._has_work, self._has_results = threading.Event(), threading.Event()
        self._decoder: Decoder | None = None
        self._fault: str | None = None
        threading.Thread(target=self._serve, name="engine", daemon=True).start()

    def exchange(self, shard: Sequence[tuple[int, Work]]) -> Delivery:
        """Take units, each with its ticket, and hand back those that have finished."""
        started = monotonic()
        tickets: list[int] = []
        samples: list[rows.Row] = []
        for ticket, work in shard:
            try:
                self._inbox.append(self._unit(ticket, work))
                self._has_work.set()
            except ActsError as error:
                tickets.append(ticket)
                samples += rows.failed_rows(work, str(error))
        if self._has_results.wait(POLL_S):
            threading.Event().wait(started + GATHER_S - monotonic())
        self._has_results.clear()
        traces: list[rows.Row] = []
        gradable: list[rows.Row] = []
        for _ in range(len(self._outbox)):
            decoding = self._outbox.popleft()
            ticket, work = decoding.unit.note
            tickets.append(ticket)
            traces += rows.trace_rows(work, decoding)
            samples += (new := list(rows.sample_rows(work, decoding)))
            gradable += [row for row in new if work.cell.graded and "error" not in row]
        rows.grade(gradable, self._grader)
        return Delivery(
            node=ray.get_runtime_context().get_node_id(),
            max_batch=self._decoder.engine.max_batch if self._decoder else 0,
            fault=self._fault,
            tickets=tickets,
            samples=pa.Table.from_pylist(samples, SAMPLES),
            traces=pa.Table.from_pylist(traces, TRACES),
            decoded=self._decoder.decoded if self._decoder else 0,
        )

    def close(self) -> None:
        self._grader.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _serve(self) -> None:
        try:
            spec, profile = self._setup.spec, self._setup.profile
            # A tokenizer for each thread: they are not safe to share.
            self._prompt = lru_cache(16)(Dialect(profile, load_tokenizer(spec)).prompt)
            dialect = Dialect(profile, load_tokenizer(spec))
            for name in self._setup.methods:
                self._method(name)
            engine = load_engine(spec, dialect)
            decoder = self._decoder = Decoder(
                engine, dialect, spec.context, alone=self._setup.alone, marker=self._marker
            )
            self._has_results.set()
            while True:
                if not decoder.running and not decoder.queue:
                    self._has_work.wait()
                    self._has_work.clear()
                while self._inbox:
                    decoder.queue.append(self._inbox.popleft())
                if finished := decoder.step():
                    self._outbox += finished
                    self._has_results.set()
        except BaseException as error:
            self._fault = str(error) if isinstance(error, ActsError) else describe(error)
            self._has_results.set()
            raise  # into Ray's log, with its traceback

    def _unit(self, ticket: int, work: Work) -> Unit:
        cell = work.cell
        prompt = array("i", self._prompt(cell.prefix + work.case.query))
        if len(prompt) >= self._setup.spec.context:
            raise ActsError(
                f"a prompt of {len(prompt):,} tokens does not fit a context of {self._setup.spec.context:,}"
            )
        calls = [self._call(cell.configs[index]) for index in work.configs]
        return Unit(work.key, prompt, calls, re.compile(cell.stop) if cell.stop else None, work.stored, (ticket, work))

    def _call(self, config: Config) -> Call:
        if config.id not in self._calls:
            method, tag = self._method(config.method), self._setup.methods.index(config.method)
            budgets = config.think, config.answer
            self._calls[config.id] = Call(method, config.settings, config.sampling, *budgets, config.watch_eos, tag)
        return self._calls[config.id]
