"""Drives vLLM's `LLMEngine`. To intervene is to submit a prefix that its cache already holds."""

from array import array
from math import exp
from typing import Any

from acts_ray.engines.base import CONFIDENCE, Capabilities, Chunk, Request
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.vllm import confidence
from acts_ray.engines.vllm.loader import load, uses_v2_runner
from acts_ray.formats.sampling import Sampling
from acts_ray.support.errors import ActsError, describe
from acts_ray.support.hashing import digest

_DRAIN_STEPS = 4
_NO_CONFIDENCE = "this vLLM gives no confidence of tokens; try it without speculative decoding"
_NO_SIGNAL = "vLLM left out the probabilities of watched tokens; with speculative decoding it needs 0.35"


class VllmEngine:
    def __init__(self, spec: EngineSpec) -> None:
        self._engine = load(spec)
        config = self._engine.vllm_config
        # The GPU's sampler hashes the seed with the position. The others restart their generator with each request.
        self._reseeds = not spec.gpus or not uses_v2_runner(config)
        self.max_batch = config.scheduler_config.max_num_seqs
        cache = config.cache_config
        self.capabilities = Capabilities(kv_tokens=cache.kv_cache_size_tokens, cache_block=cache.block_size)
        self._refused: list[Chunk] = []
        self._watch: dict[int, tuple[int, ...]] = {}
        self._gives_confidence = False
        self._warm_up()

    def add(self, request: Request) -> None:
        from vllm import SamplingParams
        from vllm.exceptions import VLLMClientError
        from vllm.sampling_params import RequestOutputKind

        if request.confidence and not self._gives_confidence:
            self._engine.collective_rpc(confidence.install)
            self._gives_confidence = True
        sampling = request.sampling._asdict()
        # vLLM's own penalty would forget the reply so far at each request, and so wherever another method paused it.
        presence = sampling.pop("presence_penalty")
        params = SamplingParams(
            **sampling,
            extra_args={"presence": (presence, request.prompt_length)} if presence else None,
            seed=int(digest(request.seed, request.position if self._reseeds else 0)[:15], 16),
            max_tokens=request.max_tokens,
            logprob_token_ids=confidence.asking(request.watch) if request.confidence else list(request.watch),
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
            self._watch[request.id] = (*request.watch, CONFIDENCE) if request.confidence else request.watch

    def step(self, timeout: float) -> list[Chunk]:
        chunks, self._refused = self._refused, []
        return chunks + list(map(self._chunk, self._engine.step()))

    def abort(self, request: int) -> None:
        if self._watch.pop(request, None):
            self._engine.abort_request([str(request)])

    def forget(self) -> None:
        tries = 0
        while not self._engine.reset_prefix_cache():
            # Under asynchronous scheduling, the blocks of an aborted request are held until its last step is done.
            if (tries := tries + 1) > _DRAIN_STEPS:
                raise ActsError("vLLM did not empty its prefix cache, so a sample could not be timed alone")
            self._engine.step()

    def close(self) -> None:
        self._engine.engine_core.shutdown()
        del self._engine

    def _chunk(self, output: Any) -> Chunk:
        """This runs for every token, between two steps of the GPU."""
        request, completion = int(output.request_id), output.outputs[0]
        watch = self._watch.pop(request) if output.finished else self._watch[request]
        tokens, rows, finish = completion.token_ids, completion.logprobs or (), completion.finish_reason
        if finish not in (None, "stop", "length"):
            return Chunk(request, finish="error", error=f"vLLM ended it with {finish!r}")
        logprobs: list[float] = []
        watched = []
        try:
            for token in tokens:
                row, values = rows[len(logprobs)], []
                logprobs.append(row[token].logprob)
                for each in watch:
                    values.append(-row[each].logprob if each == CONFIDENCE else exp(row[each].logprob))
                watched.append(values)
        except LookupError as lacking:
            raise ActsError(_NO_CONFIDENCE if lacking.args == (CONFIDENCE,) else _NO_SIGNAL) from None
        return tuple.__new__(
            Chunk, (request, tokens, logprobs, watched, finish, None, output.num_cached_tokens or 0, None)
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
                max_tokens=8,  # enough for a draft model to have its turn
                sampling=Sampling(0.6, 0.95),
                watch=(0,),
                stop=frozenset(),
            )
        )
        while self._watch or self._refused:
            for chunk in self.step(0):
                if chunk.error:
                    raise ActsError(f"vLLM cannot serve a first request: {chunk.error}")
