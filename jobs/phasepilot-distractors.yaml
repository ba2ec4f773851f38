# PhasePilot's gain and threshold against depth and the share of irrelevant facts.
name: phasepilot-distractors
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: distractor, depth: [2, 4, 6, 8], rate: [0.2, 0.5, 0.85]}
prompts:
  - {style: [cot, phasepilot], demos: [1, 2, 3, 4, 6, 8, 12, 16, 32], overflow: skip}
# One demonstration takes up to 500 tokens, so only the model's context limits prompts.
budget: {answer: 1024}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
