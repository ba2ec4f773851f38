"""The production engine, through vLLM's public API. To intervene is to submit a prefix that its cache already holds."""

import os
from array import array
from math import ceil, exp
from typing import Any

from acts_ray.engines.base import Capabilities, Chunk, Request
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.sampling import Sampling
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.hashing import digest

ENVIRONMENT = {
    # As a child process the engine core can outlive a killed replica, and keep its GPU.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_CPU_KVCACHE_SPACE": "4",  # GiB; only CPU builds read it
}


class VllmEngine:
    def __init__(self, spec: EngineSpec) -> None:
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from vllm import EngineArgs, LLMEngine
        from vllm.usage.usage_lib import UsageContext

        # The batch sizes that `LLM()` gets for this GPU; the default context gets the smallest on any.
        self._engine = LLMEngine.from_engine_args(EngineArgs(**engine_arguments(spec)), UsageContext.LLM_CLASS)
        config = self._engine.vllm_config
        self.max_batch = config.scheduler_config.max_num_seqs
        cache = config.cache_config
        self.capabilities = Capabilities(kv_tokens=cache.kv_cache_size_tokens, cache_block=cache.block_size)
        self._refused: list[Chunk] = []
        self._watch: dict[int, tuple[int, ...]] = {}
        self._warm_up()

    def add(self, request: Request) -> None:
        from vllm import SamplingParams
        from vllm.exceptions import VLLMClientError
        from vllm.sampling_params import RequestOutputKind

        params = SamplingParams(
            **request.sampling._asdict(),
            # vLLM restarts its generator with each request: the same seed would repeat the branch's first noise.
            seed=int(digest(request.seed, request.position)[:15], 16),
            max_tokens=request.max_tokens,
            logprob_token_ids=list(request.watch),
            ignore_eos=True,
            stop_token_ids=sorted(request.stop),
            detokenize=False,
            skip_clone=True,  # it is made for this request alone
            output_kind=RequestOutputKind.DELTA,
        )
        prompt = {"type": "token", "prompt_token_ids": request.tokens.tolist()}
        try:
            self._engine.add_request(str(request.id), prompt, params)
        except (ValueError, VLLMClientError) as error:
            self._refused.append(Chunk(request.id, finish="error", error=describe(error)))
        else:
            self._watch[request.id] = request.watch

    def step(self, timeout: float) -> list[Chunk]:
        chunks, self._refused = self._refused, []
        return chunks + list(map(self._chunk, self._engine.step()))

    def abort(self, request: int) -> None:
        if self._watch.pop(request, None):
            self._engine.abort_request([str(request)])

    def forget(self) -> None:
        self._engine.reset_prefix_cache()

    def close(self) -> None:
        self._engine.engine_core.shutdown()
        del self._engine

    def _chunk(self, output: Any) -> Chunk:
        request, completion = int(output.request_id), output.outputs[0]
        watch = self._watch.pop(request) if output.finished else self._watch[request]
        if completion.finish_reason not in (None, "stop", "length"):
            return Chunk(request, finish="error", error=f"vLLM ended it with {completion.finish_reason!r}")
        tokens, rows = completion.token_ids, completion.logprobs or ()
        return Chunk(
            request=request,
            tokens=tokens,
            logprobs=[row[token].logprob for token, row in zip(tokens, rows, strict=True)],
            watched=[[exp(row[token].logprob) for token in watch] for row in rows],
            finish=completion.finish_reason,
            cached=output.num_cached_tokens or 0,
        )

    def _warm_up(self) -> None:
        """The first request for log-probabilities compiles; that belongs to loading, not to a sample's latency."""
        self.add(
            Request(
                id=-1,
                tokens=array("i", [0]),
                prompt_length=1,
                seed=0,
                position=0,
                max_tokens=2,
                sampling=Sampling(0.6, 0.95),
                watch=(0,),
                stop=frozenset(),
            )
        )
        while self._watch or self._refused:
            for chunk in self.step(0):
                if chunk.error:
                    raise ActsError(f"vLLM cannot serve a first request: {chunk.error}")


def engine_arguments(spec: EngineSpec) -> dict[str, Any]:
    arguments: dict[str, Any] = {"disable_log_stats": True, "enable_prefix_caching": True}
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
        "tokenizer_revision": spec.revision,
        "dtype": spec.dtype,
        "max_model_len": spec.context,
        "trust_remote_code": spec.trust_remote_code,
        "generation_config": "vllm",  # or the model's own file would cap and change our sampling
        "logprobs_mode": "raw_logprobs",
    }
