# The protocol for attention heads on one GPU. First: python benchmarks/random_model.py build/random-8b
name: gpu-heads
models:
  id: ../../build/random-8b
  engine: torch
  # Its replies never end, and one that is cut off is graded only if it has stated an answer.
  profile: {open: "<think>", control: "<|im_start|>", close: "</think>", cue: '\boxed{0}'}
tasks: {name: "coin:questions", grader: "coin:toss"}
prompts: {style: direct, demos: 8}
heads: {}
budget: {think: 8, answer: 8}
sampling: {temperature: 0}
