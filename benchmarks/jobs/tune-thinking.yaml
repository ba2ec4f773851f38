# Four stopping policies against a model's own thinking, for `acts tune`. Sized for a CPU with 24 GB.
name: tune-thinking
models:
  id: HuggingFaceTB/SmolLM3-3B
  engine: torch
  dtype: float32
  # As in thinking.yaml: without the lead-in, the model would finish in its answer what a policy cut short.
  profile:
    open: "<think>\n"
    control: "</think>"
    close: "\n</think>\nThe final answer is"
    after_control: "\nThe final answer is"
tasks:
  - {name: gsm8k, limit: 64}
prompts: direct
methods:
  - {name: baseline}
  - {name: baseline, budget: {think: [256, 384]}}
  - {name: answer_confidence, min_confidence: [0.9, 0.99], max_trials: 4}
budget: {think: 640, answer: 16}
tune: {max_loss: 0.1}
