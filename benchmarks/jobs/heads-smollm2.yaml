# The whole protocol for attention heads, small enough for two CPU cores.
name: heads-smollm2
models:
  - {id: HuggingFaceTB/SmolLM2-135M-Instruct, name: SmolLM2-135M, engine: torch}
  - {id: HuggingFaceTB/SmolLM2-360M-Instruct, name: SmolLM2-360M, engine: torch}
tasks:
  - {name: dyck, depth: 3, size: 32}
  - {name: deduction, depth: 1, size: 32}
prompts: {style: direct, demos: 4}
heads: {few: 2, many: 4, k: 4, draws: 1, induction_instances: 4}
budget: {answer: 8}
sampling: {temperature: 0}
replicas: 2
