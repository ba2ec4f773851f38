"""Finds out what is at a model's URLs, before any work. Whatever is wrong there becomes one message."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from acts_ray.engines.endpoint import Endpoint
from acts_ray.engines.server.api import Api, Card
from acts_ray.engines.server.chat_api import ChatApi
from acts_ray.engines.server.connection import Busy, Connection, Json, Lost, Refused, Trouble
from acts_ray.engines.server.llama_api import LlamaApi
from acts_ray.engines.server.loop import Loop
from acts_ray.engines.server.settings import ServerEndpoint, ServerOptions
from acts_ray.engines.server.sglang_api import SglangApi
from acts_ray.engines.server.token_api import TokenApi
from acts_ray.engines.server.vllm_api import VllmApi
from acts_ray.engines.spec import Server
from acts_ray.engines.wallet import Account
from acts_ray.support.errors import ActsError, InputError, unknown
from acts_ray.support.progress import note

APIS: dict[str, type[Api]] = {"vllm": VllmApi, "sglang": SglangApi, "llama.cpp": LlamaApi, "chat": ChatApi}
BUSY_WAITS = (1, 2, 4, 8, 15, 30, 60)  # seconds; a server that is loading its model is busy too
_ABSENT = (404, 405)


class Found(NamedTuple):
    server: Server
    card: Card
    warnings: Sequence[str] = ()


class Unreachable(ActsError):
    """Nothing answers, which is as likely to be the machine's fault as the job's."""


def open_api(server: Server, model: str, url: str, *, account: Account | None = None, silence: float = 60.0) -> Api:
    endpoint = ServerEndpoint(url=url, model=model, key_env=server.key_env, allow_http=server.allow_http)
    return APIS[server.api](Connection(endpoint, silence), server, account or Account())


def discover(endpoints: Sequence[ServerEndpoint], options: ServerOptions) -> Found:
    """Of several replicas, one that does not answer is left out."""

    async def survey_all() -> list[Found | BaseException]:
        return await asyncio.gather(*(_survey(each, options) for each in endpoints), return_exceptions=True)

    with Loop() as loop:
        outcomes = loop.run(survey_all())
    errors = [each for each in outcomes if isinstance(each, BaseException)]
    if faults := [error for error in errors if len(errors) == len(outcomes) or not isinstance(error, Unreachable)]:
        raise faults[0]
    first, *others = (each for each in outcomes if isinstance(each, Found))
    for other in others:
        if replace(other.server, urls=first.server.urls) != first.server:
            told = (f"{each.server.urls[0]} has {each.server.describe()}" for each in (first, other))
            raise InputError(f"replicas must serve the same model in the same way, but {', and '.join(told)}", "url")
    cards = [each.card for each in (first, *others)]
    context = min((card.context for card in cards if card.context), default=None)
    slots = min((card.slots for card in cards if card.slots), default=None)
    urls = tuple(dict.fromkeys(each.server.urls[0] for each in (first, *others)))
    warnings = [f"{error}; the other replicas go on without it" for error in errors]
    return Found(replace(first.server, urls=urls), first.card._replace(context=context, slots=slots), warnings)


def tokenize(server: Server, model: str, texts: Sequence[str]) -> list[list[int]]:
    """Give the server's own tokens for each text."""

    async def ask() -> list[list[int]]:
        api = open_api(server, model, server.urls[0])
        assert isinstance(api, TokenApi)
        try:
            with _explained(api.connection.endpoint):
                return [await api.tokenize(text) for text in texts]
        finally:
            await api.connection.close()

    with Loop() as loop:
        return loop.run(ask())


async def listed_models(connection: Connection) -> list[Json] | None:
    """Give None if the server lists none, or does not show them to this key."""
    try:
        listed = (await connection.ask("models")).get("data")
    except (Refused, Lost) as trouble:
        if isinstance(trouble, Refused) or trouble.status in (200, 403, *_ABSENT):
            return None
        raise
    return [each for each in listed if isinstance(each, dict) and "id" in each] if isinstance(listed, list) else None


