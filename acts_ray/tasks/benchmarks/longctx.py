"""A long-context task: HotpotQA questions among other questions' paragraphs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import log

from pydantic import Field

from acts_ray.support.errors import InputError, at
from acts_ray.support.hashing import digest, shuffled
from acts_ray.tasks.benchmarks.benchmark import BenchmarkEntry
from acts_ray.tasks.benchmarks.spans import HOTPOTQA, HotpotQuestion, read_hotpot
from acts_ray.tasks.entry import Places, task_name
from acts_ray.tasks.generated.generator import Draws
from acts_ray.tasks.instances import fingerprint
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task

SIZE = 800
_COMMON = 1000  # a word in more paragraphs than this says nothing of the topic, and is slow to score


class LongContextEntry(BenchmarkEntry):
    length: int = Field(2000, ge=100, le=200_000)  # words of context
    density: float = Field(0.5, ge=0, le=1)  # the share of the padding that is on the question's topic


class Library:
    """The paragraphs of all questions, searchable by word."""

    def __init__(self, questions: Sequence[HotpotQuestion]) -> None:
        self.paragraphs = dict(sorted(pair for question in questions for pair in question.paragraphs.items()))
        self.titles = list(self.paragraphs)
        self.with_word: dict[str, list[str]] = defaultdict(list)
        for title, paragraph in self.paragraphs.items():
            for word in _words(paragraph):
                self.with_word[word].append(title)

    def related(self, question: HotpotQuestion) -> list[str]:
        """HotpotQA's own distractors, then paragraphs by the rare words that they share with the question."""
        scores: dict[str, float] = defaultdict(float)
        for word in sorted(_words(question.question)):
            if len(titles := self.with_word.get(word, [])) <= _COMMON:
                for title in titles:
                    scores[title] += log(len(self.titles) / len(titles))
        return [*question.paragraphs, *sorted(scores, key=lambda title: (-round(scores[title], 6), title))]

    def at_random(self, draws: Draws) -> Iterator[str]:
        left = list(self.titles)
        while left:
            index = draws.choice(range(len(left)))
            left[index], left[-1] = left[-1], left[index]
            yield left.pop()


def pad(question: HotpotQuestion, library: Library, entry: LongContextEntry) -> Instance:
    context = {title: question.paragraphs[title] for title in question.supporting}

    def add(titles: Iterable[str], words: int) -> int:
        """Add up to this many words of new paragraphs, cutting the last one short. Returns how many there were."""
        left = words
        for title in titles:
            if left and title not in context:
                kept = library.paragraphs[title].split()[:left]
                context[title], left = " ".join(kept), left - len(kept)
            if not left:
                break
        return words - left

    padding = max(0, entry.length - sum(len(paragraph.split()) for paragraph in context.values()))
    related = add(library.related(question), round(padding * entry.density))
    others = (title for title in library.at_random(Draws("longctx", question.id)) if title not in question.paragraphs)
    if add(others, padding - related) < padding - related:
        raise InputError(f"the HotpotQA data has too few paragraphs for {entry.length:,} words of context", "length")
    density = round(related / padding, 2) if padding else 0.0
    return question.instance((context[title] for title in shuffled(context, question.id)), density=density)


def parse_unpadded(row: Row) -> Iterator[Instance]:
    """Demonstrations stay short, so that `length` alone sets the prompt's size."""
    yield _unpadded(read_hotpot(row))


def load_longctx(entry: LongContextEntry, places: Places) -> list[Task]:
    with at("path" if entry.path else "name"):
        rows = LONGCTX.rows(entry, places)
        read = (replace(one, id=one.id or fingerprint(_unpadded(one))) for one in map(read_hotpot, rows))
        questions = {question.id: question for question in read}
    capped = entry.model_copy(update={"limit": min(entry.limit or SIZE, SIZE)})
    task = LONGCTX.task(capped, places, [_unpadded(question) for question in questions.values()])
    library = Library(list(questions.values()))
    instances = [pad(questions[instance.id], library, entry) for instance in task.instances]
    notes = list(task.notes)
    if long := sum(instance.meta["length"] > entry.length for instance in instances):
        notes.append(f"questions whose evidence alone is longer than `length`, and is kept whole: {long}")
    if thin := sum(instance.meta["density"] < entry.density - 0.05 for instance in instances):
        notes.append(f"questions that fall short of `density` (`meta` has the value reached): {thin}")
    name = task_name("longctx", {"length": entry.length, "density": float(entry.density)})
    revision = digest(task.revision, library.paragraphs)
    return [replace(task, name=name, instances=instances, revision=revision, notes=tuple(notes))]


def _unpadded(question: HotpotQuestion) -> Instance:
    return question.instance(question.paragraphs[title] for title in question.supporting)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


LONGCTX = replace(
    HOTPOTQA,
    name="longctx",
    description="HotpotQA padded to a set length: a stand-in for LongCtx-DQA, which is not public",
    parse=parse_unpadded,
    pass_at=0.5,
    notes=("this is a stand-in for LongCtx-DQA, built from HotpotQA; its scores do not compare with that set's",),
)

BUILTINS = [LONGCTX.builtin(LongContextEntry, load_longctx)]
