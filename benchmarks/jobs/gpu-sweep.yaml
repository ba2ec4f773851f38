# Stopping policies, probes, forks and a vote on one GPU. First: python benchmarks/random_model.py build/random-8b
# Its weights are random, so the thresholds are set within the noise of its signal, and only the costs mean anything.
name: gpu-sweep
models: {id: ../../build/random-8b, engine: torch, profile: prompted}
tasks: {name: sums, size: 128}
prompts: {style: direct, demos: 4}
sampling: {temperature: 0.6, top_p: 0.95, top_k: 20}
budget: {think: 384, answer: 16}
methods:
  - {name: baseline, budget: {think: [128, 384]}}
  - {name: n_spike, threshold: 4e-5, n: [1, 4]}
  - {name: accumulated, total: 1e-3}
  - {name: peak_threshold}
  - {name: n_critique, threshold: 4e-5}
  - {name: answer_agreement, every: 128, n: 2}
  - {name: fork, threshold: 4e-5, max_forks: 2}
  - {name: self_consistency, samples: 3, budget: {think: 128}}
