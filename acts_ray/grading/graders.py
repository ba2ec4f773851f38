"""The built-in graders: a reader's kind of answer, through the five stages."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from string import ascii_uppercase

from acts_ray.grading.clean import clean
from acts_ray.grading.clean.latex import unmarked
from acts_ray.grading.clean.text import WINDOW
from acts_ray.grading.compare import overlap, pairs
from acts_ray.grading.guard import Guard, StepError
from acts_ray.grading.locate.answers import TOO_LONG, Answer, Rank, final_answer
from acts_ray.grading.parse.labels import FAMILIES, AnyLabel, Labels
from acts_ray.grading.parse.options import Options
from acts_ray.grading.parse.quantities import Formulas, Numbers
from acts_ray.grading.parse.spans import Literals, Spans
from acts_ray.grading.parse.values import Reader, Span, Value, either, readings_of
from acts_ray.grading.records import GRADERS, Mark, Rubric
from acts_ray.grading.reply import reply_of
from acts_ray.grading.votes import Ballot
from acts_ray.support.errors import ActsError, unknown

# Where the options are not given, a reply is read for each kind that they may be.
_ANY_KEY = [Options(dict.fromkeys(keys, "")) for keys in (ascii_uppercase, map(str, range(100)))]
_labels = lru_cache(256)(Labels)
_READERS: dict[str, Callable[[Mapping[str, str]], Sequence[Reader]]] = {
    "number": lambda options: [Numbers()],
    "math": lambda options: [Formulas()],
    "choice": lambda options: [Options(options)] if options else _ANY_KEY,
    "label": lambda options: [_labels(tuple(options))] if options else [*map(_labels, FAMILIES), AnyLabel()],
    "span": lambda options: [Spans()],
    "exact": lambda options: [Literals()],
}


class Grader:
    """Given a rubric with no gold answer, it reads and compares answers for a pick, and marks none."""

    def __init__(self, rubric: Rubric, guard: Guard) -> None:
        if rubric.grader not in _READERS:
            raise ActsError(unknown("grader", rubric.grader, GRADERS))
        self.rubric, self._readers = rubric, _READERS[rubric.grader](rubric.options)
        self.same, self._restates = partial(pairs.same, guard=guard), partial(pairs.restates, guard=guard)
        self._golds = [gold for text in rubric.accepted if (gold := self._gold(text))]
        if rubric.accepted and not self._golds:
            problem = TOO_LONG if len(rubric.accepted[0]) > WINDOW else f"is not {self._readers[-1].expects}"
            raise ActsError(f"the gold answer {rubric.accepted[0]!r:.80} {problem}")

    def read(self, text: str, cut_off: bool = False) -> Answer:
        """The final answer of a model's text. The gold answer has no part in this."""
        if not (reply := reply_of(text, cut_off)):
            return Answer(None)
        found: list[Value] = []
        for reader in self._readers:
            answer = final_answer(reply, reader, self._restates)
            if answer.value and answer.rank == Rank.STATED:
                return answer
            if answer.value and not (found and isinstance(reader, AnyLabel)):
                found.append(answer.value)
        return Answer(either(*found) if found else None)

    def ballot(self, text: str, cut_off: bool) -> Ballot:
        try:
            answer = self.read(text, cut_off)
        except StepError as error:
            return Ballot(None, fault=error.fault)
        return Ballot(answer.value, formatted=self._is_formatted(answer))

    def mark(self, text: str, cut_off: bool) -> Mark:
        shown = None
        try:
            answer = self.read(text, cut_off)
            if answer.value is None:
                return Mark()
            shown = answer.value.text
            correct, score = self._score(answer.value)
        except StepError as error:
            return Mark.failed(error.fault, answer=shown)
        return Mark(answer=shown, answered=True, correct=correct, formatted=self._is_formatted(answer), score=score)

    def _is_formatted(self, answer: Answer) -> bool:
        return answer.value is not None and self.rubric.format in ("any", *answer.formats)

    def _gold(self, text: str) -> Value | None:
        golds = (reader.gold(reader.clean(text).strip()) for reader in self._readers)
        return next(filter(None, golds), None) if len(text) <= WINDOW else None

    def _score(self, value: Value) -> tuple[bool, float]:
        """Whether the value is correct, and its score."""
        if any(self.same(gold, value) for gold in self._golds):
            return True, 1.0
        answer = readings_of(value)[0]
        if self.rubric.metric != "f1" or not isinstance(answer, Span):
            return False, 0.0
        spans = [[unmarked(clean(span)) for span in spans] for spans in self.rubric.spans]
        return overlap.scored(
            [gold for gold in self._golds if isinstance(gold, Span)], spans, answer, self.rubric.pass_at
        )
