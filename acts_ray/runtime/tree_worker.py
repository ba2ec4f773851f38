"""What the workers that decode trace trees have in common."""

from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from acts_ray.decoding.decoder import Activity
from acts_ray.decoding.runner import Occupancy, Runner
from acts_ray.decoding.tree_job import TreeJob, TreeRun
from acts_ray.engines.base import Engine
from acts_ray.engines.registry import load_engine, load_tokenizer
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing, History
from acts_ray.formats.profiles import Profile
from acts_ray.runtime.worker import Output
from acts_ray.support.errors import ActsError

W = TypeVar("W")


class TreeWorker(Generic[W]):
    """Drives a runner. A subclass turns its work, of the type `W`, into jobs, and finished trees into rows."""

    def __init__(
        self,
        spec: EngineSpec,
        profile: Profile,
        activity: Activity,
        *,
        alone: bool,
        load: Callable[[EngineSpec, ChatFormat], Engine] = load_engine,
    ) -> None:
        # A tokenizer for each thread: they are not safe to share.
        self.prompt_format, chat_format = (ChatFormat(profile, load_tokenizer(spec)) for _ in range(2))
        self._tokens = lru_cache(16)(self._encode)
        self._runner = Runner(load(spec, chat_format), chat_format, spec.context, alone=alone, activity=activity)
        self.max_batch = self._runner.engine.max_batch
        self.tickets: dict[TreeJob, tuple[int, W]] = {}  # from `prepare` until `finish`

    @property
    def decoded(self) -> int:
        return self._runner.decoded

    @property
    def busy(self) -> bool:
        return self._runner.busy

    def occupancy(self) -> Occupancy:
        return self._runner.occupancy()

    def prompt(self, framing: Framing, text: str, history: History = ()) -> Sequence[int]:
        tokens, context = array("i", self._tokens(framing, text, history)), self._runner.context
        if len(tokens) >= context:
            raise ActsError(f"a prompt of {len(tokens):,} tokens does not fit a context of {context:,}")
        return tokens

    def step(self, units: Sequence[TreeJob]) -> list[TreeRun]:
        for job in units:
            self._runner.submit(job)
        return self._runner.step()

    def save(self, older_than: float) -> Output:
        return Output()

    def give_back(self, count: int) -> Output:
        return Output(returned=[self.tickets.pop(job)[0] for job in self._runner.give_back(count)])

    def clear(self) -> None:
        """Give up all units, and empty the prefix cache."""
        self._runner.cancel(self.tickets)
        self._runner.forget()
        self.tickets.clear()

    def close(self) -> None:
        self._runner.close()

    def _encode(self, framing: Framing, text: str, history: History) -> list[int]:
        return self.prompt_format.framed(framing).prompt(text, history)
