# ACTS Table 6: N-critique on MATH-500 with Qwen3, at two budgets.
# The paper's "8k / 16k" is thinking / all output. It leaves out threshold 0.1 for the 14B model.
name: acts-table6
models:
  - {id: [Qwen/Qwen3-8B, Qwen/Qwen3-14B]}
tasks: [math500]
methods:
  - {name: baseline}
  - {name: n_critique, threshold: [0.1, 0.25], n: [1, 3, 5]}
budget:
  - {think: 8192, answer: 8192}
  - {think: 16384, answer: 16384}
