# ACTS Table 1: self-critique against the model's own stop and budget forcing, on MATH-500 and AIME 2025.
# The paper reports three of these six pairs of model and task, and gives no budgets: these fit s1's context.
name: acts-table1
models:
  - {id: [simplescaling/s1.1-7B, Qwen/Qwen3-8B]}
  - {id: simplescaling/s1.1-32B, gpus: 2}
tasks: [math500, aime2025]
methods:
  - {name: baseline}
  - {name: wait, n: [1, 3, 5]}
  - {name: self_critique}
budget: {think: 24576, answer: 4096}
