# How PhasePilot's threshold moves with depth and the prompt budget.
name: phasepilot-scaling
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: [modarith, deduction], depth: [2, 3, 4, 5, 6, 7, 8, 9]}
  - {name: dyck, depth: [3, 4, 5, 6, 7, 8, 9]}
prompts:
  # Dense at the low end, so that the smallest cap leaves the five counts that a verdict needs. The paper's 512 would not.
  - {style: [cot, phasepilot], demos: [1, 2, 3, 4, 6, 8, 12, 16, 32, 64], overflow: shorten}
budget: {prompt: [1024, 2048, 3072, 4096], answer: 1024}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
