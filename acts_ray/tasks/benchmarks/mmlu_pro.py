"""MMLU-Pro: questions of up to ten options, in fourteen categories."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from string import ascii_uppercase

from acts_ray.support.errors import InputError, unknown
from acts_ray.tasks.benchmarks.benchmark import Benchmark, BenchmarkEntry
from acts_ray.tasks.benchmarks.choices import choice_instance
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.entry import Places, Text
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task

CATEGORIES = (
    *("biology", "business", "chemistry", "computer science", "economics", "engineering", "health", "history"),
    *("law", "math", "other", "philosophy", "physics", "psychology"),
)
_ID = "TIGER-Lab/MMLU-Pro"
_AROUND_WORKING = re.compile(r"\A(?:A: )?Let's think step by step\.\s*|\s*The answer is \(?[A-J]\)?\.?\Z")


class MmluProEntry(BenchmarkEntry):
    category: Text | None = None


def parse_mmlu_pro(row: Row, category: str | None = None) -> Iterator[Instance]:
    meta = {"category": _spelled(row.text("category"))}
    if category and meta["category"] != category:
        return
    texts = row.texts("options")
    while texts and texts[-1] == "N/A":  # some copies fill every question up to ten options
        texts.pop()
    letter = row.optional("answer")
    right = ascii_uppercase.find(letter) if len(letter) == 1 else row.integer("answer_index")
    instance = choice_instance(row, row.text("question"), texts, right, meta)
    if working := row.optional("cot_content"):  # the demonstrations are numbered apart from the test questions
        yield replace(instance, solution=_AROUND_WORKING.sub("", working))
    else:
        yield replace(instance, id=row.optional("question_id"))


def load_mmlu_pro(entry: MmluProEntry, places: Places) -> list[Task]:
    """Without a `category` it is one task, whose accuracy is the published kind: the mean over all questions."""
    if entry.category is None:
        return MMLU_PRO.load(entry, places)
    if (chosen := _spelled(entry.category)) not in ("each", *CATEGORIES):
        raise InputError(unknown("category", entry.category, ["each", *CATEGORIES]), "category")
    whole = MMLU_PRO.read(entry, places)
    return [_of_category(name, entry, places, whole) for name in (CATEGORIES if chosen == "each" else [chosen])]


def _of_category(category: str, entry: MmluProEntry, places: Places, whole: list[Instance]) -> Task:
    name, parse_demo = f"mmlu_pro/{category.replace(' ', '_')}", partial(parse_mmlu_pro, category=category)
    benchmark = replace(MMLU_PRO, name=name, suite="mmlu_pro", parse_demo=parse_demo)
    return benchmark.task(entry, places, whole, lambda instance: instance.meta["category"] == category)


def _spelled(category: str) -> str:
    return category.lower().replace("_", " ")


MMLU_PRO = Benchmark(
    name="mmlu_pro",
    description="MMLU-Pro: questions of up to ten options, in fourteen categories (Wang et al.)",
    licence="Apache 2.0",
    grader="choice",
    size=12_032,
    test=Source(Hub(_ID), "mmlu-pro", ["test.*", "test_sample*"]),
    parse=parse_mmlu_pro,
    demos=Source(Hub(_ID, split="validation"), "mmlu-pro", ["validation.*"]),
)

BUILTINS = [MMLU_PRO.builtin(MmluProEntry, load_mmlu_pro)]
