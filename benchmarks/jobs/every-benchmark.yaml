# Two instances of each graded benchmark but GPQA, which is gated.
name: every-benchmark
models: HuggingFaceTB/SmolLM2-135M-Instruct
tasks:
  - {name: [gsm8k, math500, math, aime2023, aime2024, aime2025], limit: 2}
  - {name: [proofwriter, logiqa2, arc-challenge, hotpotqa, drop, longctx], limit: 2}
  - {name: bbh, limit: 1}
prompts: {style: direct}
budget: {answer: 32}
