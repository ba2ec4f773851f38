# A first sweep on a small model: twelve stopping policies from one set of traces.
name: quickstart
models:
  - {id: HuggingFaceTB/SmolLM2-135M-Instruct, profile: prompted}
tasks:
  - {name: modarith, depth: 1, modulus: 7, size: 16}
prompts:
  - {style: cot, demos: 2}
methods:
  - {name: baseline}
  - {name: wait, n: [1, 2]}
  - {name: n_spike, threshold: [0.001, 0.1], n: [1, 3]}
  - {name: accumulated, total: [0.1, 1]}
  - {name: last_interval, threshold: 0.01}
  - {name: self_critique, threshold: 0.01}
  - {name: fork, threshold: 0.01, max_forks: 4}
budget: {think: 96, answer: 24}
