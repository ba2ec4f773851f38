# Critiques and gated forks on a model with a real </think>.
name: thinking
models: HuggingFaceTB/SmolLM3-3B
tasks:
  - {name: gsm8k, limit: 4}
prompts: direct
methods:
  - {name: baseline}
  - {name: n_spike, threshold: [1e-5, 0.25]}
  - {name: wait}
  - {name: n_critique, threshold: 1e-5}
  - {name: fork, threshold: 1e-5, min_score: 4}
budget: {think: 620, answer: 64}
