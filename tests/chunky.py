"""An engine with the manners of a server, and the tokens of the simulator."""

import random

from acts_ray.engines.base import Capabilities, Chunk
from acts_ray.engines.sim import SimEngine


class ChunkyEngine:
    """It gives 0 to 64 tokens a step, one step late, even after an abort. It ends some requests early by itself.

    A request for which `fails` is true ends with an error, perhaps after some tokens.
    """

    capabilities = Capabilities()

    def __init__(self, chat_format, options, max_batch=8, *, seed=0, fails=lambda request: False):
        self.max_batch, self.open, self.most_open = max_batch, {}, 0
        self._new_sim = lambda: SimEngine(chat_format, options)
        self._random, self._fails, self._on_their_way = random.Random(seed), fails, []

    def add(self, request):
        self.open[request.id] = sim, _ = self._new_sim(), self._fails(request)
        sim.add(request)
        self.most_open = max(self.most_open, len(self.open))

    def abort(self, request):
        self.open.pop(request, None)

    def forget(self):
        pass

    def close(self):
        pass

    def step(self, timeout):
        arrived, self._on_their_way = self._on_their_way, list(map(self._advance, list(self.open)[: self.max_batch]))
        return arrived

    def _advance(self, request):
        (sim, fails), draw = self.open[request], self._random
        singles = [chunk for _ in range(draw.choice([0, 1, draw.randint(0, 64)])) for chunk in sim.step(0)]
        finish, error = singles[-1].finish if singles else None, None
        if fails:
            singles, finish, error = singles[: min(2, len(singles) - 1)], "error", "HTTP 400"
        elif singles and not finish and draw.random() < 0.2:
            finish = draw.choice(["stop", "length"])
        if finish:
            del self.open[request]
        return Chunk(
            request=request,
            tokens=[single.tokens[0] for single in singles],
            logprobs=[single.logprobs[0] for single in singles],
            watched=[single.watched[0] for single in singles],
            finish=finish,
            error=error,
        )
