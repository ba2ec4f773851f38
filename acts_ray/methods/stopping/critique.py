from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import (
    Confidence,
    Every,
    Positive,
    Question,
    Signal,
    Threshold,
    next_trigger,
    signal_or_landmark,
    threshold_of,
)
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(critiques=think, question=settings["question"])


@method(needs={"thinking"}, trigger=signal_or_landmark, least_signal=threshold_of, bound=_bound)
async def n_critique(
    think: Cursor,
    *,
    threshold: Threshold = 0.25,
    n: Positive = 1,
    question: Question = None,
    min_confidence: Confidence = None,
    signal: Signal = "control",
    every: Every = "spike",
) -> Outcome:
    """Stop at the n-th spike that the model rates 5; every earlier spike becomes Wait."""
    approvals = 0
    while await next_trigger(think, threshold, signal, every):
        rating = await think.critique(question)
        approved = rating == 5 if min_confidence is None else rating.probabilities[-1] >= min_confidence
        if approved:
            approvals += 1
        if approvals == n:
            break
        if every == "spike":  # at a landmark the model was going on anyway
            think.inject()
    return await think.answer()


@method(needs={"thinking"}, trigger=signal_or_landmark, least_signal=threshold_of, bound=_bound)
async def self_critique(
    think: Cursor,
    *,
    threshold: Threshold = 0.25,
    question: Question = None,
    min_confidence: Confidence = None,
    signal: Signal = "control",
    every: Every = "spike",
) -> Outcome:
    """Stop at the first spike that the model rates 5; every other spike becomes Wait."""
    return await n_critique(
        think, threshold=threshold, n=1, question=question, min_confidence=min_confidence, signal=signal, every=every
    )
