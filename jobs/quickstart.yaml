# A first tune on a small model: what is the cheapest way to do as well as a majority vote of eight replies?
name: quickstart
models: HuggingFaceTB/SmolLM2-135M-Instruct
tasks: {name: sums, size: 300}
prompts: raw
sampling: {temperature: 0.7}
budget: {answer: 32}
methods:
  - {name: self_consistency, samples: [8, 4]}
  - {name: adaptive_consistency, samples: 8, confidence: [0.8, 0.9]}   # stops drawing once the replies agree
  - {name: baseline, sampling: {temperature: 0}, label: one greedy reply}
tune: {baseline: self_consistency(samples=8), max_loss: 0.1}
