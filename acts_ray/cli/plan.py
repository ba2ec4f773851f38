"""`acts plan`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acts_analysis.support.labels import money
from acts_ray.cli.options import DataDir, Job, Json, Limit, Set
from acts_ray.cli.output import hours, say
from acts_ray.support.errors import InputError
from acts_ray.support.progress import note, printable

if TYPE_CHECKING:
    from acts_ray.job.plan import Plan
    from acts_ray.runs.estimate import Estimate
    from acts_ray.tasks.task import Instance

_TASKS_SHOWN = 30
_INSTANCES_SHOWN = 3  # of a user's task; a built-in one shows its first


def plan(
    job: Job,
    data_dir: DataDir = None,
    limit: Limit = None,
    overrides: Set = None,
    out: Annotated[
        str | None, typer.Option(help="Estimate the hours from this run or folder of nights; by default runs/NAME.")
    ] = None,
    as_json: Json = False,
    show: Annotated[bool, typer.Option("--show", help="Print one exact prompt for each task and setting.")] = False,
) -> None:
    """Check a job, its data and its prompt lengths, and count its work. Needs no weights and no Ray."""
    from acts_ray.job.source import parse_overrides
    from acts_ray.runs.estimate import estimate
    from acts_ray.runs.plan import make_plan
    from acts_ray.runs.tune.forecast import certifiable

    if show and as_json:
        raise InputError("give either --show or --json")
    planned = make_plan(job, data_dir=data_dir, limit=limit, overrides=parse_overrides(overrides or []))
    expected = estimate(planned, out)
    if as_json:
        forecasts = {"estimate": expected and asdict(expected), "certifiable": certifiable(planned)}
        print(json.dumps(planned.counts() | forecasts))
        return
    if show and not planned.job.pools:
        _print_prompts(planned)
    _print_plan(planned)
    _print_certifiable(certifiable(planned))
    if expected:
        _print_estimate(expected, planned)
    elif out:
        say(f"No estimate of the hours: {out} holds no measured run of such models")
    for warning in planned.warnings:
        note(f"warning: {warning}")


def _print_plan(plan: "Plan") -> None:
    counts = plan.counts()
    for model in plan.models:
        spec = model.spec
        engine = spec.describe() if spec.server else spec.engine
        if model.pools:
            for name, pool in model.pools.items():
                least, most = min(sizes := list(map(len, pool.traces.values()))), max(sizes)
                probed = f", probed every {pool.probe_every:,} tokens" if pool.probe_every else ""
                count = f"{least:,}" if least == most else f"{least:,} to {most:,}"
                say(f"{model.name}: {count} recorded traces of each instance of {name}{probed}")
        elif model.capabilities.tokens:
            say(f"{model.name}: {engine}, profile {model.chat_format.profile.name}, context {spec.context:,}")
        else:
            say(f"{model.name}: {engine}; a reply may take both budgets, and the prompts' lengths are estimates")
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
    if plan.job.pools:
        return
    say(f"About {counts['prompt_tokens']:,} prompt tokens; the longest prompt has {counts['longest_prompt']:,}")
    if counts["max_tokens"] is None:
        say("A method of your own declares no `bound`, so the most tokens that it can cost is unknown")
    else:
        say(f"At most {counts['max_tokens']:,} further tokens, if every budget is spent and nothing is shared")
    for name, price in counts["prices"].items():
        further = "unknown" if price["max_further"] is None else f"at most {money(price['max_further'])}"
        say(
            f"Price of {name}: about {money(price['prompts'])} for the prompts, and {further} for further tokens; "
            "context that is sent again after a pause comes on top"
        )
    if plan.heads:
        say(f"Attention: {plan.heads.summary()}")


def _print_certifiable(forecasts: list[dict[str, Any]]) -> None:
    from acts_analysis.decide.notes import points

    for each in list({each["task"]: each for each in forecasts}.values())[:_TASKS_SHOWN]:
        best, usual = (points(each[key], up=True) for key in ("loss", "loss_if_some_differ"))
        say(
            f"On the {each['instances']:,} distinct instances of {each['task']}, `acts tune` can certify a loss of "
            f"{best} if no verdict changes, and of about {usual} if {each['differing']:.0%} do"
        )


def _print_estimate(found: "Estimate", plan: "Plan") -> None:
    if found.gpu_hours:
        cost = f"{hours(found.gpu_hours)} GPU hours, of which {hours(found.loading_gpu_hours)} loading"
    else:
        cost = f"{hours(found.replica_hours)} hours of one replica"
    cost += "" if found.spend is None else f", and {money(found.spend)} for servers"
    say(f"About {cost}, at the rate of {found.run}" + "".join(f"; {doubt}" for doubt in found.doubts))
    if (limit := plan.job.limits.gpu_hours) and found.gpu_hours > limit:
        say(f"That is over limits.gpu_hours, so expect the run to stop at {limit:g}")
    if (limit := plan.job.limits.spend) and (found.spend or 0) > limit:
        say(f"That is over limits.spend, so expect the run to stop at {limit:g}")


def _as_read(instance: "Instance") -> str:
    """One line, on which a wrong column or a misread answer stands out."""
    turns = "".join(f"[{turn.role}] " for turn in instance.history[:4])
    golds = " or ".join(_cut(gold, 40) for gold in (instance.gold, *instance.accepted[:3]))
    option = instance.options.get(instance.gold)
    return (
        f"{turns}{_cut(instance.question, 140)}"
        + (f" → {golds}" if golds else "")
        + (f" ({_cut(option, 40)})" if option else "")
    )


def _cut(text: str, most: int) -> str:
    """Keep both ends, since a question's options come last."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-most // 2 :]}"


def _print_prompts(plan: "Plan") -> None:
    """The first prompt of each model, task and prompt setting, as the model gets it."""
    from acts_ray.prompts.overflow import SKIPPED, WHOLE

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
            say(f"── {config.label}, demos={group.demo_count}, {len(tokens):,} tokens", "bold")
            print(printable(chat_format.decode(tokens)), end="\n\n")  # not through Rich, which would expand tabs
