"""Runs on vLLM's server: beside a plain concurrent client, and a sweep beside each of its policies alone."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import httpx2

from acts_ray.engines.server.discovery import open_api
from acts_ray.job.groups import Group
from benchmarks.speed.commands import run
from benchmarks.speed.prompts import plan_of, token_ids
from benchmarks.speed.rounds import Figure, ratio, side_by_side, spread
from benchmarks.speed.setting import Setting, shipped
from servers.real import vllm_server

TOKENS = 256
IN_FLIGHT = 64


def plain(setting: Setting) -> Iterator[Figure | str]:
    """The plain client does not stream, and asks for no probabilities. All sides find the prompts in the cache."""
    setting = replace(setting, instances=4 * setting.instances)
    with _served(setting) as model:
        job = {"models": model, "tasks": "gsm8k", "budget": {"answer": TOKENS}, "sampling": {"temperature": 0}}
        (group,) = plan_of(job, setting).groups

        def ours() -> tuple[float, float]:
            done = run(job, "--no-report", *setting.data)
            planned = next(at for at, line in done.command.lines if line.endswith(" units"))
            return done.status.decoded_tokens / done.working, planned + done.loading

        _client(group, tokens=2, signal=True)
        clients = (partial(_client, group, tokens=TOKENS, signal=signal) for signal in (False, True))
        alone, through, watching = side_by_side(setting.rounds, next(clients), ours, next(clients))
    speeds, starts = zip(*through, strict=True)
    yield Figure("One configuration against a plain client", f"{ratio(speeds, alone)} of its speed", "0.95")
    yield Figure("Against that client, asking for the signal too", ratio(speeds, watching))
    yield f"{spread(speeds)} against {spread(alone)} and {spread(watching)} tokens a second"
    yield Figure("From the command to the first request", f"{spread(starts, '.1f')} s", "5 s")


def table4(setting: Setting) -> Iterator[Figure | str]:
    """The judge is simulated. Its time is not counted, and neither is the start of a command."""
    with _served(setting) as model:
        job = shipped("acts-table4") | {"models": [model, {"id": "sim", "evaluate": False}]}
        job |= {"tasks": {"name": "alpacaeval", "judge": "sim"}, "budget": {"answer": TOKENS}}
        (group,) = plan_of(job, setting).groups
        policies = [{"name": each.method, **each.settings, "watch": "eos"} for each in group.configs]

        def measure(sweeps: list[list[dict[str, Any]]]) -> tuple[float, int]:
            runs = [run(job | {"methods": each}, "--local", "--no-report", *setting.data) for each in sweeps]
            return sum(each.working for each in runs), sum(each.status.decoded_tokens for each in runs)

        _client(group, tokens=2, signal=True)
        sides = (partial(measure, sweeps) for sweeps in ([policies], [[each] for each in policies]))
        together, apart = (list(zip(*side, strict=True)) for side in side_by_side(setting.rounds, *sides))
    faster = ratio(apart[0], together[0], ".1f")
    yield Figure(f"{len(policies)} policies against each alone", f"{faster} times less time", "8")
    for name, (seconds, tokens) in {"together": together, "alone": apart}.items():
        yield f"{name}: {spread(tokens)} tokens in {spread(seconds)} s"


@contextmanager
def _served(setting: Setting) -> Iterator[dict[str, Any]]:
    """Give a job's entry for the server at `--url`, or for one that is started here."""
    own = {"profile": "plain", "max_batch": IN_FLIGHT}
    if setting.url:
        yield {"id": setting.model, "url": setting.url} | own
        return
    with vllm_server(setting.model, setting.dtype, context=2048, compiles=True) as server:
        yield server.entry(**own)


def _client(group: Group, *, tokens: int, signal: bool) -> float:
    """Give its tokens a second."""
    watch = {"logprobs": 1, "logprob_token_ids": group.chat_format.watch} if signal else {}
    return asyncio.run(_complete_all(group, {"max_tokens": tokens, "temperature": 0} | watch))


async def _complete_all(group: Group, fields: dict[str, Any]) -> float:
    spec, prompts, turns = group.model.spec, token_ids(group), asyncio.Semaphore(IN_FLIGHT)
    assert spec.server
    endpoint = open_api(spec.server, spec.id, spec.server.urls[0]).connection.endpoint
    settings = {"headers": endpoint.headers(), "limits": httpx2.Limits(max_connections=None), "timeout": None}
    async with httpx2.AsyncClient(base_url=endpoint.url, **settings) as http:

        async def complete(prompt: list[int]) -> int:
            body = {"model": spec.id, "prompt": prompt, **fields}
            async with turns:
                return (
                    (await http.post("completions", json=body)).raise_for_status().json()["usage"]["completion_tokens"]
                )

        start = perf_counter()
        return sum(await asyncio.gather(*map(complete, prompts))) / (perf_counter() - start)
