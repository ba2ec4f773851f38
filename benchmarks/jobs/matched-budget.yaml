# Every baseline within 768 tokens, and a count of demonstrations chosen on a development split.
name: matched-budget
models:
  - {id: HuggingFaceTB/SmolLM2-360M-Instruct, name: SmolLM2-360M}
  - {id: HuggingFaceTB/SmolLM2-135M-Instruct, name: verifier, evaluate: false}
tasks:
  - {name: modarith, depth: 1, modulus: 10, size: 64}
prompts: {style: cot, demos: 8}
methods:
  - {name: baseline, budget: {answer: 256}, sampling: {temperature: 0.2}}
  - {name: baseline, label: auto, prompts: {style: cot, demos: auto}, budget: {answer: 256}, sampling: {temperature: 0.2}}
  - {name: self_consistency, samples: 4}
  - {name: rerank, samples: 4}
  - {name: tree_of_thought, beam: 4}
  # Four replies and their ratings do not fit, so these two run without the total.
  - {name: best_of_n, samples: 4, budget: {total: null}}
  - {name: best_of_n, samples: 4, verifier: verifier, budget: {total: null}}
development: {demos: [1, 2, 4, 8], limit: 32}
budget: {prompt: 512, answer: 64, total: 768}
sampling: {temperature: 0.7, top_p: 0.95}
