"""Reads what lm-evaluation-harness writes with `--log_samples`: a file for each task, and one of results for all."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from acts_analysis.io.files.table_file import TableFile
from acts_analysis.io.locations import Location, listed
from acts_analysis.io.logs.log import Log, Sample
from acts_analysis.support.errors import FileError

_TIME = r"\d{4}-\d\d-\d\dT[\d.-]+"
_SAMPLES = re.compile(rf"samples_(.+)_({_TIME})\.jsonl")
_RESULTS = re.compile(rf".+_({_TIME})\.json")
_OF_MODEL = ("enable_thinking", "chat_template_args", "max_gen_toks")  # its arguments that change the replies


def is_samples(file: Location, start: str) -> bool:
    return file.suffix == ".jsonl" and bool(re.match(r'\{"doc_id": ?\d+, ?"doc": ', start))


def samples_beside(file: Location, start: str) -> list[Location]:
    """Give the files of samples that were written with this one, if it is a file of results."""
    if not (named := _RESULTS.fullmatch(file.name)) or not re.match(r'\{\s*"results": ?\{', start):
        return []
    if not (found := listed(file.parent, f"samples_*_{named[1]}.jsonl")):
        raise FileError(f"{file} has only means, and no samples lie beside it; run lm-eval with --log_samples")
    return found


def read(file: Location) -> Log:
    named = _SAMPLES.fullmatch(file.name)
    task, written = named.groups() if named else (file.name.removesuffix(".jsonl"), "")
    beside = listed(file.parent, f"*_{written}.json") if written else []
    results = json.loads(TableFile(path=beside[0]).whole_text()) if beside else {}
    command, config = results.get("config", {}), results.get("configs", {}).get(task, {})
    arguments, settings = _mapping(command.get("model_args")), _mapping(command.get("gen_kwargs"))
    settings |= {key: arguments[key] for key in _OF_MODEL if key in arguments}
    settings |= {"system": sha[:6]} if (sha := results.get("system_instruction_sha")) else {}
    settings |= {"apply_chat_template": False} if results and not results.get("chat_template") else {}
    is_generated = config.get("output_type") == "generate_until"
    samples = list(_samples(file, _counter(results, arguments) if is_generated else None))
    _check_whole(file, samples, results.get("n-samples", {}).get(task, {}).get("effective"))
    revision = f"@{arguments['revision']}" if arguments.get("revision", "main") != "main" else ""
    most = settings.get("max_gen_toks", config.get("generation_kwargs", {}).get("max_gen_toks"))
    return Log(
        file=file,
        written=written,
        model=(results.get("model_name") or "unknown") + revision,
        task=task,
        suite=_top_group(task, results.get("group_subtasks", {})),
        demos=results.get("n-shot", {}).get(task) or 0,
        settings=settings,
        most_tokens=None if most is None else int(most),
        other_metrics=[
            str(each["metric"])
            for each in config.get("metric_list", ())
            if each.get("aggregation", "mean") not in ("mean", "nanmean") or each.get("higher_is_better") is False
        ],
        samples=samples,
    )


def _samples(file: Location, count: Callable[[str], int] | None) -> Iterator[Sample]:
    with TableFile(path=file).text() as text:
        for number, line in ((number, line) for number, line in enumerate(text, 1) if line.strip()):
            try:
                row = json.loads(line.removeprefix("\ufeff"))
            except ValueError:
                raise FileError(f"{file}, line {number}: not valid JSON; the file may be cut off") from None
            if "metrics" not in row or "filter" not in row:
                raise FileError(f"{file}, line {number}: names no filter and metrics, as only an old lm-eval writes")
            yield Sample(
                id=str(row["doc_id"]),
                filter=row["filter"],
                scores={name: row[name] for name in row["metrics"]},
                tokens=sum(count(reply) for replies in row["resps"] for reply in replies) if count else None,
            )


def _check_whole(file: Location, samples: list[Sample], documents: int | None) -> None:
    ids, filters = {sample.id for sample in samples}, {sample.filter for sample in samples}
    wanted = (documents or len(ids)) * len(filters)
    if not len({(sample.id, sample.filter) for sample in samples}) == len(samples) == wanted:
        raise FileError(f"{file} has {len(samples):,} rows, and should have one for each of {wanted:,}; it is damaged")


def _counter(results: Mapping[str, Any], arguments: Mapping[str, Any]) -> Callable[[str], int] | None:
    """The log has no counts. They can be had if its replies hold their thinking, and the tokenizer is at hand."""
    from huggingface_hub import try_to_load_from_cache
    from tokenizers import Tokenizer

    if arguments.get("think_end_token") or "chat" in str(results.get("model_source")):
        return None
    name = str(arguments.get("tokenizer") or arguments.get("pretrained") or results.get("model_name"))
    file: object = Path(name, "tokenizer.json")
    if not Path(str(file)).is_file():
        is_id = re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)
        file = is_id and try_to_load_from_cache(name, "tokenizer.json", revision=arguments.get("revision"))
    if not isinstance(file, str | Path):
        return None
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda reply: len(tokenizer.encode(reply, add_special_tokens=False))


def _mapping(given: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """Earlier versions keep the command's `a=1,b=2` as it was typed."""
    if isinstance(given, str):
        return dict(pair.partition("=")[::2] for pair in given.split(",") if pair)
    return dict(given or {})


def _top_group(task: str, members: Mapping[str, list[str]]) -> str | None:
    parents = {member: group for group, own in members.items() for member in own}
    group = None
    while (group or task) in parents:
        group = parents.pop(group or task)
    return group
