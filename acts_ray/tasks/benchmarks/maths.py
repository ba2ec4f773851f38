"""GSM8K, MATH, AIME and HMMT."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field

from acts_ray.tasks.benchmarks.benchmark import Benchmark, BenchmarkEntry
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.entry import Builtin, Places, task_name
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.solutions import unbox, without_calculator
from acts_ray.tasks.task import Instance, Task

_AIME_NUMBER = re.compile(r"(\d{4})(?:_AIME_|-)(I{1,2})(?:_Problems/Problem_|-)(\d+)")
_INSTRUCTION = re.compile(r"\s*Please reason step by step, and put your final answer within \\boxed\{\}\.\Z")


def parse_gsm8k(row: Row) -> Iterator[Instance]:
    working, mark, gold = row.text("answer").rpartition("####")
    if not mark or not gold.strip():
        raise row.fault("'answer' should end with '#### ' and the number")
    solution = without_calculator(working)
    yield Instance("", row.text("question"), gold.strip().replace(",", ""), solution=solution)


def parse_math(row: Row, *, demo: bool = False) -> Iterator[Instance]:
    prose, boxed = unbox(row.optional("solution"))
    gold = row.optional("answer") or (boxed[-1] if boxed else "")
    # A few training solutions box nothing, or box the parts of their answer one by one.
    if demo and (not gold or (len(set(boxed)) > 1 and not row.optional("answer"))):
        return
    if not gold:
        raise row.fault("there is no 'answer', and no \\boxed{} answer in 'solution'")
    level = row.optional("level").removeprefix("Level ")
    meta = {"level": int(level) if level.isdecimal() else None, "subject": row.optional("subject", "type")}
    prose = re.sub(r"\s*\[asy\].*?\[/asy\]\s*", "\n", prose, flags=re.DOTALL).strip()
    yield Instance("", row.text("problem", "question"), gold, solution=prose, meta=_known(meta))


def parse_aime_demo(row: Row) -> Iterator[Instance]:
    """Only problems with a whole-number answer, which is what the prompt will ask for."""
    return (demo for demo in parse_math(row, demo=True) if re.fullmatch(r"[0-9]+", demo.gold))


def parse_aime(row: Row, year: int) -> Iterator[Instance]:
    found = _AIME_NUMBER.search(f"{row.optional('id')} {row.optional('url')}")
    if (row.optional("year") or (found[1] if found else str(year))) != str(year):
        return
    # Copies spell the LaTeX differently, so the problem's number is the better id. The Hub's later years have none.
    number = f"{year}-{found[2]}-{int(found[3])}" if found and year < 2025 else ""
    if row.has("aime_number"):
        number = f"{year}-{'I' * min(row.integer('aime_number'), 2)}-{row.integer('problem_number') or 15}"
    yield Instance(number, _problem(row), str(row.integer("answer")))


def parse_hmmt(row: Row) -> Iterator[Instance]:
    yield Instance("", _problem(row), row.text("answer"))


def _problem(row: Row) -> str:
    """Some copies end each problem with an instruction, which is the prompt's to give."""
    return _INSTRUCTION.sub("", row.text("problem", "question", "prompt"))


class MathEntry(BenchmarkEntry):
    levels: Annotated[
        list[Annotated[int, Field(ge=1, le=5)]],
        BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
    ] = Field([3, 4, 5], min_length=1)


def load_math(entry: MathEntry, places: Places) -> list[Task]:
    levels = sorted(set(entry.levels))
    name = task_name("math", {} if levels == [3, 4, 5] else {"levels": "+".join(map(str, levels))})
    task = MATH.task(entry, places, MATH.read(entry, places), lambda instance: instance.meta.get("level") in levels)
    return [replace(task, name=name)]


def _known(meta: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in meta.items() if value}


def _aime(year: int, hub: Hub) -> Builtin:
    return Benchmark(
        name=f"aime{year}",
        description=f"The 30 problems of the {year} American Invitational Mathematics Examination, I and II",
        licence="© Mathematical Association of America",
        grader="number",
        size=30,
        test=Source(hub, f"aime{year}", ["test.*"]),
        parse=partial(parse_aime, year=year),
        demos=MATH_TRAIN,
        parse_demo=parse_aime_demo,
    ).builtin()


_MATH_ID = "DigitalLearningGmbH/MATH-lighteval"
MATH_TRAIN = Source(Hub(_MATH_ID, "default", "train"), "math-train", ["train.*", "train_sample*", "train/*/*.json"])

GSM8K = Benchmark(
    name="gsm8k",
    description="Grade-school word problems (Cobbe et al.)",
    licence="MIT",
    grader="number",
    size=1319,
    test=Source(Hub("openai/gsm8k", "main"), "gsm8k", ["test.*"]),
    parse=parse_gsm8k,
    demos=Source(Hub("openai/gsm8k", "main", "train"), "gsm8k", ["train.*", "train_first*"]),
)
MATH = Benchmark(
    name="math",
    description="Competition mathematics, levels 3 to 5 by default (Hendrycks et al.)",
    licence="MIT",
    grader="math",
    size=5000,
    test=Source(Hub(_MATH_ID, "default"), "math", ["test.*", "test/*/*.json"]),
    parse=parse_math,
    demos=MATH_TRAIN,
    parse_demo=partial(parse_math, demo=True),
)
MATH500 = replace(
    MATH,
    name="math500",
    description="500 test problems of MATH (Hendrycks et al.), chosen by Lightman et al.",
    size=500,
    test=Source(Hub("HuggingFaceH4/MATH-500", "default"), "math500", ["test.*"]),
)
HMMT = Benchmark(
    name="hmmt2025",
    description="The 30 individual problems of the Harvard-MIT Mathematics Tournament of February 2025",
    licence="© HMMT; MathArena's copy is CC BY-NC-SA 4.0",
    grader="math",
    size=30,
    test=Source(Hub("MathArena/hmmt_feb_2025", split="train"), "hmmt2025", ["test.*", "train.*"]),
    parse=parse_hmmt,
    demos=MATH_TRAIN,
    parse_demo=partial(parse_math, demo=True),
)

BUILTINS = [
    GSM8K.builtin(),
    MATH500.builtin(),
    MATH.builtin(MathEntry, load_math),
    _aime(2023, Hub("AI-MO/aimo-validation-aime", split="train")),
    _aime(2024, Hub("Maxwell-Jia/AIME_2024", split="train")),
    _aime(2025, Hub("math-ai/aime25")),
    _aime(2026, Hub("math-ai/aime26")),
    HMMT.builtin(),
]
