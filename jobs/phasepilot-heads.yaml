# PhasePilot's attention heads: selection, overlap, patching and ablation, on three tasks and two models.
name: phasepilot-heads
models:
  - {id: meta-llama/Llama-3.1-8B-Instruct}
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: logictree, depth: 5}
  - {name: dyck, depth: 6}
  - {name: proofwriter, limit: 500}
prompts:
  - {style: phasepilot, demos: [1, 2, 4, 8]}
heads: {few: 2, many: 8, k: 8, splits: 5}
budget: {answer: 1024}
sampling: {temperature: 0.2, top_p: 0.95}
