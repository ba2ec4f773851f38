from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Positive
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(trials=think // settings["every"])


def _check(settings: Settings, think: int) -> str | None:
    every, n = settings["every"], settings["n"]
    if every * n >= think:
        return f"answer_agreement(every={every}, n={n}) cannot stop within a thinking budget of {think:,}"
    return None


@method(needs={"thinking"}, trigger="position", bound=_bound, check=_check)
async def answer_agreement(think: Cursor, *, every: Positive = 64, n: Positive = 3) -> Outcome:
    """Try an answer every so many tokens, and stop when n in a row agree (after Dynasor)."""
    previous, streak = "", 0
    while streak < n and await think.until(position=think.position + every) and not think.stopping:
        answer = "".join(((await think.trial()).answer or "").split())
        if answer != previous:
            streak = 0
        if answer:
            streak += 1
        previous = answer
    return await think.answer()
