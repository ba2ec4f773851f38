"""Checks what a job says of a served model, without sending anything or repeating what may be a secret."""

from acts_ray.engines.server.settings import ServerEndpoint, ServerOptions
from acts_ray.job.schema import ModelEntry
from acts_ray.support.errors import InputError, at
from acts_ray.support.settings import check

_OF_WEIGHTS = ("gpus", "dtype", "last", "exclude", "trust_remote_code")
_OF_SERVERS = ("url", "api_key_env", "allow_http")


def check_entry(entry: ModelEntry) -> None:
    if entry.is_served:
        read_server(entry)
    elif entry.url and entry.engine == "sim":  # a rehearsal changes only the engine, and its URL is stored all the same
        _endpoints(entry)
    elif idle := _changed(entry, _OF_SERVERS):
        raise InputError("is for `engine: server`", idle[0])


def read_server(entry: ModelEntry) -> tuple[list[ServerEndpoint], ServerOptions]:
    if not entry.url:
        raise InputError("`engine: server` needs a `url`, such as http://localhost:8000")
    if idle := _changed(entry, _OF_WEIGHTS):
        raise InputError("has no effect on a model that a server runs", idle[0])
    if entry.tokenizer_revision and not entry.tokenizer:
        raise InputError("has no effect without `tokenizer`", "tokenizer_revision")
    endpoints = _endpoints(entry)
    with at("options"):
        return endpoints, check(ServerOptions, entry.options)


def _endpoints(entry: ModelEntry) -> list[ServerEndpoint]:
    given = {"model": entry.id, "allow_http": entry.allow_http}
    given |= {"key_env": entry.api_key_env} if "api_key_env" in entry.model_fields_set else {}
    urls = [entry.url] if isinstance(entry.url, str) else entry.url or []
    return [check(ServerEndpoint, given | {"url": url}) for url in urls]


def _changed(entry: ModelEntry, keys: tuple[str, ...]) -> list[str]:
    usual = ModelEntry(id=entry.id)
    return [key for key in keys if getattr(entry, key) != getattr(usual, key)]
