"""A replica's work on samples: methods read trace trees, and their results are graded."""

import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import pyarrow as pa

from acts_ray import methods
from acts_ray.decoding.attempt import Call
from acts_ray.decoding.decoder import Decoder, Decoding, Unit
from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.engine import Engine
from acts_ray.decoding.profiles import Profile
from acts_ray.decoding.tree import check_stored
from acts_ray.engines.loading import load_engine, load_tokenizer
from acts_ray.engines.spec import EngineSpec
from acts_ray.errors import ActsError
from acts_ray.grading import GradingProcess
from acts_ray.job.work import Case, Config, Work
from acts_ray.results import rows
from acts_ray.results.schema import SAMPLES
from acts_ray.runtime.worker import Finished


@dataclass(frozen=True)
class SampleSetup:
    spec: EngineSpec
    profile: Profile
    methods: Sequence[str]
    user_code: Mapping[str, bytes]
    alone: bool = False  # one unit at a time, for timing

    @property
    def schema(self) -> pa.Schema:
        return SAMPLES

    def load(self, marker: memoryview) -> "SampleWorker":
        return SampleWorker(self, marker)

    def engine(self, dialect: Dialect) -> Engine:
        return load_engine(self.spec, dialect)

    def failed_rows(self, work: Work, error: str) -> list[rows.Row]:
        return list(rows.failed_rows(work, error))


class SampleWorker:
    def __init__(self, setup: SampleSetup, marker: memoryview) -> None:
        self._setup, spec = setup, setup.spec
        # A tokenizer for each thread: they are not safe to share.
        self._prompt = lru_cache(16)(Dialect(setup.profile, load_tokenizer(spec)).prompt)
        dialect = Dialect(setup.profile, load_tokenizer(spec))
        self._methods = [methods.find(name) for name in setup.methods]
        self._calls: dict[str, Call] = {}
        self._decoder = Decoder(setup.engine(dialect), dialect, spec.context, alone=setup.alone, marker=marker)
        self.max_batch = self._decoder.engine.max_batch

    @property
    def decoded(self) -> int:
        return self._decoder.decoded

    @property
    def busy(self) -> bool:
        return bool(self._decoder.running or self._decoder.queue)

    def prepare(self, ticket: int, work: Work) -> Unit:
        check_stored(work.stored)
        cell = work.cell
        prompt = array("i", self._prompt(cell.prefix + work.case.query))
        if len(prompt) >= self._setup.spec.context:
            raise ActsError(
                f"a prompt of {len(prompt):,} tokens does not fit a context of {self._setup.spec.context:,}"
            )
        calls = [self._call(cell.configs[index], work.case) for index in work.configs]
        return Unit(work.key, prompt, calls, re.compile(cell.stop) if cell.stop else None, work.stored, (ticket, work))

    def step(self, units: Sequence[Unit]) -> Sequence[Any]:
        self._decoder.queue += units
        return self._decoder.step()

    def finish(self, ended: Sequence[Decoding], grader: GradingProcess) -> Finished:
        finished = Finished([], [], [])
        gradable: list[rows.Row] = []
        for decoding in ended:
            ticket, work = decoding.unit.note
            finished.tickets.append(ticket)
            finished.traces.extend(rows.trace_rows(work, decoding))
            finished.samples.extend(new := list(rows.sample_rows(work, decoding)))
            gradable += [row for row in new if work.cell.graded and "error" not in row]
            decoding.attempts.clear()  # they point back at it, and the cycle would keep its tree until a collection
        rows.grade(gradable, grader)
        return finished

    def _call(self, config: Config, case: Case) -> Call:
        if config.id not in self._calls:
            tag = self._setup.methods.index(config.method)
            method, budgets = self._methods[tag], (config.think, config.answer)
            self._calls[config.id] = Call(
                method, config.settings, config.sampling, *budgets, config.watch_eos, tag, total=config.total
            )
        if not config.verifier_wording:
            return self._calls[config.id]
        question = self._decoder.dialect.tokenizer.encode(case.query, literal=True)
        return replace(self._calls[config.id], rating_tokens=config.verifier_wording + len(question))
