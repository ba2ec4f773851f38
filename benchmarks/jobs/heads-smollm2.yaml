# The whole protocol for attention heads, small enough for two CPU cores. docs/performance.md has the result.
name: heads-smollm2
models:
  - {id: HuggingFaceTB/SmolLM2-135M-Instruct, name: SmolLM2-135M, engine: torch}
  - {id: HuggingFaceTB/SmolLM2-360M-Instruct, name: SmolLM2-360M, engine: torch}
tasks:
  - {name: dyck, depth: 2, complete: true, size: 128}
  - {name: modarith, depth: 1, modulus: 10, size: 128}
prompts: {style: direct, demos: [2, 8]}
heads: {few: 2, many: 8, k: 8, splits: 5, draws: 2}
budget: {answer: 8}
sampling: {temperature: 0}
replicas: 2
