# PhasePilot: accuracy against the number of demonstrations, on the five generated tasks and four models.
name: phasepilot-suite
models:
  - {id: meta-llama/Llama-3.1-8B-Instruct}
  - {id: Qwen/Qwen2.5-7B-Instruct}
  - {id: mistralai/Mixtral-8x7B-Instruct-v0.1, gpus: 2}
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: dyck, depth: 6}
  - {name: logictree, depth: 5}
  - {name: modarith, depth: 4}
  - {name: deduction, depth: 7}
  - {name: distractor, depth: 5}
prompts:
  - {style: [direct, cot, phasepilot], demos: [0, 1, 2, 4, 8, 16, 32, 64], overflow: skip}
# The paper's cap of 3,072 tokens holds only 8 demonstrations of some tasks, so only the model's context limits prompts.
budget: {answer: 1024}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
