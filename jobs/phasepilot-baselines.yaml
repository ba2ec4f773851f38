# PhasePilot against voting, search and verifiers, all within 4,096 tokens.
name: phasepilot-baselines
models:
  - {id: meta-llama/Llama-3.1-70B-Instruct, gpus: 4}
tasks:
  - {name: dyck, depth: 6}
  - {name: logictree, depth: 5}
  - {name: modarith, depth: 4}
  - {name: deduction, depth: 7}
  - {name: distractor, depth: 5}
prompts: {style: cot, demos: 8, overflow: drop_demos}
methods:
  - {name: baseline, prompts: {style: direct, demos: 0}}
  - {name: baseline, prompts: {style: [direct, cot, phasepilot], demos: 8, overflow: drop_demos}}
  - {name: self_consistency, samples: 4, budget: {answer: 256}, sampling: {temperature: 0.7}}
  - {name: self_consistency, samples: 8, budget: {answer: 128}, sampling: {temperature: 0.7}}
  - {name: self_consistency, samples: 16, budget: {answer: 64}, sampling: {temperature: 0.7}}
  - {name: self_consistency, samples: 32, budget: {answer: 32}, sampling: {temperature: 0.7}}
  - {name: tree_of_thought, beam: 4, budget: {prompt: 2560, answer: 384}}
  - {name: tree_of_thought, beam: 8, budget: {prompt: 2560, answer: 192}}
  # The model rates its own replies, within the total. A second model would read the question again for each.
  - {name: best_of_n, samples: 5, budget: {prompt: 2560, answer: 204}}
  - {name: best_of_n, samples: 10, budget: {prompt: 2048, answer: 102}}
  - {name: rerank, samples: 4, budget: {prompt: 2560, answer: 256}}
  - name: self_consistency
    samples: 4
    prompts: {style: phasepilot, demos: 8, overflow: drop_demos}
    budget: {answer: 256}
    sampling: {temperature: 0.7}
# The total leaves no room for thinking, so a model that has it answers at once.
budget: {prompt: 3072, think: 0, answer: 1024, total: 4096}
sampling: {temperature: 0.2, top_p: 0.95}
seeds: 5
orderings: 3
