"""Puts questions to a model of the job, each answered in one step by the probabilities of a few tokens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from acts_analysis.support.labels import counted
from acts_ray.decoding.call import Call
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.decoder import IDLE, Activity
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.messages import Framing
from acts_ray.formats.profiles import Profile
from acts_ray.formats.sampling import GREEDY
from acts_ray.grading import GradingProcess
from acts_ray.job.models import Model
from acts_ray.results.rows import Row
from acts_ray.runtime.assignment import Assignment
from acts_ray.runtime.launcher import Launcher
from acts_ray.runtime.queue import WorkQueue
from acts_ray.runtime.tree_worker import TreeWorker
from acts_ray.runtime.worker import Output
from acts_ray.support.errors import ActsError
from acts_ray.support.hashing import digest
from acts_ray.support.progress import Progress, note

AT_ONCE = Framing(thinking=False)

# `probabilities` are those of the choices, and add up to 1. `tokens` were read and written.
_REPLIES = pa.schema(
    {
        "id": pa.string(),
        "error": pa.string(),
        "probabilities": pa.list_(pa.float64()),
        "tokens": pa.int64(),
        "latency_s": pa.float64(),
    }
)


def ask(
    launcher: Launcher,
    model: Model,
    prompts: Mapping[str, str],
    *,
    cue: str,
    choices: Sequence[str],
    record: Callable[[Row], None],
    progress: Progress,
) -> None:
    """Give `record` a row of `_REPLIES` for each prompt. A thinking model answers without thinking."""
    chat_format = model.chat_format.framed(AT_ONCE)
    # No tokenizer gives more tokens than bytes.
    longest = max(len(prompt.encode()) for prompt in prompts.values()) + len(chat_format.prompt(cue)) + 64
    setup = _Setup(
        spec=model.spec.with_context(longest),
        profile=chat_format.family,
        identity=model.identity,
        cue=cue,
        choices=choices,
        timed=launcher.inputs.job.timing == "isolated",
    )
    note(f"{model.name}: {model.spec.describe()}, {counted(len(prompts), 'question')}")
    queue = WorkQueue((_Question(key, prompt) for key, prompt in prompts.items()), len(prompts))
    launcher.run([Assignment(model=model, setup=setup, queue=queue)], _Sink(record), progress)


class _Question(NamedTuple):
    id: str
    prompt: str
    retry: bool = False


@dataclass(frozen=True, kw_only=True)
class _Setup:
    spec: EngineSpec
    profile: Profile
    identity: str
    cue: str
    choices: Sequence[str]
    timed: bool
    methods: Sequence[str] = ()

    @property
    def schema(self) -> pa.Schema:
        return _REPLIES

    def load(self, activity: Activity) -> "_Worker":
        return _Worker(self, activity)

    def failed_rows(self, work: _Question, error: str) -> list[Row]:
        return [{"id": work.id, "error": error}]


class _Worker(TreeWorker[_Question]):
    def __init__(self, setup: _Setup, activity: Activity) -> None:
        super().__init__(setup.spec, setup.profile, activity, alone=setup.timed)
        self._setup = setup
        settings = {"cue": setup.cue, "choices": setup.choices}
        self._call = Call(method=_weigh, settings=settings, sampling=GREEDY, think=0, answer=1, returns=list, tag=IDLE)

    def prepare(self, ticket: int, work: _Question) -> TreeJob:
        key = digest(self._setup.identity, work.id, 0, 0)  # as a sample's, at the first ordering and seed
        job = TreeJob(key=key, prompt=self.prompt(AT_ONCE, work.prompt), framing=AT_ONCE, calls=[self._call])
        self.tickets[job] = ticket, work
        return job

    def finish(self, ended: Sequence[TreeRun], grader: GradingProcess) -> Output:
        output = Output()
        for tree_run in ended:
            ticket, question = self.tickets.pop(tree_run.job)
            output.finished.append(ticket)
            output.rows.append({"id": question.id} | self._reply(tree_run))
        return output

    def _reply(self, tree_run: TreeRun) -> dict[str, Any]:
        (run,) = tree_run.policies
        if run.error:
            return {"error": str(run.error)}
        return {
            "probabilities": run.outcome,
            "tokens": len(tree_run.job.prompt) + run.usage.probe_tokens,
            "latency_s": tree_run.seconds if self._setup.timed else None,
        }


async def _weigh(cursor: Cursor, *, cue: str, choices: Sequence[str]) -> list[float]:
    found = await cursor.probe(cue, choices)
    if not sum(found):
        raise ActsError("the model gives none of the choices any probability")
    return [probability / sum(found) for probability in found]


class _Sink:
    def __init__(self, record: Callable[[Row], None]) -> None:
        self._record = record

    def add(self, replies: pa.Table, traces: pa.Table) -> None:
        for reply in replies.to_pylist():
            self._record(reply)

    def commit_if_due(self) -> None:
        """`record` commits."""
