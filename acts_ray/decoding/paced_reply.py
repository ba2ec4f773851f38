"""One reply that a stopping policy steers, and that a voting method lets move a stretch at a time."""

from collections.abc import Coroutine, Generator
from typing import Any

from acts_ray.decoding.branch import Read
from acts_ray.decoding.call import Stopping
from acts_ray.decoding.cursor import Cursor
from acts_ray.decoding.outcome import Outcome
from acts_ray.decoding.pace import Pace
from acts_ray.decoding.reader import Bookmarks, Pause, Reader
from acts_ray.decoding.steering import steer
from acts_ray.support.errors import ActsError


async def _to_its_end(think: Cursor) -> Outcome:
    await think.until()
    return await think.answer()


UNSTEERED = Stopping(_to_its_end, {})


class PacedReply:
    """To await it is to let it run until its pace holds it, or it has an outcome.

    Its policy is no routine of the decoder's, so one that is left waiting keeps nothing from ending.
    """

    def __init__(self, reader: Reader, each: Stopping | None) -> None:
        self.reader, self.pace, self._each = reader, Pace(), each or UNSTEERED  # the reader that last waited
        reader.pace, reader.bookmarks, reader.steered = self.pace, Bookmarks(), False
        self.outcome: Outcome | None = None
        self.read: Read | None = None  # for which it waits on the engine
        self._policy: Coroutine[Any, Any, Outcome] | None = None

    @property
    def has_begun(self) -> bool:
        return self._policy is not None

    @property
    def has_ended(self) -> bool:
        """Whether the model or its policy has ended the thinking, and no budget."""
        return self.pace.has_thought and not self.pace.was_cut

    @property
    def is_thinking(self) -> bool:
        return not self.pace.has_thought and not self.outcome

    def __await__(self) -> Generator[Any, None, None]:
        self._policy = self._policy or steer(self.reader, self._each.method, self._each.settings, Outcome)
        try:
            while not isinstance(awaited := self._policy.send(None), Pause):
                self.read = awaited
                yield awaited
            self.reader = awaited.reader
        except StopIteration as end:
            self.outcome = end.value
            if len(end.value.candidates) > 1:
                raise ActsError("`each` must give one answer for each trace") from None
        finally:
            self.read = None
