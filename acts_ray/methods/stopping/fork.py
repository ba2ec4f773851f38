from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import (
    Confidence,
    Count,
    Every,
    Question,
    Signal,
    Threshold,
    Width,
    next_trigger,
    signal_or_landmark,
    threshold_of,
)
from acts_ray.methods.spec import Bound, Settings, method
from acts_ray.support.errors import InputError

MAX_FORKED = 16_384  # answers along one trace


def _bound(settings: Settings, think: int) -> Bound:
    is_gated = settings["min_score"] is not None or settings["min_confidence"] is not None
    forked = settings["max_forks"] * settings["answers"]
    return Bound(answers=forked + 1, critiques=think if is_gated else 0, question=settings["question"])


def _check(settings: Settings, think: int) -> None:
    if settings["min_score"] is not None and settings["min_confidence"] is not None:
        raise InputError("`min_score` and `min_confidence` are two gates for one critique; give one", "min_confidence")
    if (forked := min(settings["max_forks"], think) * settings["answers"]) > MAX_FORKED:
        raise InputError(
            f"one sample may fork {forked:,} answers; the limit is {MAX_FORKED:,}, so lower `max_forks` or `answers`",
            "max_forks",
        )


@method(
    needs={"thinking", "answers"}, trigger=signal_or_landmark, least_signal=threshold_of, bound=_bound, check=_check
)
async def fork(
    think: Cursor,
    *,
    threshold: Threshold = 0.25,
    min_score: Annotated[int, Field(ge=1, le=5)] | None = None,
    max_forks: Count = 16,
    waits: Count = 0,
    answers: Width = 1,
    question: Question = None,
    min_confidence: Confidence = None,
    signal: Signal = "control",
    every: Every = "spike",
) -> Outcome:
    """Fork answers at each spike, or only at well-rated ones, while thinking goes on; then vote."""

    async def passes_gate() -> bool:
        if min_confidence is not None:
            return (await think.critique(question)).probabilities[-1] >= min_confidence
        return min_score is None or await think.critique(question) >= min_score

    forks = attempts = 0
    while attempts <= waits and await next_trigger(think, threshold, signal, every):
        if forks < max_forks and await passes_gate():
            think.fork(answers)
            forks += 1
        if think.stopping:
            attempts += 1
    return await think.answer()
