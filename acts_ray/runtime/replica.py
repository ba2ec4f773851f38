"""The Ray actor that owns one model. One thread decodes, one grades, and the actor's own talks to the driver."""

import re
import shutil
import threading
import time
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from queue import Empty, SimpleQueue
from typing import NamedTuple, TypeVar

import pyarrow as pa
import ray

from acts_ray import methods, plugins
from acts_ray.decoding.attempt import Call
from acts_ray.decoding.decoder import Decoder, Decoding, Unit
from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.profiles import Profile
from acts_ray.decoding.tree import check_stored
from acts_ray.engines.loading import load_engine, load_tokenizer
from acts_ray.engines.spec import EngineSpec
from acts_ray.errors import ActsError, describe
from acts_ray.grading import GradingProcess
from acts_ray.job.work import Config, Work
from acts_ray.results import rows
from acts_ray.results.schema import SAMPLES, TRACES
from acts_ray.runtime import marker

POLL_S = 0.25  # the longest that a call waits for results
GATHER_S = 0.02  # between rounds of grading, so that results travel in batches

T = TypeVar("T")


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
    decoding: bool  # the engine has units


class _Batch(NamedTuple):
    tickets: list[int]
    samples: pa.Table
    traces: pa.Table


_NOTHING = _Batch([], SAMPLES.empty_table(), TRACES.empty_table())


class Replica:
    def __init__(self, name: str, setup: Setup) -> None:
        self._setup, self._folder = setup, marker.scratch(name)
        self._folder.mkdir(mode=0o700)
        self._marker = marker.create(name)
        plugins.unpack(setup.user_code, self._folder)
        self._grader = GradingProcess(str(self._folder))
        self._method = cache(methods.find)
        self._calls: dict[str, Call] = {}
        self._units: SimpleQueue[Unit] = SimpleQueue()
        self._decoded: SimpleQueue[Decoding] = SimpleQueue()
        self._graded: SimpleQueue[_Batch] = SimpleQueue()
        self._decoder: Decoder | None = None
        self._fault: str | None = None
        for loop in self._decode, self._grade:
            threading.Thread(target=self._guard, args=[loop], name=loop.__name__, daemon=True).start()

    def exchange(self, shard: Sequence[tuple[int, Work]]) -> Delivery:
        """Take units, each with its ticket, and hand back those that have finished."""
        for ticket, work in shard:
            try:
                self._units.put(self._unit(ticket, work))
            except ActsError as error:
                self._pass_on([ticket], list(rows.failed_rows(work, str(error))), [])
        batches = _drain(self._graded, POLL_S) or [_NOTHING]
        decoder = self._decoder
        return Delivery(
            node=ray.get_runtime_context().get_node_id(),
            max_batch=decoder.engine.max_batch if decoder else 0,
            fault=self._fault,
            tickets=[ticket for batch in batches for ticket in batch.tickets],
            samples=pa.concat_tables(batch.samples for batch in batches),
            traces=pa.concat_tables(batch.traces for batch in batches),
            decoded=decoder.decoded if decoder else 0,
            decoding=bool(decoder and (decoder.running or decoder.queue)),
        )

    def close(self) -> None:
        self._grader.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _guard(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except BaseException as error:
            self._fault = str(error) if isinstance(error, ActsError) else describe(error)
            raise  # into Ray's log, with its traceback

    def _decode(self) -> None:
        spec, profile = self._setup.spec, self._setup.profile
        # A tokenizer for each thread: they are not safe to share.
        self._prompt = lru_cache(16)(Dialect(profile, load_tokenizer(spec)).prompt)
        dialect = Dialect(profile, load_tokenizer(spec))
        for name in self._setup.methods:
            self._method(name)
        decoder = Decoder(
            load_engine(spec, dialect), dialect, spec.context, alone=self._setup.alone, marker=self._marker
        )
        self._decoder = decoder
        while True:
            decoder.queue += _drain(self._units, 0 if decoder.running or decoder.queue else None)
            for decoding in decoder.step():
                self._decoded.put(decoding)

    def _grade(self) -> None:
        while True:
            tickets: list[int] = []
            samples: list[rows.Row] = []
            traces: list[rows.Row] = []
            gradable: list[rows.Row] = []
            for decoding in _drain(self._decoded, None):
                ticket, work = decoding.unit.note
                tickets.append(ticket)
                traces += rows.trace_rows(work, decoding)
                samples += (new := list(rows.sample_rows(work, decoding)))
                gradable += [row for row in new if work.cell.graded and "error" not in row]
            rows.grade(gradable, self._grader)
            self._pass_on(tickets, samples, traces)
            time.sleep(GATHER_S)

    def _pass_on(self, tickets: list[int], samples: list[rows.Row], traces: list[rows.Row]) -> None:
        self._graded.put(_Batch(tickets, pa.Table.from_pylist(samples, SAMPLES), pa.Table.from_pylist(traces, TRACES)))

    def _unit(self, ticket: int, work: Work) -> Unit:
        check_stored(work.stored)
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


def _drain(queue: "SimpleQueue[T]", timeout: float | None) -> list[T]:
    """All that is in a queue with one reader, after waiting that long for the first item."""
    try:
        first = queue.get(timeout=timeout)
    except Empty:
        return []
    return [first, *(queue.get() for _ in range(queue.qsize()))]