def entry_of(model: str, listed: Sequence[Json]) -> Json | None:
    return next((each for each in listed if model in (each["id"], *(each.get("aliases") or ()))), None)


async def _survey(given: ServerEndpoint, options: ServerOptions) -> Found:
    base = given.url.removesuffix("/chat/completions").removesuffix("/completions")
    misses = []
    with _explained(given):
        for url in [base] if base.endswith("/v1") else [f"{base}/v1", base]:
            try:
                return await _survey_when_free(given.model_copy(update={"url": url}), options)
            except Lost as trouble:
                if trouble.status not in (200, *_ABSENT):
                    raise
                misses.append(trouble)
        raise max(misses, key=lambda miss: given.model in str(miss))  # one that names the model came from the API


async def _survey_when_free(endpoint: ServerEndpoint, options: ServerOptions) -> Found:
    connection = Connection(endpoint)
    try:
        for wait in BUSY_WAITS:
            try:
                return await _survey_at(connection, options)
            except Busy as busy:
                if wait == BUSY_WAITS[2]:
                    note(f"waiting for {endpoint.url}, which answers {busy}")
                await asyncio.sleep(min(max(wait, busy.wait), BUSY_WAITS[-1]))
            except Lost as lost:
                if 0 < lost.status < 500 or wait > BUSY_WAITS[0]:  # once may be chance
                    raise
        return await _survey_at(connection, options)
    finally:
        await connection.close()


async def _survey_at(connection: Connection, options: ServerOptions) -> Found:
    endpoint, listed = connection.endpoint, await listed_models(connection)
    entry = entry_of(endpoint.model, listed or ())
    owners = {str(each.get("owned_by")) for each in ([entry] if entry else listed or ())}
    signed = next((name for name, api in APIS.items() if {api.OWNER} == owners), "chat")
    names = [str(each["id"]) for each in listed or ()]
    # A service may take an alias that it does not list. But some answer to any name with the model that they have.
    is_alias = signed == "chat" and any(name in endpoint.model or endpoint.model in name for name in names)
    if names and not entry and not is_alias:
        raise InputError(
            f"{endpoint.url} serves no such model: {endpoint.quote(unknown('name', endpoint.model, names))}", "id"
        )

    async def survey(name: str) -> Found:
        server = Server(
            api=name,
            urls=(endpoint.url,),
            key_env=endpoint.key_variable,
            allow_http=endpoint.allow_http,
            extra_body=options.extra_body,
            is_adapter=bool(entry and entry.get("parent")),
        )
        api = APIS[name](connection, server, Account())
        card = await api.card(entry or {})
        return Found(replace(await api.survey(entry or {}, options), weights=card.weights), card)

    try:
        return await survey(signed if options.api == "auto" else options.api)
    except Lost as trouble:
        if options.api != "auto" or signed == "chat" or trouble.status not in _ABSENT:
            raise
        return await survey("chat")  # a gateway shows the server's list, and passes on nothing but chats


@contextmanager
def _explained(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except Trouble as trouble:
        if not trouble.status:
            raise Unreachable(
                f"cannot reach {endpoint.url} ({trouble}); check `url`, and that the server is up"
            ) from None
        if isinstance(trouble, Busy) or trouble.status >= 500:
            raise Unreachable(f"{endpoint.url} cannot serve {endpoint.model} now: {trouble}") from None
        advice = "check `url`" if trouble.status == 200 else endpoint.advice(trouble.status) or "check `id`"
        place = endpoint.KEY_SETTING if trouble.status in (401, 403) else "url"
        raise InputError(f"{endpoint.url} does not serve {endpoint.model}: {trouble}; {advice}", place) from None
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{endpoint.url} does not answer as its kind of server does; set `options.api`", "url"
        ) from None
