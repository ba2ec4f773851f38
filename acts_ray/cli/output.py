"""Tables and summaries for the terminal."""

import inspect
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.support.progress import note, printable

if TYPE_CHECKING:
    from acts_ray.job.plan import Plan
    from acts_ray.results.status import Status
    from acts_ray.tasks.task import Instance

_TASKS_SHOWN = 30
_INSTANCES_SHOWN = 3  # of a user's task; a built-in one shows its first

console = Console(markup=False, highlight=False, emoji=False)
if not console.is_terminal:
    console.width = 240  # a log has no width to fit


def say(text: str = "", style: str | None = None) -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        number = index >= text_columns
        table.add_column(header, justify="right" if number else "left", no_wrap=number, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console.print(table)


def print_plan(plan: "Plan") -> None:
    counts = plan.counts()
    for model in plan.models:
        spec = model.spec
        say(f"{model.name}: {spec.engine}, profile {model.chat_format.profile.name}, context {spec.context:,}")
    for number, dataset in enumerate(plan.datasets):
        task, kind = dataset.task, "development instances" if dataset.task.split == "dev" else "instances"
        say(f"{task.name}: {len(task.instances):,} {kind}, {task.grader} grader")
        if task.split != "dev" and number < _TASKS_SHOWN:
            for instance in task.instances[: _INSTANCES_SHOWN if task.instances[0].place else 1]:
                say(f"  {_as_read(instance)}", "dim")
    say("\n".join(f"  {label}" for label in counts["labels"][:60]))
    if len(counts["labels"]) > 60:
        say(f"  and {len(counts['labels']) - 60:,} more")
    say(f"{counts['samples']:,} samples in {counts['units']:,} units, of {counts['configurations']:,} configurations")
    say(f"About {counts['prompt_tokens']:,} prompt tokens; the longest prompt has {counts['longest_prompt']:,}")
    if counts["max_tokens"] is None:
        say("A method of your own declares no `bound`, so the most tokens that it can cost is unknown")
    else:
        say(f"At most {counts['max_tokens']:,} further tokens, if every budget is spent and nothing is shared")
    if plan.heads:
        say(f"Attention: {plan.heads.summary()}")
    for warning in plan.warnings:
        note(f"warning: {warning}")


def _as_read(instance: "Instance") -> str:
    """One line, on which a wrong column or a misread answer stands out."""
    turns = "".join(f"[{turn.role}] " for turn in instance.history[:4])
    golds = " or ".join(_cut(gold, 40) for gold in (instance.gold, *instance.accepted[:3]))
    option = instance.options.get(instance.gold)
    return f"{turns}{_cut(instance.question, 140)} → {golds}" + (f" ({_cut(option, 40)})" if option else "")


def _cut(text: str, most: int) -> str:
    """Keep both ends, since a question's options come last."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-most // 2 :]}"


def print_prompts(plan: "Plan") -> None:
    """The first prompt of each model, task and prompt setting, as the model gets it."""
    for group in plan.groups:
        chat_format, shown = group.chat_format, set()
        for index, config in enumerate(group.configs):
            cuts = [WHOLE] if group.cuts is None else group.cuts[0, :, index].tolist()
            instance, cut = next(((i, cut) for i, cut in enumerate(cuts) if cut != SKIPPED), (0, SKIPPED))
            if cut == SKIPPED or (instance, cut) in shown:
                continue
            shown.add((instance, cut))
            case, task = group.cases[instance], group.dataset.task
            tokens = group.tokens(case, 0, cut)
            say(f"── {group.model.name} on {task.name}, {task.split} instance {case.id}", "bold")
            say(f"── {config.label}, demos={len(group.demos)}, {len(tokens):,} tokens", "bold")
            print(printable(chat_format.decode(tokens)), end="\n\n")  # not through Rich, which would expand tabs


def print_status(status: "Status") -> None:
    failed = f", {status.samples_failed:,} failed" if status.samples_failed else ""
    simulated = " (simulated)" if status.simulated else ""
    say(f"{status.run}{simulated}: {status.samples_done:,} of {status.samples_planned:,} samples done{failed}")
    if status.head_trials_planned:
        failed = f", {status.head_trials_failed:,} failed" if status.head_trials_failed else ""
        say(f"{status.head_trials_done:,} of {status.head_trials_planned:,} head trials done{failed}")
    if status.decoded_tokens:
        gain = f"without sharing, {status.sampled_tokens / status.decoded_tokens:.1f} times as many would be decoded"
        remark = "that may include branches of the job's earlier settings" if status.edited else gain
        say(f"{status.method_tokens:,} method tokens from {status.decoded_tokens:,} decoded; {remark}")
    if status.prefix_cache_share is not None:
        say(
            f"The prefix cache served {status.prefix_cache_share:.1%} of the prompt tokens that shared prefixes allow, "
            f"and {status.cached_tokens / status.submitted_tokens:.0%} of all context"
        )
    for error, count in status.errors.items():
        say(f"  {count:,} × {error}")
    if status.samples_failed or status.head_trials_failed:
        say("Run the job again to retry what failed.")


def print_catalogue() -> None:
    from acts_ray.job.source import shipped_jobs
    from acts_ray.methods.registry import METHODS
    from acts_ray.support.settings import schema_of
    from acts_ray.tasks import catalogue

    tasks = ((task.name, task.description, task.grader, task.licence) for task in catalogue())
    print_table(["task", "what it is", "grader", "licence"], tasks, 4)
    say()
    methods = (
        (name, inspect.getdoc(method) or "", ", ".join(schema_of(method, skip=1).model_fields))
        for name, method in METHODS.items()
    )
    print_table(["method", "what it does", "settings"], methods, 3)
    say()
    jobs = ((name, path.read_text("utf-8").partition("\n")[0].lstrip("# ")) for name, path in shipped_jobs().items())
    print_table(["job", "what it runs"], jobs, 2)
