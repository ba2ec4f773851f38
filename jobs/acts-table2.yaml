# ACTS Table 2: quality-gated against unconditional forking, on MATH-500.
# The paper gives no gate: 4 is our choice. The rest follows the best rows of its Table 6.
name: acts-table2
models:
  - {id: [Qwen/Qwen3-8B, Qwen/Qwen3-14B]}
tasks: [math500]
methods:
  - {name: n_critique, threshold: 0.25, n: 3}
  - {name: fork, threshold: 0.25, min_score: [null, 4]}
budget: {think: 16384, answer: 16384}
