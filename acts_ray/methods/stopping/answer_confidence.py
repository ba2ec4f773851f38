from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.formats.landmarks import Landmark
from acts_ray.methods.settings import Positive, Probability
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(trials=min(think, settings["max_trials"] or think))


@method(needs={"thinking", "logprobs"}, trigger=lambda settings: settings["every"], bound=_bound)
async def answer_confidence(
    think: Cursor,
    *,
    min_confidence: Probability = 0.95,
    every: Landmark = "reflection",
    max_trials: Positive | None = None,
) -> Outcome:
    """Try an answer at each reflection word or paragraph, and stop at a confident one (after DEER)."""
    trials = 0
    while await think.until(every=None if trials == max_trials else every) and not think.stopping:
        trials += 1
        trial = await think.trial()
        if trial.answer is not None and trial.confidence >= min_confidence:
            break
    return await think.answer()
