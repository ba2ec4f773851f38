"""The engines by name: what each can do, and how it is loaded."""

from collections.abc import Callable
from typing import NamedTuple

from acts_ray.engines.base import Capabilities, Engine
from acts_ray.engines.pretrained import local_spec, read_tokenizer, read_tokenizer_file
from acts_ray.engines.server.chat_tokenizer import ChatTokenizer
from acts_ray.engines.server.engine import ServerEngine
from acts_ray.engines.server.llama_tokenizer import LlamaTokenizer
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.engines.spec import RECORDED, EngineSpec
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.tokenizer import HubTokenizer, Tokenizer
from acts_ray.support.errors import InputError, unknown


def load_tokenizer(spec: EngineSpec) -> Tokenizer:
    if spec.engine == "sim":
        return SimTokenizer(spec.template)
    if not spec.server:
        tokenizer = read_tokenizer(spec.tokenizer_origin, trust_remote_code=spec.trust_remote_code)
    elif spec.tokenizer:
        tokenizer = read_tokenizer_file(spec.tokenizer)
    else:
        return LlamaTokenizer(spec) if spec.server.capabilities.tokens else ChatTokenizer(spec.template)
    return HubTokenizer(tokenizer, sorted({*spec.eos, tokenizer.eos_token_id} - {None}), spec.template)


def load_engine(spec: EngineSpec, chat_format: ChatFormat) -> Engine:
    with local_spec(spec) as here:
        return _kind(spec).load(here, chat_format)


def capabilities(spec: EngineSpec) -> Capabilities:
    """What planning can know of an engine without loading it."""
    if spec.engine == RECORDED:
        return Capabilities(signal="none", logprobs=False, confidence=False)
    return spec.server.capabilities if spec.server else _kind(spec).capabilities


def _vllm(spec: EngineSpec, chat_format: ChatFormat) -> Engine:
    from acts_ray.engines.vllm.engine import VllmEngine

    return VllmEngine(spec)


def _torch(spec: EngineSpec, chat_format: ChatFormat) -> Engine:
    from acts_ray.engines.torch.engine import TorchEngine

    return TorchEngine(spec)


def _sim(spec: EngineSpec, chat_format: ChatFormat) -> Engine:
    return SimEngine(chat_format, SimOptions(**spec.options), spec.max_batch)


class EngineKind(NamedTuple):
    load: Callable[[EngineSpec, ChatFormat], Engine]
    capabilities: Capabilities


ENGINES = {
    "vllm": EngineKind(_vllm, Capabilities(signal="exact")),
    "torch": EngineKind(_torch, Capabilities(signal="exact")),
    "server": EngineKind(lambda spec, _: ServerEngine(spec), Capabilities(signal="none")),
    "sim": EngineKind(_sim, Capabilities(signal="exact")),
}


def _kind(spec: EngineSpec) -> EngineKind:
    if spec.engine not in ENGINES:
        raise InputError(unknown("engine", spec.engine, ENGINES), "engine")
    return ENGINES[spec.engine]
