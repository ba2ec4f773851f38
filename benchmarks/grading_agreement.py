"""How often the graders agree with the labels published for real model outputs.

python benchmarks/grading_agreement.py DATA/graded-outputs [--choices DATA/mmlu-pro/outputs.jsonl] [--show] [--speed]
"""

import argparse
import json
import time
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from acts_ray.grading import GRADERS, GradingProcess, Rubric, Submission, self_mismatches


def submission(row: dict[str, Any]) -> Submission:
    grader = "math" if "math" in row["benchmark"].lower() else "number"
    text = row["output"]
    # These models' chat templates open the thinking, so an output that never closes it is all thinking.
    if "aime" in row["benchmark"].lower() and not text.lstrip().startswith("<think>"):
        text = "<think>" + text
    return Submission(rubric=Rubric(grader=grader, accepted=(str(row["gold"]),)).to_json(), texts=[text])


def compare_choices(path: Path, show: bool) -> None:
    """Count the multiple-choice outputs in which we find the option that their publisher found."""
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    options = [dict(zip(ascii_uppercase, row["options"], strict=False)) for row in rows]
    rubrics = [
        Rubric(grader="choice", accepted=(row["gold"],), options=own) for row, own in zip(rows, options, strict=True)
    ]
    with GradingProcess() as process:
        verdicts = process.grade(
            Submission(rubric=rubric.to_json(), texts=[row["output"]])
            for row, rubric in zip(rows, rubrics, strict=True)
        )
    found = [(row, verdict.answers[0]) for row, verdict in zip(rows, verdicts, strict=True)]
    differing = [(row, ours) for row, ours in found if ours != row["published_extracted"]]
    print(f"\n{len(rows) - len(differing)} of {len(rows)} extracted options agree")
    for row, ours in differing if show else []:
        print(f"{row['id']}: ours {ours}, published {row['published_extracted']}: {row['output'][-200:]!r}")


def speed() -> None:
    def rate(name: str, process: GradingProcess, submissions: list[Submission]) -> None:
        start = time.perf_counter()
        process.grade(submissions)
        print(f"{name}: {len(submissions) / (time.perf_counter() - start):,.0f} a second")

    rubrics = [Rubric(grader="number", accepted=(str(gold),)) for gold in range(100_000)]
    stored = [rubric.to_json() for rubric in rubrics[:5000]]
    with GradingProcess() as process:
        process.grade([Submission(rubric=stored[0], texts=[""])])
        for name, repeats in (("every text new", 1), ("each text 10 times", 10)):
            texts = (rf"She has {index // repeats} left, so $\boxed{{{index // repeats}}}$." for index in range(50_000))
            rate(name, process, [Submission(rubric=stored[i // 10], texts=[text]) for i, text in enumerate(texts)])
        process.grade([Submission(rubric=stored[0], texts=[r"\boxed{\pi}"])])  # imports math-verify
        slowest = 0.0
        for grader in GRADERS:
            rubric = Rubric(grader=grader, accepted=("3",)).to_json()
            for piece in (" ", "1", "1,", "$", "{", r"\boxed{", "Answer: ", "1 or ", "(A) ", "*", "not ", "1+"):
                start = time.perf_counter()
                process.grade([Submission(rubric=rubric, texts=["Answer: " + piece * (100_000 // len(piece))])])
                slowest = max(slowest, time.perf_counter() - start)
        print(f"slowest 100 kB of one repeated piece: {slowest:.2f} s")
    start = time.perf_counter()
    self_mismatches(rubrics)
    print(f"checking {len(rubrics):,} gold answers: {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JSON Lines of id, benchmark, gold, output and published_correct")
    parser.add_argument("--choices", type=Path, help="JSON Lines of id, options, gold, output and published_extracted")
    parser.add_argument("--show", action="store_true", help="print each disagreement, with the end of its output")
    parser.add_argument("--speed", action="store_true", help="also time the grading of synthetic responses")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.jsonl"))
    if not paths:
        parser.error(f"no .jsonl files in {arguments.folder}")
    print("| File | Outputs | Agree | Only we accept | Only they accept |\n|---|---|---|---|---|")
    disagreements = []
    with GradingProcess() as process:
        for path in paths:
            rows = [json.loads(line) for line in path.read_bytes().splitlines()]
            graded = zip(rows, process.grade(map(submission, rows)), strict=True)
            differing = [(row, verdict) for row, verdict in graded if verdict.correct != row["published_correct"]]
            ours = sum(bool(verdict.correct) for _, verdict in differing)
            print(f"| `{path.stem}` | {len(rows)} | {len(rows) - len(differing)} | {ours} | {len(differing) - ours} |")
            disagreements += differing
    for row, verdict in disagreements if arguments.show else []:
        print(f"\n{row['id']}: gold {row['gold']!r}, ours {verdict.answers[0]!r} ({verdict.error or verdict.correct})")
        print(f"  published {row['published_extracted']!r} ({row['published_correct']}): {row['output'][-400:]!r}")
    if arguments.choices:
        compare_choices(arguments.choices, arguments.show)
    if arguments.speed:
        speed()


if __name__ == "__main__":
    main()
