# Stored by commit 82861ef: first with `--set budget.think=40`, then as it stands.
name: format-1
models: [{id: sim, options: {think_length: 30, spike_rate: 0.1}}]
tasks:
  - {name: pairs, path: pairs.csv, grader: number}
  - {name: modarith, depth: 2, modulus: 5, size: 2}
methods:
  - {name: baseline}
  - {name: n_spike, threshold: 0.05, n: 2}
  - {name: n_critique, n: 1}
  - {name: answer_confidence, every: paragraph}
  - {name: self_consistency, samples: 3}
  - {name: best_of_n, samples: 2}
  - {name: "own:first_spike"}
budget: {think: 64, answer: 48}
seeds: 2
