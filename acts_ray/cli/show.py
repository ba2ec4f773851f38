"""`acts show`: one sample, with what its method saw and did marked in the trace."""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan

from rich.text import Text

from acts_analysis.io.layout import RETIRED
from acts_analysis.io.manifest import open_run
from acts_analysis.io.metrics import NO_GOLD
from acts_ray.cli.output import console, print_table, say
from acts_ray.grading import Rubric
from acts_ray.results.cut_offs import is_pruned
from acts_ray.results.folder import RunFolder
from acts_ray.results.rows import Row
from acts_ray.results.sample import Piece, find_sample, path_to, read_branches
from acts_ray.support.errors import InputError
from acts_ray.support.progress import printable

_MARKS = {
    "spike": "spike {:.3g}",
    "attempt": "stop attempt {:.3g}",
    "critique": "rated {:.0f}",
    "trial": "trial answer, confidence {:.3g}",
}
_CLASSES = {"correct": "correct", "wrong": "wrong", "format": "no answer found", "truncated": "wrong, and cut off"}
_REASONS = {"model": "the model", "policy": "the policy", "budget": "the budget", "context": "a full context"}


def print_sample(run: str, sample_id: str) -> None:
    folder = RunFolder(run)
    open_run(folder.path, ["samples", RETIRED, "traces"])
    row = find_sample(folder, sample_id)
    say(f"{row['label']}", "bold")
    say(f"{row['model']}{' (simulated)' if row['simulated'] else ''} on {row['task']}, instance {row['instance_id']}")
    say(f"sample {row['sample_id']}, seed {row['seed']}, {row['demos']} demonstrations in ordering {row['ordering']}")
    if row["error"]:
        say(f"\nFailed: {row['error']}")
        return
    is_recorded = row["prompt_tokens"] is None
    if untraced := is_recorded or is_pruned(folder):
        cause = "Its traces come from a pool" if is_recorded else "This run was pruned"
        say(f"\n{cause}, so the sample's prompt and thinking are {'not' if is_recorded else 'no longer'} stored.")
        say("\nResponse", "bold")
        say(row["response"] or "")
    else:
        _print_trace(folder, row)
    if len(row["candidates"]) > 1:
        say(f"\nCandidates, picked by {row['pick']}", "bold")
        candidates = (_candidate(row, index, candidate) for index, candidate in enumerate(row["candidates"]))
        print_table(["", "from token", "log p", "score", "answer", "correct", "text"], candidates, 7)
    _print_verdict(row)
    if not untraced:
        say("⟦…⟧ marks what the method saw and did at a token; ⟪…⟫ is text that it wrote.", "dim")


def _print_trace(folder: RunFolder, row: Row) -> None:
    branches = read_branches(folder, row["unit_id"])
    # Forks hang off one trace, which the last candidate ends. Other methods draw whole replies.
    own = row["candidates"][-1 if row["pick"] == "vote" else row["chosen"]]
    if own["branch_id"] not in branches:
        raise InputError(f"{folder}: the trace of this sample is missing from traces/")
    prompt, *trace = path_to(branches, own["branch_id"], own["end"])
    say("\nPrompt", "bold")
    say("".join(prompt.texts))
    say("\nTrace", "bold")
    console.print(_marked(trace, row["events"]), soft_wrap=True)


def _marked(trace: Sequence[Piece], events: Sequence[Row]) -> Text:
    marks = defaultdict(list)
    for event in events:
        if event["kind"] != "inject":  # the injected text is its own mark
            marks[event["position"]].append(_MARKS.get(event["kind"], str(event["kind"])).format(event["value"]))
    text, position = Text(), 0

    def mark() -> None:
        if position in marks:
            text.append(f"⟦{position}: {', '.join(marks.pop(position))}⟧", "bold yellow")

    for tokens, kind in trace:
        if kind != "sampled":
            mark()
            text.append(f"⟪{printable(''.join(tokens))}⟫", "bold cyan")
            position += len(tokens)
            continue
        cuts = [cut for cut in range(1, len(tokens)) if position + cut in marks]
        for start, end in zip([0, *cuts], [*cuts, len(tokens)], strict=True):
            mark()
            text.append(printable("".join(tokens[start:end])))
            position += end - start
    for position in sorted(marks):  # noqa: B007 (`mark` reads it); at the end, or past it after a look back
        mark()
    return text


def _candidate(row: Row, index: int, candidate: Row) -> list[str]:
    text = " ".join(candidate["text"].split())
    shown = text if len(text) <= 60 else f"…{text[-59:]}"
    chosen = "→" if index == row["chosen"] else ""
    return [
        chosen,
        str(candidate["position"]),
        "" if isnan(candidate["logprob"]) else f"{candidate['logprob']:.3f}",
        "" if candidate["score"] is None else f"{candidate['score']:.2f}",
        candidate["answer"] or "-",
        {True: "yes", False: "no", None: ""}[candidate["correct"]],
        shown,
    ]


def _print_verdict(row: Row) -> None:
    say("\nVerdict", "bold")
    if row["metric"] == NO_GOLD and not row["grade_error"]:
        say(f"answer {row['answer']}; the task has no gold answers")
    elif row["score"] is None:
        say(f"none: {row['grade_error'] or 'not judged or verified yet'}")
    elif row["metric"] == "win_rate":
        say(f"the judge prefers this response with probability {row['score']:.3f}")
    elif Rubric.from_json(row["grading"]).grader == "judge":
        say(f"{_CLASSES[row['error_class']]}, as judged against: {row['gold']}")
    else:
        verdict = _CLASSES[row["error_class"]] + (f", by a {row['step_error']} error" if row["step_error"] else "")
        verdict += ", in another format" if row["correct"] and not row["correct_strict"] else ""
        say(f"{verdict}: answer {row['answer']}, gold {row['gold']}, score {row['score']:.3g}")
    say(
        f"stopped by {_REASONS.get(row['stop_reason'], row['stop_reason'])}{', cut off' if row['truncated'] else ''}; "
        f"{row['think_tokens']:,} thinking + {row['answer_tokens']:,} answer + {row['probe_tokens']:,} probe tokens"
    )
