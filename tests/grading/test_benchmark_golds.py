"""Every gold answer of the real benchmarks grades itself correct, bare and as either format asks."""

import json
import re

import pytest

from acts_ray.grading.clean.latex import boxes_marked
from acts_ray.grading.locate.statements import boxes
from shared_data import DATA, needs_data

pytestmark = needs_data


def rows(pattern):
    for path in sorted(DATA.glob(pattern)):
        text = path.read_bytes()
        yield from json.loads(text) if path.suffix == ".json" else map(json.loads, text.splitlines())


def bbh():
    for path in sorted(DATA.glob("bbh/tasks/*.json")):
        for target in {example["target"] for example in json.loads(path.read_bytes())["examples"]}:
            if re.fullmatch(r"\([A-Z]\)", target):
                yield "choice", target[1]
            elif target.lower() in ("true", "false", "yes", "no", "valid", "invalid"):
                yield "label", target
            else:
                yield "number" if re.fullmatch(r"-?\d+", target) else "span", target


GOLDS = {
    "gsm8k": lambda: [("number", row["answer"].rpartition("#### ")[2]) for row in rows("gsm8k/*")],
    "aime": lambda: [("number", str(row["answer"])) for row in rows("aime*/test.*")],
    "math500": lambda: [("math", row["answer"]) for row in rows("math500/*")],
    "math-train": lambda: [("math", boxes(boxes_marked(row["solution"]))[-1].body) for row in rows("math-train/*")],
    "bbh": bbh,
    "arc": lambda: [("choice", row["answerKey"]) for row in rows("arc-challenge/*")],
    "logiqa2": lambda: [("choice", "ABCD"[row["answer"]]) for row in rows("logiqa2/*")],
    "proofwriter": lambda: [("label", option[3:]) for row in rows("proofwriter/*") for option in row["options"]],
    "hotpotqa": lambda: [("span", row["answer"]) for row in rows("hotpotqa/*")],
    "drop": lambda: [("span", gold) for row in rows("drop/*.jsonl") for gold in row["ref_text"].split("|") if gold],
}


@pytest.mark.parametrize("benchmark", GOLDS)
def test_golds_grade_themselves(grade, benchmark):
    golds = set(GOLDS[benchmark]())
    assert golds
    missed = []
    for grader, gold in golds:
        boxed = grader in ("number", "math")
        asked = rf"So it is $\boxed{{{gold}}}$." if boxed else f"Some work.\nAnswer: {gold}"
        bare = gold.removesuffix(",")  # a reply that ends in a comma has broken off
        others = [bare, f"So the answer is ${gold}$." if grader == "math" else f"So the answer is {gold}."]
        if not grade(grader, asked, gold).correct_strict:
            missed.append(asked)
        missed += [text for text in others if not grade(grader, text, gold).correct]
    assert missed == []
