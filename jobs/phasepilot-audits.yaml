# PhasePilot's leakage audits: do its results survive other names, orders and delimiters?
name: phasepilot-audits
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: dyck, depth: 6}
  - {name: logictree, depth: 5}
  - {name: modarith, depth: 4}
  - {name: deduction, depth: 7}
  - {name: distractor, depth: 5}
prompts:
  - style: phasepilot
    audit: [none, permuted_names, shuffled_fields, removed_delimiters, corrupted_delimiters]
    demos: [1, 2, 4, 8, 16, 32, 64]
    overflow: skip
# The paper's cap of 3,072 tokens holds only 8 demonstrations of some tasks, so only the model's context limits prompts.
budget: {answer: 1024}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
