from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.method import Positive, Probability, Question, needs_thinking


@needs_thinking
async def n_critique(
    think: Cursor, *, threshold: Probability = 0.25, n: Positive = 1, question: Question = None
) -> Outcome:
    """Stop at the n-th spike that the model rates 5; every earlier spike becomes Wait."""
    approvals = 0
    while await think.until(spike=threshold):
        approvals += await think.critique(question) == 5
        if approvals == n:
            break
        think.inject()
    return await think.answer()


@needs_thinking
async def self_critique(think: Cursor, *, threshold: Probability = 0.25, question: Question = None) -> Outcome:
    """Stop at the first spike that the model rates 5; every other spike becomes Wait."""
    return await n_critique(think, threshold=threshold, n=1, question=question)
