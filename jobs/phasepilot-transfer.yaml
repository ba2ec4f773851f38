# PhasePilot with each generated task's state variables on every other task.
name: phasepilot-transfer
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: dyck, depth: 6}
  - {name: logictree, depth: 5}
  - {name: modarith, depth: 4}
  - {name: deduction, depth: 7}
  - {name: distractor, depth: 5}
prompts:
  - {style: phasepilot, scaffold: [own, dyck, logictree, modarith, deduction, distractor], demos: 8}
# The total leaves no room for thinking, so a model that has it answers at once.
budget: {prompt: 3072, think: 0, answer: 1024, total: 4096}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
