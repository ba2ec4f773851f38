"""BIG-Bench Hard: 27 subtasks, each with three worked demonstrations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import combinations, pairwise

from acts_ray.support.errors import InputError, at, unknown
from acts_ray.tasks.benchmarks.benchmark import Benchmark, BenchmarkEntry
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.entry import Builtin, Places, Text
from acts_ray.tasks.instances import laid_out, lazy_pool, lettered, with_options
from acts_ray.tasks.readers.files import file_text
from acts_ray.tasks.readers.hub import Hub, hub_rows
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance, Task, TaskInfo

_LABELS = {
    "boolean_expressions": ("True", "False"),
    "causal_judgement": ("Yes", "No"),
    "formal_fallacies": ("valid", "invalid"),
    "navigate": ("Yes", "No"),
    "sports_understanding": ("yes", "no"),
    "web_of_lies": ("Yes", "No"),
}
_CHOICES = [
    *("date_understanding", "disambiguation_qa", "geometric_shapes", "hyperbaton", "movie_recommendation"),
    *("penguins_in_a_table", "reasoning_about_colored_objects", "ruin_names", "salient_translation_error_detection"),
    *("snarks", "temporal_sequences"),
    *(f"logical_deduction_{count}_objects" for count in ("three", "five", "seven")),
    *(f"tracking_shuffled_objects_{count}_objects" for count in ("three", "five", "seven")),
]
GRADERS = {
    **dict.fromkeys(_LABELS, "label"),
    **dict.fromkeys(_CHOICES, "choice"),
    **dict.fromkeys(["multistep_arithmetic_two", "object_counting"], "number"),
    **dict.fromkeys(["dyck_languages", "word_sorting"], "span"),
}
_SIZES = {"causal_judgement": 187, "penguins_in_a_table": 146, "snarks": 178}
_ID = "SaylorTwift/bbh"
_PROMPTS = Hub("Joschka/big_bench_hard", "few_shot_prompts", "few_shot_prompts")
_OPTION = re.compile(r"\n\(([A-Z])\) *(.*)")
_WORKED = re.compile(r"(.*?)\nA: Let's think step by step\.(.*)So the answer is (.*?)\.?\s*", re.DOTALL)


class BbhEntry(BenchmarkEntry):
    subtask: Text | None = None


def parse_bbh(row: Row, subtask: str) -> Iterator[Instance]:
    question, target = row.text("input", "question"), row.text("target")
    grader, meta = GRADERS[subtask], {"subtask": subtask}
    if grader == "label":
        if not (gold := {label.lower(): label for label in _LABELS[subtask]}.get(target.lower())):
            raise row.fault(f"the target should be {' or '.join(_LABELS[subtask])}, got {target!r:.80}")
        yield Instance("", question, gold, options=dict.fromkeys(_LABELS[subtask], ""), meta=meta)
    elif grader == "choice":
        stem, heading, listed = question.rpartition("\nOptions:")
        options = {key: text.strip() for key, text in _OPTION.findall(listed)}
        if not options and row.has("choices"):  # one copy on the Hub keeps them in a column
            stem, heading = question.removesuffix("Options:").rstrip(), "\nOptions:"
            options = lettered(choice.text("text") for choice in row.records("choices"))
        if (gold := target.strip("()")) not in options:
            options = _rejoin(row, list(options.values()), target)
            gold = next(key for key, text in options.items() if text == target)
        text = with_options(stem + heading, options) if heading else question
        layout = laid_out(stem, options=options) if heading else []
        yield Instance("", text, gold, options=options, meta=meta, layout=layout)
    else:
        yield Instance("", question, target, meta=meta)


def _rejoin(row: Row, pieces: list[str], target: str) -> dict[str, str]:
    """Three questions had their four options split at commas, which left the answer's text as the target.

    Of the ways to join the pieces so that one option is the target, take that whose options most resemble it.
    """
    ways = (
        [", ".join(pieces[start:end]) for start, end in pairwise((0, *cuts, len(pieces)))]
        for cuts in combinations(range(1, min(len(pieces), 16)), 3)
    )
    if not (fitting := [texts for texts in ways if target in texts]):
        raise row.fault(f"the target {target!r:.80} is not one of the options")
    return lettered(max(fitting, key=lambda texts: sum(SequenceMatcher(None, t, target).ratio() for t in texts)))


def load_bbh(entry: BbhEntry, places: Places) -> list[Task]:
    if entry.subtask is not None and entry.subtask not in GRADERS:
        raise InputError(unknown("subtask", entry.subtask, GRADERS), "subtask")
    for key, path in (("path", entry.path), ("pool", entry.pool)):
        if path and not entry.subtask and places.resolve(path).is_file():
            raise InputError("one file holds one subtask: say which, with `subtask:`", key)
    return [_load(entry, places, subtask) for subtask in ([entry.subtask] if entry.subtask else sorted(GRADERS))]


def _load(entry: BbhEntry, places: Places, subtask: str) -> Task:
    benchmark = Benchmark(
        name=f"bbh/{subtask}",
        description=_INFO.description,
        licence=_INFO.licence,
        grader=GRADERS[subtask],
        size=_SIZES.get(subtask, 250),
        test=Source(Hub(_ID, subtask), "bbh", [f"{folder}{subtask}.*" for folder in ("tasks/", "bbh/", "")]),
        parse=partial(parse_bbh, subtask=subtask),
        suite="bbh",
    )
    whole = benchmark.read(entry, places)
    task = benchmark.task(entry, places, whole)
    return task if entry.pool else replace(task, pool=lazy_pool(lambda: _worked(entry, places, subtask), whole))


def _worked(entry: BbhEntry, places: Places, subtask: str) -> list[Instance]:
    demos = []
    with at("pool"):
        prompt, source = _prompt(entry, places, subtask)
        # Before the first question come the canary and a line that describes the subtask.
        for number, block in enumerate(re.split(r"(?:^|\n)Q: ", prompt)[1:], 1):
            place = f"{source}, demonstration {number}"
            if not (parts := _WORKED.fullmatch(block)):
                raise InputError(f"{place}: expected a question, its reasoning and 'So the answer is'")
            row = Row([("input", parts[1]), ("target", parts[3])], place)
            demos += [replace(demo, solution=parts[2].strip()) for demo in parse_bbh(row, subtask)]
    return demos


def _prompt(entry: BbhEntry, places: Places, subtask: str) -> tuple[str, str]:
    name = f"cot-prompts/{subtask}.txt"
    if entry.path and (file := places.resolve(entry.path) / name).is_file():
        return file_text(file), str(file)
    if places.data_dir:
        return file_text(file := places.data_dir / "bbh" / name), str(file)
    for row in hub_rows(_PROMPTS, places.commits):
        if row.text("dataset_name") == subtask:
            return row.text("chain_of_thought_prompt"), row.place
    raise InputError(f"{_PROMPTS.id} has no demonstrations for {subtask}")


_INFO = TaskInfo(
    name="bbh",
    description="BIG-Bench Hard: 27 subtasks (Suzgun et al.)",
    grader="choice, label, number, span",
    source=_ID,
    licence="MIT",
)
BUILTINS = [Builtin(_INFO, BbhEntry, load_bbh, ("bbh",))]
