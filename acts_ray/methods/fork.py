from typing import Annotated

from pydantic import Field

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.method import Count, Probability, Question, Width, needs_thinking


@needs_thinking
async def fork(
    think: Cursor,
    *,
    threshold: Probability = 0.25,
    min_score: Annotated[int, Field(ge=1, le=5)] | None = None,
    max_forks: Count = 16,
    waits: Count = 0,
    answers: Width = 1,
    question: Question = None,
) -> Outcome:
    """Fork answers at each spike, or only at well-rated ones, while thinking goes on; then vote."""
    forks = attempts = 0
    while attempts <= waits and await think.until(spike=threshold):
        if forks < max_forks and (min_score is None or await think.critique(question) >= min_score):
            think.fork(answers)
            forks += 1
        attempts += think.stopping
    return await think.answer()
