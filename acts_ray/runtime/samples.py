"""A replica's work on samples: methods read trace trees, and their results are graded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from acts_analysis.io.schemas import SAMPLES
from acts_ray.decoding.call import Call
from acts_ray.decoding.decoder import Activity
from acts_ray.decoding.tree import check_stored, compact
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.absent import AbsentEngine
from acts_ray.engines.base import Crib
from acts_ray.engines.registry import load_engine
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.messages import transcript
from acts_ray.formats.profiles import Profile
from acts_ray.grading import GradingProcess
from acts_ray.job.work import Case, Config, WorkItem
from acts_ray.methods import registry
from acts_ray.results import rows
from acts_ray.runtime.tree_worker import TreeWorker
from acts_ray.runtime.worker import Output


@dataclass(frozen=True, kw_only=True)
class SampleSetup:
    spec: EngineSpec
    profile: Profile
    methods: Sequence[str]
    alone: bool  # one unit at a time, for timing
    replay: bool  # no weights are loaded, and a unit that asks for a new token comes back with no rows

    @property
    def schema(self) -> pa.Schema:
        return SAMPLES

    def load(self, activity: Activity) -> "SampleWorker":
        return SampleWorker(self, activity)

    def failed_rows(self, work: WorkItem, error: str) -> list[rows.Row]:
        return list(rows.failed_rows(work, error))


class SampleWorker(TreeWorker[WorkItem]):
    def __init__(self, setup: SampleSetup, activity: Activity) -> None:
        self._setup = setup
        for name in setup.methods:  # so that a user's module which cannot be imported here fails the load
            registry.find(name)
        self._calls: dict[str, Call] = {}
        load = (lambda *_: AbsentEngine()) if setup.replay else load_engine
        super().__init__(setup.spec, setup.profile, activity, alone=setup.alone, load=load)

    def prepare(self, ticket: int, work: WorkItem) -> TreeJob:
        check_stored(work.stored)
        prefix = work.prefix
        job = TreeJob(
            key=work.key,
            prompt=self.prompt(prefix.framing, prefix.text + work.case.query, work.case.history),
            framing=prefix.framing,
            calls=[self._call(prefix.configs[index], work.case) for index in work.configs],
            stop=prefix.stop,
            stored=work.stored,
            crib=self._crib(work),
            rubric=work.case.rubric,
            confidence=prefix.confidence,
        )
        self.tickets[job] = ticket, work
        return job

    def drop(self, configs: frozenset[str]) -> None:
        self._runner.drop(configs)

    def save(self, older_than: float) -> Output:
        output, is_chat = Output(), not self._runner.engine.capabilities.tokens
        if not self._setup.alone:  # a sample that is timed must run in one piece
            for job, segments in self._runner.save(older_than):
                ticket, work = self.tickets[job]
                output.traces.extend(rows.trace_rows(work, segments))
                output.grown.append((ticket, [compact(each, with_reply=is_chat) for each in segments]))
        return output

    def finish(self, ended: Sequence[TreeRun], grader: GradingProcess) -> Output:
        output = Output()
        gradable: list[rows.Row] = []
        for tree_run in ended:
            ticket, work = self.tickets.pop(tree_run.job)
            output.finished.append(ticket)
            if not (self._setup.replay and tree_run.failed_requests):
                output.traces.extend(rows.trace_rows(work, tree_run.tree.new_segments()))
                output.rows.extend(new := list(rows.sample_rows(work, tree_run)))
                gradable += [row for row in new if work.prefix.graded and "error" not in row]
        rows.grade(gradable, grader)
        return output

    def _crib(self, work: WorkItem) -> Crib | None:
        if not work.prefix.columns["simulated"]:
            return None
        return Crib(instance=work.case.hash, gold=work.case.gold or "1", demos=work.prefix.columns["demos_used"])

    def _call(self, config: Config, case: Case) -> Call:
        if config.id not in self._calls:
            self._calls[config.id] = config.call(tag=self._setup.methods.index(config.method))
        if not config.verifier_wording:
            return self._calls[config.id]
        question = self.prompt_format.tokenizer.encode(transcript(case.history, case.query), literal=True)
        return replace(self._calls[config.id], rating_tokens=config.verifier_wording + len(question))
