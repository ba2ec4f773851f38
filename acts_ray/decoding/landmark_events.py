"""Reads the thinking from one landmark to the next, and takes the boundary signal at the ends of paragraphs."""

from math import inf

from acts_ray.decoding.reader import Reader
from acts_ray.decoding.side_branch import SideBranch
from acts_ray.formats.landmarks import Landmark


async def until_landmark(
    reader: Reader, *, spike: float, total: float, position: int | None, boundary: bool, every: Landmark | None
) -> bool:
    """Do as `Reader.until`, and also pause at `every` landmark. With `boundary`, the bars are for that signal."""
    landmarks, paragraphs = reader.chat_format.landmarks, boundary or every == "paragraph"
    marks = landmarks.stops(paragraphs, every == "reflection")
    control_spike, control_total = (inf, inf) if boundary else (spike, total)
    while True:
        # The pending token may be one that an earlier call paused at, for another reason.
        if paragraphs and _accepts_paragraph_end(reader):
            if boundary:
                reader.signal = await _boundary_signal(reader)
                reader.total += reader.signal
                if reader.signal > spike:
                    reader.note("spike", reader.signal)
            if every == "paragraph" or reader.has_passed(spike, total, position):
                return True
        before = reader.total
        going = await reader.until(control_spike, control_total, position, marks)
        if boundary:
            if not reader.stopping:  # it is 0 within a paragraph, and a stop attempt keeps the control token's
                reader.signal = 0.0
            reader.total = before + reader.signal
        if not going or reader.stopping or reader.has_passed(control_spike, control_total, position):
            return going
        if every == "reflection" and landmarks.reflects[reader.place.next_token]:
            return True


def _accepts_paragraph_end(reader: Reader) -> bool:
    """Accept the pending token, and say whether it ended a paragraph."""
    if reader.stopping or not reader.pending or reader.position >= reader.budget:
        return False
    reader.accept(1)
    tail = reader.place.last(min(3, reader.position))
    return reader.position < reader.budget and reader.chat_format.landmarks.ends_paragraph(tail)


async def _boundary_signal(reader: Reader) -> float:
    """How likely the last token's twin was. It takes a step of its own: vLLM cannot watch hundreds of twins."""
    place = reader.place
    if (twin := reader.chat_format.landmarks.twin(place.branch.tokens[place.offset - 1])) is None:
        return 0.0
    (probability,) = await SideBranch(reader, back=1).probabilities((), (twin,), "boundary")
    return probability
