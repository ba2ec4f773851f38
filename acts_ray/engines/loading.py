"""Builds the tokenizer and the engine that a spec names."""

from acts_ray.decoding.dialect import Dialect
from acts_ray.decoding.engine import Engine
from acts_ray.decoding.tokenizer import HubTokenizer, Tokenizer
from acts_ray.engines.sim import SimEngine, SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.engines.spec import EngineSpec


def load_tokenizer(spec: EngineSpec) -> Tokenizer:
    if spec.engine == "sim":
        return SimTokenizer()
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(spec.id, revision=spec.revision, trust_remote_code=spec.trust_remote_code)
    return HubTokenizer(tokenizer, sorted({*spec.eos, tokenizer.eos_token_id} - {None}), spec.template)


def load_engine(spec: EngineSpec, dialect: Dialect) -> Engine:
    if spec.engine == "vllm":
        from acts_ray.engines.vllm import VllmEngine

        return VllmEngine(spec)
    if spec.engine == "torch":
        from acts_ray.engines.torch.engine import TorchEngine

        return TorchEngine(spec)
    return SimEngine(dialect, SimOptions(**spec.options), spec.max_batch)
