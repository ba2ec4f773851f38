from functools import partial

from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.lanes import Lane, among
from acts_ray.decoding.outcome import Outcome
from acts_ray.methods.settings import Width
from acts_ray.methods.spec import Bound, Settings, method


def _bound(settings: Settings, think: int) -> Bound:
    return Bound(traces=settings["beam"], answers=settings["beam"])


@method(needs={"logprobs"}, bound=_bound, pick="logprob")
async def tree_of_thought(think: Cursor, *, steps: Width = 3, branching: Width = 4, beam: Width = 4) -> Outcome:
    """Search in steps, extending the paths with the best mean log-probability."""
    start = Lane.at(think)
    budget, growing, finished = think.budget, [start], []
    for step in range(steps):
        tokens = budget * (step + 1) // steps - budget * step // steps
        if not tokens:
            continue
        children: list[Lane] = []
        for parent in _best_first(growing):
            if room := min(branching, beam - len(children)):
                children += parent.split(room)
        children = await start.gather(children, partial(Lane.advance, tokens=tokens))
        finished += [child for child in children if child.stopping]
        growing = [child for child in children if not child.stopping]
    # Only a beam of them may answer, or a model that thinks would overspend.
    kept = _best_first(finished + growing)[:beam]
    return among(await start.gather(kept, Lane.complete), "logprob", wanted=len(kept))


def _best_first(lanes: list[Lane]) -> list[Lane]:
    return sorted(lanes, key=lambda lane: -lane.logprob)
