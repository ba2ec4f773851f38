# ACTS Table 4: 48 end-of-sequence policies and budgets on AlpacaEval. Needs OPENAI_API_KEY, or another judge.
name: acts-table4
models:
  - {id: meta-llama/Llama-3.1-8B-Instruct}
tasks:
  - name: alpacaeval
    judge: {url: "https://api.openai.com/v1", model: gpt-4-turbo}
methods:
  - {name: baseline, watch: eos}
  - {name: accumulated, total: [0.01, 0.1, 0.5], watch: eos}
  - {name: last_interval, threshold: [1e-5, 1e-3, 0.1], watch: eos}
  - {name: n_spike, threshold: [1e-5, 1e-3, 0.1], n: [1, 3, 5], watch: eos}
budget: {answer: [256, 512, 1024]}
