"""Starts vLLM with the arguments that a trace tree needs."""

import os
import tempfile
from contextlib import AbstractContextManager, nullcontext
from math import ceil
from pathlib import Path
from typing import Any

from filelock import FileLock

from acts_ray.engines.spec import EngineSpec
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.hashing import digest

ENVIRONMENT = {
    # As a child process the engine core can outlive a killed replica, and keep its GPU.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_CPU_KVCACHE_SPACE": "4",  # GiB; only CPU builds read it
}
HYBRID_BATCH = 256  # each sequence of a Mamba hybrid needs a block of state, and vLLM's 1,024 may not fit
_LOG_LINES = 12


def load(spec: EngineSpec) -> Any:
    """Give an `LLMEngine`."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from vllm import EngineArgs, LLMEngine
    from vllm.usage.usage_lib import UsageContext

    arguments = engine_arguments(spec)
    if "max_num_seqs" not in arguments and EngineArgs(**arguments).create_model_config().is_hybrid:
        arguments["max_num_seqs"] = HYBRID_BATCH
    if spec.presence_penalty:
        module = "presence" if uses_v2_runner(EngineArgs(**arguments).create_engine_config()) else "presence_v1"
        arguments["logits_processors"] = [f"{__package__}.{module}:Presence", *arguments.get("logits_processors", ())]
    try:
        with _turn_on_the_gpu(spec):
            # The batch sizes that `LLM()` gets for this GPU; the default context gets the smallest on any.
            return LLMEngine.from_engine_args(EngineArgs(**arguments), UsageContext.LLM_CLASS)
    except Exception as error:
        hint = "; `max_batch` sets max_num_seqs" if "max_num_seqs" in str(error) else ""
        raise ActsError(describe(error) + hint + (_end_of_log() if spec.gpus > 1 else "")) from error


def uses_v2_runner(config: Any) -> bool:
    return getattr(config, "use_v2_model_runner", True)  # from 0.35 there is no other


def engine_arguments(spec: EngineSpec) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "disable_log_stats": True,
        "enable_prefix_caching": True,
        # By default, sliding-window and Mamba layers keep only the ends of prompts, and each fork prefills again.
        "prefix_cache_retention_interval": None,
        "language_model_only": True,  # a vision tower would be loaded and profiled
    }
    if spec.gpus == 0:
        # On a CPU, vLLM 0.32 crashes when it splits the prefill of a seeded request.
        arguments |= {"enable_chunked_prefill": False, "max_num_batched_tokens": max(spec.context, 2048)}
        # Its default block there is 128 tokens, of which every fork would compute the last again.
        arguments |= {"enforce_eager": True, "max_num_seqs": 64, "block_size": 32}
    elif spec.gpus < 1:
        arguments["gpu_memory_utilization"] = 0.9 * spec.gpus
    elif spec.gpus > 1:
        # Inside Ray, vLLM would choose its Ray backend, and wait for the GPUs that this replica already holds.
        arguments |= {"tensor_parallel_size": ceil(spec.gpus), "distributed_executor_backend": "mp"}
    if spec.max_batch:
        arguments["max_num_seqs"] = spec.max_batch
    return {
        **arguments,
        **spec.options,
        "model": spec.id,
        "revision": spec.revision,
        "tokenizer": spec.tokenizer_origin.id,
        "tokenizer_revision": spec.tokenizer_origin.revision,
        "dtype": spec.dtype,
        "max_model_len": spec.context,
        "trust_remote_code": spec.trust_remote_code,
        "generation_config": "vllm",  # or the model's own file would cap and change our sampling
        "logprobs_mode": "raw_logprobs",
    }


def _turn_on_the_gpu(spec: EngineSpec) -> AbstractContextManager[object]:
    """vLLM sizes its cache by how free memory changes as it loads, so replicas that share a GPU load in turn."""
    if not 0 < spec.gpus < 1:
        return nullcontext()
    name = digest(os.getuid(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    return FileLock(Path(tempfile.gettempdir(), f"acts-gpu-{name}.lock"))


def _end_of_log() -> str:
    """A tensor-parallel worker writes why it failed to the standard error, which under Ray is a file on its node."""
    log = Path("/proc/self/fd/2")
    if not log.is_file():
        return ""
    lines = log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
    return "".join(f"\n  {line:.300}" for line in ["Its log ends:", *lines])
