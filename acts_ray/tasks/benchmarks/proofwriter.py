"""ProofWriter's open-world theories of depth 5, in three layouts: AI2's, the Hub's and Logic-LM's."""

import re
from collections.abc import Iterator
from itertools import groupby

from acts_ray.tasks.benchmarks.benchmark import Benchmark
from acts_ray.tasks.benchmarks.source import Source
from acts_ray.tasks.instances import cluster_of
from acts_ray.tasks.readers.hub import Hub
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.task import Instance

LABELS = dict.fromkeys(["True", "False", "Unknown"], "")
_ASKED = "Given only this, is the statement true, false or unknown?"
_RULE = re.compile(r"(?:If|All) |.* (?:things|people) are ")


def parse_proofwriter(row: Row) -> Iterator[Instance]:
    if row.optional("config") not in ("", "depth-5"):  # the Hub's copy mixes all of the data sets
        return
    theory = row.text("theory", "context")
    named = re.search(r"-D(\d)-", row.optional("id"))
    meta = {"theory_depth": int(named[1])} if named else {}
    lists = _lists(theory)
    asked = [row.inner(one) for _, one in row.inner(row.get("questions")).fields if one] if row.has("questions") else []
    for question in asked or [row]:
        answer = question.text("answer")
        if question.has("options"):  # Logic-LM gives a letter, and options such as "A) True"
            by_letter = dict(option.partition(")")[::2] for option in question.texts("options"))
            answer = by_letter.get(answer, answer).strip()
        if answer.capitalize() not in LABELS:
            raise row.fault(f"the answer should be True, False or Unknown, got {answer!r:.80}")
        # A statement never holds a question mark; Logic-LM's wording of the question ends with one.
        statement = question.text("question").rpartition("? ")[2]
        yield Instance(
            id="",
            question=f"{theory}\n\n{_ASKED}\nStatement: {statement}",
            gold=answer.capitalize(),
            options=LABELS,
            meta=meta | ({"depth": question.integer("QDep")} if question.optional("QDep") else {}),
            cluster=cluster_of(theory),
            layout=[*lists, f"QUESTION={_ASKED}", f"GOAL={statement}"],
        )


def _lists(theory: str) -> list[str]:
    """Facts and rules, in the theory's order. Semicolons part them, since rules have commas."""
    sentences = filter(None, re.split(r"\.(?:\s+|$)", theory))
    runs = groupby(sentences, lambda sentence: "RULES" if _RULE.match(sentence) else "FACTS")
    return [f"{label}=[{'; '.join(run)}]" for label, run in runs]


_ID = "tasksource/proofwriter"
PROOFWRITER = Benchmark(
    name="proofwriter",
    description="True, false or unknown, from facts and rules of depth 5 (Tafjord et al.)",
    licence="CC BY 4.0",
    grader="label",
    size=None,
    test=Source(Hub(_ID), "proofwriter", ["test.*", "meta-test.jsonl"]),
    parse=parse_proofwriter,
    demos=Source(Hub(_ID, split="validation"), "proofwriter", ["dev.*", "meta-dev.jsonl", "validation.*"]),
    editions="the whole depth-5 test set and Logic-LM's sample of 600 are both in use, so say which one you ran",
)

BUILTINS = [PROOFWRITER.builtin()]
