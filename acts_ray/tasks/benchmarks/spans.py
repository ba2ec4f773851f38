"""HotpotQA and DROP: short answers about a passage."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from acts_ray.tasks.benchmarks.benchmark import Benchmark
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.instances import cluster_of, laid_out
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance

_JOINER = " and "


@dataclass(frozen=True)
class HotpotQuestion:
    """A HotpotQA row, before a choice of paragraphs makes it an instance."""

    id: str
    question: str
    answer: str
    paragraphs: dict[str, str]  # title -> "title: text"
    supporting: list[str]  # titles
    evidence: str
    strata: dict[str, object]

    def instance(self, paragraphs: Iterable[str], **strata: object) -> Instance:
        paragraphs = list(paragraphs)
        passage = "\n\n".join(paragraphs)
        meta = {**self.strata, "length": len(passage.split()), **strata}
        question, layout = _asked(passage, self.question), laid_out(self.question, passages=paragraphs)
        spans = ((self.answer,),)  # its own metric takes an answer for one text, even if it has an "and"
        return Instance(self.id, question, self.answer, solution=self.evidence, meta=meta, layout=layout, spans=spans)


def read_hotpot(row: Row) -> HotpotQuestion:
    context = {part.text("title"): part.texts("sentences") for part in _pairs(row, "context", "sentences")}
    facts = [(fact.text("title"), fact.integer("sent_id")) for fact in _pairs(row, "supporting_facts", "sent_id")]
    supporting = list(dict.fromkeys(title for title, _ in facts if title in context))
    # A few facts point past the end of their paragraph.
    evidence = [sentence for title, index in facts for sentence in context.get(title, [])[index : index + 1]]
    return HotpotQuestion(
        id=row.optional("_id", "id"),
        question=row.text("question"),
        answer=row.text("answer"),
        paragraphs={title: f"{title}: {' '.join(filter(None, sentences))}" for title, sentences in context.items()},
        supporting=supporting,
        evidence=" ".join(evidence),
        strata={"hops": len(supporting), **{key: row.optional(key) for key in ("type", "level") if row.optional(key)}},
    )


def _pairs(row: Row, name: str, second: str) -> list[Row]:
    """The original has lists of [title, value] where the Hub has parallel lists."""
    value = row.get(name)
    if isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        return [Row(zip(("title", second), pair, strict=True), row.place) for pair in value]
    return row.records(name)


def parse_hotpot(row: Row) -> Iterator[Instance]:
    question = read_hotpot(row)
    yield question.instance(question.paragraphs.values())


def parse_drop(row: Row) -> Iterator[Instance]:
    if row.has("ref_text"):  # the flat layout of simple-evals
        passage, mark, question = row.text("context").rpartition("\nQuestion:")
        if not mark:
            raise row.fault("'context' should hold the passage, then 'Question:' on a new line")
        texts = [row.optional("completion"), *row.text("ref_text").split("|")]
        answers = [text.strip().split(_JOINER) for text in texts]  # this layout has already joined the spans
        yield from _drop(passage.removeprefix("Passage:"), question.removesuffix("Answer:"), answers)
        return
    for pair in row.records("qa_pairs") if row.has("qa_pairs") else [row]:
        others = pair.records("validated_answers") if pair.has("validated_answers") else []
        answers = [_drop_answer(answer) for answer in (pair.inner(pair.get("answer")), *others)]
        yield from _drop(row.text("passage"), pair.text("question"), answers)


def _drop_answer(answer: Row) -> list[str]:
    """The spans of an answer. A number or a date is one span."""
    if number := answer.optional("number"):
        return [number]
    spans = answer.texts("spans") if answer.has("spans") else []
    date = answer.inner((answer.has("date") and answer.get("date")) or {})
    return list(filter(None, spans)) or [" ".join(filter(None, map(date.optional, ("day", "month", "year"))))]


def _drop(passage: str, question: str, answers: list[list[str]]) -> Iterator[Instance]:
    spans = tuple(dict.fromkeys(tuple(answer) for answer in answers if "".join(answer).strip()))
    if not spans:  # a few training questions have no answer
        return
    gold, *accepted = dict.fromkeys(_JOINER.join(answer).strip() for answer in spans)
    yield Instance(
        id="",
        question=_asked(passage, question),
        gold=gold,
        accepted=tuple(accepted),
        meta={"length": len(passage.split())},
        cluster=cluster_of(passage),
        layout=laid_out(question.strip(), passages=[passage.strip()]),
        spans=spans,
    )


def _asked(passage: str, question: str) -> str:
    return f"{passage.strip()}\n\n{question.strip()}"


HOTPOTQA = Benchmark(
    name="hotpotqa",
    description="Questions that span two of ten paragraphs (Yang et al.)",
    licence="CC BY-SA 4.0",
    grader="span",
    metric="f1",
    size=7405,
    test=Source(
        Hub("hotpotqa/hotpot_qa", "distractor", "validation"),
        "hotpotqa",
        ["hotpot_dev_distractor_v1.json", "dev_distractor*", "validation.*"],
    ),
    parse=parse_hotpot,
    demos=Source(
        Hub("hotpotqa/hotpot_qa", "distractor", "train"),
        "hotpotqa",
        ["hotpot_train_v1.1.json", "train.*", "train_sample*"],
    ),
)
DROP = Benchmark(
    name="drop",
    description="Counting, sorting and arithmetic over a paragraph (Dua et al.)",
    licence="CC BY-SA 4.0",
    grader="span",
    metric="f1",
    size=9536,
    test=Source(
        Hub("EleutherAI/drop", split="validation"),
        "drop",
        ["drop_dataset_dev.json", "dev.*", "dev_first*", "validation.*"],
    ),
    parse=parse_drop,
    demos=Source(Hub("EleutherAI/drop", split="train"), "drop", ["drop_dataset_train.json", "train.*", "dev_demos*"]),
)

BUILTINS = [HOTPOTQA.builtin(), DROP.builtin()]
