"""A model of the job as the judge: one step, read as the odds of A against B."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.engine import GREEDY
from acts_ray.decoding.outcome import Candidate, Outcome
from acts_ray.errors import ActsError
from acts_ray.job.models import Model
from acts_ray.job.plan import Plan
from acts_ray.job.work import Case, Cell, Config, Work
from acts_ray.progress import Progress

CUE = "The better reply is"

Record = Callable[[str, float | str], None]  # a judgment's id, and the probability of A or an error


async def prefer(cursor: Cursor, *, cue: str) -> Outcome:
    first, second = await cursor.probe(cue, (" A", " B"))
    if not first + second:
        raise ActsError("the judge gives neither letter any probability")
    return Outcome([Candidate(repr(first / (first + second)), 0.0, 0, False, "", 0)], "last", "policy")


class _Sink:
    def __init__(self, record: Record) -> None:
        self._record = record

    def add(self, samples: pa.Table, traces: pa.Table) -> None:
        for row in samples.select(["instance_id", "response", "error"]).to_pylist():
            self._record(row["instance_id"], row["error"] or float(row["response"]))

    def commit_if_due(self) -> None:
        """`record` commits."""


def ask(plan: Plan, model: Model, prompts: Mapping[str, str], record: Record, progress: Progress) -> None:
    from acts_ray.runtime.stage import run_stage

    method = f"{__name__}:{prefer.__name__}"
    cue = model.dialect.profile.close.removeprefix("\n") + CUE  # a thinking model judges without thinking
    config = Config("judge", method, {"cue": cue}, False, GREEDY, 0, 1, 1, "judge", "{}")
    cell = Cell(model.identity, 0, "", None, [config], {}, graded=False)
    work = (Work(cell, Case(key, key, prompt, "", "", ""), 0, (0,)) for key, prompt in prompts.items())
    # No tokenizer gives more tokens than bytes.
    longest = max(len(prompt.encode()) for prompt in prompts.values()) + len(model.dialect.prompt(cue)) + 64
    run_stage(plan, model, work, len(prompts), methods=[method], context=longest, sink=_Sink(record), progress=progress)
