"""A job on the simulator whose best policy is known, and ways to tune it."""

import json

from running import acts

# Thinking beyond 20 tokens gains nothing, and a cap of 2 loses most of the accuracy.
MODEL = {"id": "sim", "options": {"think_length": 80, "answer_length": 4, "accuracy": 0.9, "think_needed": 20}}
JOB = {
    "name": "job",
    "models": MODEL,
    "tasks": {"name": "mine", "path": "mine.csv", "grader": "number"},
    "methods": "baseline",
    "budget": {"think": [200, 60, 30, 2], "answer": 32},
    "tune": {"max_loss": 0.1},
}


def write_prompts(folder, count=300, gold=lambda index: index % 10, name="mine.csv"):
    rows = [f"Number {index}?,{gold(index)}" for index in range(count)]
    (folder / name).write_text("\n".join(["question,answer", *rows]))


def write_job(folder, **changes):
    (folder / "job.yaml").write_text(json.dumps(JOB | changes))
    return folder / "job.yaml"


def tune(folder, *options, out="run", **changes):
    """Tune the job with these changes. `row` is the recommendation, if there is one."""
    result = acts(
        "tune", write_job(folder, **changes), "--out", folder / out, "--local", "--no-report", "--json", *options
    )
    result.row = json.loads(result.out)["recommendations"][0] if result.out else None
    return result
