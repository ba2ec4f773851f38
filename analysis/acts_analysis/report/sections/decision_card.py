"""The decision for one model and task, as its card says it. This is no section itself."""

import json
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from acts_analysis.decide.headline import MEASURES, SHOWN, answer_lines
from acts_analysis.decide.notes import Row, amount, cell_name, points, policy_name
from acts_analysis.decide.policy import MAPPINGS, policy_file
from acts_analysis.io.columns import CELL
from acts_analysis.io.locations import ObjectPath
from acts_analysis.report.data import Data
from acts_analysis.report.groups import COSTS
from acts_analysis.support.labels import counted


class Decision(NamedTuple):
    tone: Literal["deploy", "keep", "none"]
    lead: str
    name: str = ""


class Tile(NamedTuple):
    title: str
    figure: str
    detail: str


class Step(NamedTuple):
    text: str
    code: str = ""


def decision_of(row: Row) -> Decision:
    """`row` is one of `recommend`'s. A best guess is no reason to leave the baseline."""
    if row["label"] is None:
        return Decision("none", "No recommendation")
    if row["verdict"] in SHOWN and not _is_baseline(row):
        return Decision("deploy", "Deploy", policy_name(row))
    lead = "Keep the baseline for now:" if row["verdict"] == "cannot tell" else "Keep the baseline:"
    return Decision("keep", lead, cell_name(row, "baseline"))


def card(row: Row, ranked: Row | None, data: Data) -> Row:
    decision, lines = decision_of(row), answer_lines(row, ranked)
    is_deployed = decision.tone == "deploy"
    if decision.tone != "keep" or _is_baseline(row):  # the heading has said how it begins
        lines[0] = lines[0]._replace(question="", name="", detail=lines[0].detail.removeprefix(f"{decision.lead} "))
    elif row["value"] is not None:  # under the baseline's name, this would pass for the baseline's figure
        lines[1] = lines[1]._replace(question=f"The best guess's {lines[1].question.lower()}")
    return {
        "decision": decision,
        "is_certified": row["verdict"] == "certified",
        "tiles": list(_tiles(row)) if is_deployed else [],
        "lines": [line for line in lines if not is_deployed or line.question in ("", "Note")],
        "links": list(_links(row)),
        "steps": list(_steps(row, data)) if is_deployed else [],
        "settings": {name: row[name] for name in MAPPINGS if row[name]} if is_deployed else {},
    }


def _is_baseline(row: Row) -> bool:
    return (row["label"], row["demos"]) == (row["baseline"], row["baseline_demos"])


def _tiles(row: Row) -> Iterator[Tile]:
    if row["saving"] is not None:
        spent = amount(row["spent"], row["cost"])
        yield Tile("Saves", f"{row['saving']:.0%}", f"of the {COSTS[row['cost']]}, down to {spent}")
    if row["loss_bound"] is not None:
        bound = points(row["loss_bound"], up=True)
        if row["metric"] == "agreement":
            yield Tile("Changes at most", f"{bound.split()[0]}%", "of the answers, with 95% confidence")
        else:
            yield Tile("Loses at most", bound, "against the baseline, with 95% confidence")
    ends = "" if row["value_low"] is None else f"[{100 * row['value_low']:.1f}, {100 * row['value_high']:.1f}] "
    instances = counted(row["n"], "held-out instance" if ends else "instance")
    yield Tile(MEASURES.get(row["metric"], "Accuracy"), f"{row['value']:.1%}", f"{ends}on {instances}")


def _links(row: Row) -> Iterator[tuple[str, str]]:
    """Give the words and the address of each way to the samples where the policy and its baseline part."""
    if row["label"] is None or _is_baseline(row):
        return
    kinds = {"lost": "where it did worse than the baseline", "won": "where it did better"}
    for kind, words in ({"differs": "with another answer"} if row["metric"] == "agreement" else kinds).items():
        if row[kind]:
            address = urlencode({name: row[name] for name in CELL} | {"show": kind}, errors="replace")
            yield f"{counted(row[kind], 'sample')} {words}", f"#samples?{address}"


def _steps(row: Row, data: Data) -> Iterator[Step]:
    results, options = data.results, data.options
    index = results.all_cells.filter(**{name: row[name] for name in CELL})["source"][0]
    run, manifest = results.sources[index].path, results.sources[index].manifest
    if not (run and manifest):
        yield Step("Use this configuration in the harness that ran it. Its file does not record enough for a policy.")
        return
    is_several = manifest.configs.filter(split="test").n_unique(["model", "task"]) > 1
    path = run / policy_file(row["model"], row["task"], among_several=is_several)
    given = {"--max-loss": options.max_loss, "--cluster": options.cluster}
    given["--baseline"] = None if manifest.contests else options.baseline
    flags = [f"{flag}={value}" for flag, value in given.items() if value is not None]
    inputs = [str(source.path) for source in results.sources]
    yield Step("Write the policy to a file:", shlex.join(["acts", "recommend", *inputs, *flags]))
    is_remote = isinstance(path, ObjectPath)
    model = f"{json.dumps(row['model'], ensure_ascii=False)}, " if manifest.is_recorded else ""
    file = json.dumps(path.name if is_remote else str(path), ensure_ascii=False)
    code = f'import acts_ray\nreplies = acts_ray.generate({model}prompts=["…"], policy={file})'
    yield Step(
        f"Download {path}, and use it on your own prompts:" if is_remote else "Use it on your own prompts:", code
    )
