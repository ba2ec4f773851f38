# The five policies over many traces on real vLLM, with a batch and a cache too small for all traces at once.
# Set VLLM_CPU_KVCACHE_SPACE=1 on a CPU.
models: {id: HuggingFaceTB/SmolLM2-135M-Instruct, engine: vllm, dtype: float32, profile: prompted, max_batch: 24}
tasks: {name: gsm8k, limit: 8}
sampling: {temperature: 0.8}
budget: {think: 192, answer: 32}
methods:
  - baseline
  - {name: self_consistency, samples: [2, 4, 8]}
  - {name: adaptive_consistency, samples: 8, confidence: 0.8}
  - {name: window_consistency, samples: 8, window: 2}
  - {name: short_m, samples: 8}
  - {name: deepconf, samples: 8, warm_up: 3, keep: 0.5, window: 32}
  - {name: parallel_probe, samples: 8, every: 32, warm_up: 0, patience: 2, stable: 2}
  - {name: self_consistency, samples: 4, each: {name: answer_agreement, every: 32, n: 2}}
