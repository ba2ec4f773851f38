# PhasePilot against chain of thought, voting and search on public benchmarks. GPQA is gated: set HF_TOKEN.
name: phasepilot-external
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: gsm8k, demos: 4}
  - {name: math, demos: 2}
  - {name: [bbh, logiqa2], demos: 3}
  - {name: proofwriter, limit: 500, demos: 2}
  - {name: longctx, length: 900, limit: 800}  # a stand-in for a set that is not public, short enough for each cap
  - {name: [gpqa, aime2023, aime2024, arc-challenge, hotpotqa, drop]}
prompts: {style: cot, overflow: drop_demos}
methods:
  - {name: baseline, prompts: {style: [cot, phasepilot], overflow: drop_demos}}
  - {name: self_consistency, samples: 8, budget: {answer: 128}, sampling: {temperature: 0.7}}
  - {name: tree_of_thought, beam: 4, budget: {prompt: 2560, answer: 384}}
# The total leaves no room for thinking, so a model that has it answers at once.
budget: {prompt: 3072, think: 0, answer: 1024, total: 4096}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
