# How PhasePilot's threshold moves with depth, distractors and the prompt budget.
name: phasepilot-scaling
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: [modarith, deduction], depth: [2, 3, 4, 5, 6, 7, 8, 9]}
  - {name: dyck, depth: [3, 4, 5, 6, 7, 8, 9]}
  - {name: distractor, depth: [2, 4, 6, 8], rate: [0.2, 0.5, 0.85]}
prompts:
  - {style: [cot, phasepilot], demos: [1, 2, 4, 8, 16, 32, 64], overflow: shorten}
budget: {prompt: [512, 1024, 2048, 3072], answer: 1024, total: 4096}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
