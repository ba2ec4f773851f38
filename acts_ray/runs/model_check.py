"""What `acts doctor MODEL` shows: how a model will be prompted, and which methods will work on it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing
from acts_ray.job import models
from acts_ray.job.methods import read_variants
from acts_ray.job.model_entries import read_entries, typed_entries
from acts_ray.job.needs import check_model
from acts_ray.job.schema import JobFile
from acts_ray.job.source import read
from acts_ray.methods.registry import METHODS
from acts_ray.support.errors import InputError
from acts_ray.support.settings import check

QUESTION = "What is 2 + 2?"
# Besides each method as it comes, the settings that ask something else of a model.
_SETTINGS = [{"name": "n_spike", "signal": "boundary"}, {"name": "answer_confidence", "every": "paragraph"}]


def resolve(model_id: str, overrides: Mapping[str, Any]) -> list[models.Model]:
    """Give one model, or each match of a pattern. `overrides` are those of `--set`, with or without `models.`."""
    source = read({"models": {"id": model_id}})
    for key, value in overrides.items():
        source.set(f"models.{key.removeprefix('models.')}", value)
    section = check(JobFile, source.data | {"tasks": None}).models
    if (count := len(list(typed_entries(section)))) > 1:
        raise InputError(f"checks one model, and the lists in --set make {count}")
    return [
        replace(models.resolve(each.entry, (), Path.cwd(), to_run=False), pattern=each.pattern)
        for each in read_entries(section, Path.cwd())
    ]


def facts(model: models.Model) -> Iterator[tuple[str, str]]:
    """Give a subject and what there is to say of it."""
    chat_format, spec = model.chat_format, model.spec
    profile, family = chat_format.profile, chat_format.family
    if not model.capabilities.tokens:
        yield "engine", spec.describe()
        yield "sampling", f"it refuses {', '.join(model.capabilities.fixed) or 'no setting'}"
        return
    yield "engine", f"{spec.describe()}; a context of {spec.context:,} tokens"
    yield (
        "profile",
        profile.name + (f"; `template` switches {family.name}'s thinking off" if profile.name != family.name else ""),
    )
    yield "sampling", ", ".join(f"{key} {value:g}" for key, value in profile.sampling.describe().items())
    yield "prompt", repr(chat_format.decode(chat_format.prompt(QUESTION)))
    if profile.thinks:
        for marker in profile.control:
            yield "ends its thinking with", _tokens(chat_format, chat_format.encode(marker))
        bound = ", an upper bound, since the marker only starts so" if chat_format.long_markers else ""
        yield "signal", f"the probability of {_tokens(chat_format, sorted(chat_format.control))}{bound}"
        yield "is stopped with", _tokens(chat_format, chat_format.closing())
        yield "is told to go on with", _tokens(chat_format, chat_format.encode(profile.wait))
        at_once = chat_format.framed(Framing(thinking=False))
        yield "no_thinking's prompt ends", repr(at_once.decode(at_once.prompt(QUESTION)).rpartition(QUESTION)[2])
    yield "ends its reply with", _tokens(chat_format, sorted(chat_format.eos))


def methods(model: models.Model) -> dict[str, str | None]:
    """Give each method, with the reason why it would be refused, if it would."""
    job = check(JobFile, {"models": None, "tasks": None, "methods": [*METHODS, *_SETTINGS]})
    names = [*METHODS, *("{}({}={})".format(entry["name"], *list(entry.items())[1]) for entry in _SETTINGS)]
    found: dict[str, str | None] = {}
    for name, variant in zip(names, read_variants(job, Path.cwd()), strict=True):
        try:
            check_model(model, variant)
            found[name] = None
        except InputError as error:
            found[name] = str(error).removeprefix(f"{variant.method} ")
    return found


def _tokens(chat_format: ChatFormat, tokens: Iterable[int]) -> str:
    return " ".join(f"{chat_format.pieces([token])[0]!r} ({token})" for token in tokens)
