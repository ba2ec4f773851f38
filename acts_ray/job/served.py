"""Resolves a model that a server runs: what the server is, and which tokenizer is its own."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from acts_ray.engines.pretrained import read_json
from acts_ray.engines.registry import load_tokenizer
from acts_ray.engines.server.discovery import Found, discover, tokenize
from acts_ray.engines.spec import EngineSpec, Origin
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.job.checkpoint import Advice, advice_in
from acts_ray.job.schema import ModelEntry
from acts_ray.job.server_entries import read_server
from acts_ray.job.tokenizer_choice import find_tokenizer
from acts_ray.support.errors import ActsError, InputError, at, describe

NO_CONTEXT = 100_000_000  # of a chat endpoint, which refuses a prompt that is too long itself
_SAMPLE = "The 17 keepers' lighthouse was built in 1893.\nWait, perhaps (2 + 3) * 456 isn't the answer."
_MOST_MARKERS = 8
_PATIENCE_S = 10.0  # with a server that tokenizes for planning; it has just answered


class Served(NamedTuple):
    spec: EngineSpec
    tokenizer: Tokenizer
    name: str  # that may show its family
    model_type: str
    advice: Advice
    warnings: list[str]


def resolve_served(entry: ModelEntry, home: Path) -> Served:
    endpoints, options = read_server(entry)
    for endpoint in endpoints:
        endpoint.refuse_key_in(options.extra_body)
    found = discover(endpoints, options)
    server, card = found.server, found.card
    _refuse_idle(entry, found)
    context = entry.context or card.context or (None if server.capabilities.tokens else NO_CONTEXT)
    if context is None:
        raise InputError("the server does not state the model's context length; set `context`")
    if context > (card.context or context):
        raise InputError(f"the server's context is only {card.context:,} tokens", "context")
    spec = EngineSpec(
        engine="server",
        id=entry.id,
        dtype="none",
        context=context,
        max_batch=entry.max_batch or card.slots,
        template=entry.template,
        server=server,
    )
    misfits = []
    for name, origin in _candidates(entry, found, home):
        config, advice = _settings(origin)
        own = replace(spec, tokenizer=origin, eos=advice.eos)
        try:
            tokenizer = load_tokenizer(replace(own, patience=_PATIENCE_S))
        except ActsError:
            raise
        except Exception as error:  # tokenizers raise whatever they like
            misfits.append(f"cannot read the tokenizer of {name}: {describe(error):.300}")
            continue
        if origin and (misfit := _misfit(tokenizer, own)):
            misfits.append(f"{name} is not the tokenizer of the server's model: {misfit}")
            continue
        own_name = card.tokenizer or entry.id
        return Served(own, tokenizer, own_name, config.get("model_type", ""), advice, list(found.warnings))
    cause = misfits[0] if misfits else f"found no tokenizer for {entry.id}, which the server loaded from {card.weights}"
    remedy = "set `tokenizer` to the Hub id or a folder of the model's own, or `options: {api: chat}` to do without"
    raise InputError(f"{cause}; {remedy}", "tokenizer" if entry.tokenizer else "id")


def _refuse_idle(entry: ModelEntry, found: Found) -> None:
    if found.server.capabilities.tokens:
        if "extra_body" in entry.options:
            raise InputError(f"is for the chat API, and this server is {found.server.api}", "options", "extra_body")
        return
    given = {key: getattr(entry, key) for key in ("tokenizer", "context")} | {"profile": entry.profile != "auto"}
    if idle := [key for key, value in given.items() if value]:
        raise InputError("has no effect on a chat endpoint, which takes text and has its own template", idle[0])
    if "top_logprobs" in entry.options:
        raise InputError("has no effect on a chat endpoint", "options", "top_logprobs")


def _candidates(entry: ModelEntry, found: Found, home: Path) -> Iterator[tuple[str, Origin | None]]:
    """Give the tokenizers to try, in order. None stands for one that needs no files."""
    if entry.tokenizer:
        with at("tokenizer"):
            origin, _ = find_tokenizer(entry.tokenizer, entry.tokenizer_revision, home)
        yield entry.tokenizer, origin
        return
    names = (entry.id, found.card.tokenizer) if found.server.capabilities.tokens else ()
    # A name with no slash is the operator's own, and is not sent to the Hub unless the server loaded it from there.
    for name in dict.fromkeys(name for name in names if name and ("/" in name or name == found.card.tokenizer)):
        try:
            origin, _ = find_tokenizer(name, None, home)
        except ActsError:
            continue
        yield name, origin
    if found.server.api in ("llama.cpp", "chat"):
        yield entry.id, None


def _settings(origin: Origin | None) -> tuple[dict[str, Any], Advice]:
    """Read what lies beside a tokenizer: the model's type, its end tokens and the sampling that its maker advises."""
    try:
        config, generation = (
            read_json(origin, name) if origin else {} for name in ("config.json", "generation_config.json")
        )
    except json.JSONDecodeError as error:
        raise InputError(f"cannot read the configuration of {origin and origin.id}: {describe(error)}") from None
    ends = config.get("eos_token_id") or config.get("text_config", {}).get("eos_token_id")
    return config, advice_in(generation or {"eos_token_id": ends})


def _misfit(tokenizer: Tokenizer, spec: EngineSpec) -> str | None:
    """Markers are compared one by one, since servers differ in the spaces that they put around them."""
    assert spec.server
    ends = (tokenizer.decode([token]) for token in tokenizer.eos)
    used = [name for name in tokenizer.added if name in tokenizer.template or "think" in name.lower()]
    texts = [_SAMPLE, *list(dict.fromkeys([*filter(None, ends), *used]))[:_MOST_MARKERS]]
    for text, theirs in zip(texts, tokenize(spec.server, spec.id, texts), strict=True):
        ours = tokenizer.encode(text)
        # SentencePiece may put a space first, which changes the first token or adds one.
        if (ours[1:] or ours) != theirs[-(len(ours) - 1 or 1) :] or len(theirs) > len(ours) + 1:
            return f"it writes {text!r:.24} as {str(ours[:4])[1:-1]}, and the server as {str(theirs[:4])[1:-1]}"
    return None
