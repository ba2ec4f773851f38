# ACTS Table 7: N-critique on AIME 2025 with three sizes of Qwen3.
# The paper gives no number of seeds; its accuracies are close to multiples of 1/90, which suggests three.
name: acts-table7
models:
  - {id: [Qwen/Qwen3-4B, Qwen/Qwen3-8B, Qwen/Qwen3-14B]}
tasks: [aime2025]
methods:
  - {name: baseline}
  - {name: n_critique, threshold: 0.25, n: [1, 3, 5, 7]}
budget: {think: 16384, answer: 16384}
seeds: 3
