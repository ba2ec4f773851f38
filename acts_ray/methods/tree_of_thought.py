from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.paths import Path, among
from acts_ray.methods.method import Width, draws


@draws("beam", pick="logprob")
async def tree_of_thought(think: Cursor, *, steps: Width = 3, branching: Width = 4, beam: Width = 4) -> Outcome:
    """Search in steps, extending the paths with the best mean log-probability."""
    start = Path(think)
    growing, finished = [start], []
    for step in range(steps):
        tokens = think.budget * (step + 1) // steps - think.budget * step // steps
        if not tokens:
            continue
        children: list[Path] = []
        for parent in _best_first(growing):
            if room := min(branching, beam - len(children)):
                children += parent.split(room)
        await start.gather(child.advance(tokens) for child in children)
        finished += [child for child in children if child.stopping]
        growing = [child for child in children if not child.stopping]
    # Only a beam of them may answer, or a model that thinks would overspend.
    kept = _best_first(finished + growing)[:beam]
    return among(await start.gather(path.complete() for path in kept), "logprob")


def _best_first(paths: list[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: -path.logprob)
