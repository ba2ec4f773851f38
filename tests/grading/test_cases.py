"""`cases.jsonl` holds 106 model-labelled responses, each standing for a kind of grading fault."""

import json
from pathlib import Path

from acts_ray.grading import GradingProcess, Rubric, Submission

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]


def test_every_case_gets_its_verdict():
    submissions = []
    for case in CASES:
        golds = case["gold"] if isinstance(case["gold"], list) else [case["gold"]]
        submissions.append(
            Submission(rubric=Rubric(grader=case["grader"], accepted=tuple(golds)).to_json(), texts=[case["response"]])
        )
    with GradingProcess(timeout=1) as process:
        verdicts = dict(zip((case["id"] for case in CASES), process.grade(submissions), strict=True))
    assert len(verdicts) == 106
    assert {
        case["id"]: verdicts[case["id"]] for case in CASES if verdicts[case["id"]].correct is not case["correct"]
    } == {}
    assert {key for key, verdict in verdicts.items() if verdict.error} <= {"g036"}  # the tower of powers
