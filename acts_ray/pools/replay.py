"""Runs methods of either kind on the recorded traces of one instance."""

from collections.abc import Callable, Coroutine, Sequence
from functools import cached_property
from typing import Any

from acts_ray.decoding.call import Call, Stopping
from acts_ray.decoding.outcome import Outcome, Usage
from acts_ray.decoding.paced_reply import UNSTEERED
from acts_ray.decoding.steering import checked
from acts_ray.grading.sorting import Groups, Text
from acts_ray.pools.recorded_cursor import Course, RecordedCursor
from acts_ray.pools.recorded_traces import Answered, Ending, RecordedTraces
from acts_ray.pools.trace_pool import Recording
from acts_ray.support.errors import ActsError


class Replay:
    """It keeps what the shuffles have in common. `sort` tells which replies have the same answer."""

    def __init__(
        self, recordings: Sequence[Recording], probe_every: int | None, sort: Callable[[Sequence[Text]], Groups]
    ) -> None:
        self._courses = [Course(number, each, probe_every) for number, each in enumerate(recordings)]
        self._sort = sort
        self._endings: dict[tuple[object, ...], list[Ending]] = {}

    def run(self, call: Call, order: Sequence[int], *, probes: bool) -> tuple[Outcome, Usage]:
        """`order` is that of the draws. Without `probes`, the method must make no trial."""
        if not call.voting:
            outcome, tokens, _ = _stopped(self._courses[order[0]], Stopping(call.method, call.settings), call.think)
            return outcome, Usage(think_tokens=tokens, sampled_tokens=tokens, calls=1, steps=tokens)
        each, pick = call.voting.each or UNSTEERED, call.voting.pick
        if (key := (each.method, repr(each.settings), call.think, not pick, probes)) not in self._endings:
            self._endings[key] = self._end_all(each, call.think, compares=not pick, probes=probes)
        traces = RecordedTraces(list(map(self._endings[key].__getitem__, order)), pick=pick, most=call.traces)
        return checked(_result(call.method(traces, **call.settings)), Outcome, "return traces.vote(…)"), traces.usage()

    def _end_all(self, each: Stopping, budget: int, *, compares: bool, probes: bool) -> list[Ending]:
        stopped = [_stopped(course, each, budget) for course in self._courses]
        # Comparing formulas is slow, so the probes' answers are sorted only for a method that may meet them.
        is_early = probes or any(outcome.stop_reason != "model" for outcome, _, _ in stopped)
        groups = {} if not compares else self._of_all if is_early else self._of_finals
        probed = self._probes if probes else [{}] * len(stopped)
        return [
            Ending(
                course=course,
                thinking=read,
                tokens=tokens,
                reason=outcome.stop_reason,
                was_cut=budget <= read < course.thinking,
                final=(outcome.candidates[0], groups.get(outcome.candidates[0].text)),
                probes=at,
            )
            for course, (outcome, tokens, read), at in zip(self._courses, stopped, probed, strict=True)
        ]

    @cached_property
    def _probes(self) -> list[dict[int, Answered]]:
        """For each trace, its answer at each position where it was probed."""

        def answered(course: Course, position: int) -> Answered:
            text = course.probe(position)
            return course.candidate(text, position) if text else None, self._of_all[text]

        return [
            {at: answered(course, at) for at in range(every, course.thinking, every)}
            if (every := course.probe_every)
            else {}
            for course in self._courses
        ]

    @cached_property
    def _of_finals(self) -> dict[str, int | None]:
        return self._groups([course.recording.reply for course in self._courses])

    @cached_property
    def _of_all(self) -> dict[str, int | None]:
        recordings = [course.recording for course in self._courses]
        return self._groups([text for each in recordings for text in (each.reply, *each.probes)])

    def _groups(self, texts: Sequence[str]) -> dict[str, int | None]:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self._sort(list(map(Text, distinct))), strict=True))


def _stopped(course: Course, policy: Stopping, budget: int) -> tuple[Outcome, int, int]:
    """Give a stopping policy's outcome, the tokens that it cost, and how far it read the thinking."""
    cursor = RecordedCursor(course, budget)
    outcome = checked(_result(policy.method(cursor, **policy.settings)), Outcome, "return await think.answer()")
    reached = max(cursor.read)
    return outcome, course.recording.tokens if reached >= course.thinking else reached, reached


def _result(method: Coroutine[Any, Any, Any]) -> Any:
    """Nothing on a pool ever waits."""
    try:
        method.send(None)
    except StopIteration as end:
        return end.value
    method.close()
    raise ActsError("a method can await only its cursor, or its traces")
