# Chain of thought against PhasePilot, at a depth where this model is neither at chance (10%) nor perfect.
name: demonstrations
models: {id: HuggingFaceTB/SmolLM2-360M-Instruct, name: SmolLM2-360M}
tasks:
  - {name: modarith, depth: 1, modulus: 10, size: 64}
prompts: {style: [cot, phasepilot], demos: [1, 2, 4, 8, 16]}
budget: {answer: 64}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 2
orderings: 2
