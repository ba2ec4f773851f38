# Twelve stopping policies on GSM8K and MATH-500, small enough for two cores.
name: stopping
models:
  - {id: HuggingFaceTB/SmolLM2-135M-Instruct, profile: prompted}
tasks:
  - {name: gsm8k, limit: 32}
  - {name: math500, limit: 16}
prompts: {style: cot, demos: 2}
methods:
  - {name: baseline}
  - {name: wait, n: [1, 2]}
  - {name: n_spike, threshold: [0.001, 0.1], n: [1, 3]}
  - {name: accumulated, total: [0.1, 1]}
  - {name: last_interval, threshold: [0.001, 0.1]}
  - {name: fork, threshold: 0.01, max_forks: 4}
budget: {think: 160, answer: 16}
seeds: 2
