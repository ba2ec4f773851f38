"""ARC-Challenge, LogiQA 2.0 and GPQA."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from acts_ray.support.hashing import shuffled
from acts_ray.tasks.benchmarks.benchmark import Benchmark, BenchmarkEntry
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.entry import Places, task_name
from acts_ray.tasks.instances import MAX_CHOICES, cluster_of, fold, laid_out, lettered, with_options
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task


def choice_instance(
    row: Row, stem: str, texts: Sequence[str], right: int, meta: Mapping[str, object], passage: str = ""
) -> Instance:
    if not 0 <= right < len(texts) <= MAX_CHOICES:
        raise row.fault(f"the answer is not one of the {len(texts)} choices")
    options = lettered(texts)
    question = with_options(f"{passage}\n\n{stem}" if passage else stem, options)
    layout = laid_out(stem, passages=[passage] if passage else [], options=options)
    gold = list(options)[right]
    return Instance("", question, gold, options=options, meta=meta, cluster=cluster_of(passage), layout=layout)


def parse_arc(row: Row) -> Iterator[Instance]:
    body = row.inner(row.get("question")) if isinstance(row.get("question"), Mapping) else row
    choices = body.records("choices")
    # Some questions number their choices; all are lettered here, as the prompt asks for a letter.
    labels, key = [choice.text("label") for choice in choices], row.text("answerKey")
    texts = [choice.text("text") for choice in choices]
    instance = choice_instance(
        row, body.text("question", "stem"), texts, labels.index(key) if key in labels else -1, {}
    )
    yield replace(instance, id=row.optional("id"))


def parse_logiqa(row: Row) -> Iterator[Instance]:
    # The published ids repeat, and the Hub's copy has none.
    passage, stem = row.text("text"), row.optional("question")
    kinds = row.get("type") if row.has("type") else None
    types = sorted(kind for kind, applies in kinds.items() if applies) if isinstance(kinds, Mapping) else []
    meta = {"type": ", ".join(types)} if types else {}
    yield choice_instance(
        row, stem or passage, row.texts("options"), row.integer("answer"), meta, passage if stem else ""
    )


def parse_gpqa(row: Row, seed: int = 0) -> Iterator[Instance]:
    stem = row.text("Question")
    texts = [row.text("Correct Answer"), *(row.text(f"Incorrect Answer {number}") for number in (1, 2, 3))]
    order = shuffled(range(len(texts)), "gpqa", seed, fold(stem))
    strata = {"subject": row.optional("High-level domain"), "subdomain": row.optional("Subdomain")}
    meta = {key: value for key, value in strata.items() if value}
    instance = choice_instance(row, stem, [texts[index] for index in order], order.index(0), meta)
    # The other GPQA files contain Diamond's questions; the id keeps them out of a pool even if they were reworded.
    yield replace(instance, id=row.optional("Record ID"), solution=row.optional("Explanation"))


class GpqaEntry(BenchmarkEntry):
    seed: int = 0


def load_gpqa(entry: GpqaEntry, places: Places) -> list[Task]:
    name = task_name("gpqa", entry.changed(["seed"]))
    return replace(GPQA, name=name, parse=partial(parse_gpqa, seed=entry.seed)).load(entry, places)


GPQA = Benchmark(
    name="gpqa",
    description="GPQA Diamond: graduate science questions (Rein et al.); gated, and has no demonstrations",
    licence="CC BY 4.0; its authors ask that it not be republished",
    grader="choice",
    size=198,
    test=Source(Hub("Idavidrein/gpqa", "gpqa_diamond", "train"), "gpqa", ["gpqa_diamond.*", "test.*"]),
    parse=parse_gpqa,
)
ARC = Benchmark(
    name="arc-challenge",
    description="School science questions (Clark et al.)",
    licence="CC BY-SA 4.0",
    grader="choice",
    size=1172,
    test=Source(Hub("allenai/ai2_arc", "ARC-Challenge"), "arc-challenge", ["ARC-Challenge-Test.jsonl", "test.*"]),
    parse=parse_arc,
    demos=Source(
        Hub("allenai/ai2_arc", "ARC-Challenge", "validation"),
        "arc-challenge",
        ["ARC-Challenge-Dev.jsonl", "validation*"],
    ),
)
_LOGIQA_ID = "jeggers/logiqa2_formatted"  # a Parquet copy; the one that lm-eval names needs a loading script
LOGIQA = Benchmark(
    name="logiqa2",
    description="LogiQA 2.0: logical reading comprehension (Liu et al.)",
    licence="CC BY-NC-SA 4.0",
    grader="choice",
    size=1572,
    test=Source(Hub(_LOGIQA_ID), "logiqa2", ["test.*"]),
    parse=parse_logiqa,
    demos=Source(Hub(_LOGIQA_ID, split="validation"), "logiqa2", ["dev.*", "dev_first*", "validation.*"]),
)

BUILTINS = [GPQA.builtin(GpqaEntry, load_gpqa), ARC.builtin(), LOGIQA.builtin()]
