# ACTS Table 5: 51 end-of-thinking policies and budgets on MATH-500.
name: acts-table5
models:
  - {id: simplescaling/s1.1-7B}
tasks: [math500]
methods:
  # The paper's greedy rows seem to give no answer at the budget. Set `true` for a fairer baseline.
  - {name: baseline, force_answer: false}
  - {name: accumulated, total: [0.1, 1, 3]}
  - {name: last_interval, threshold: [0.01, 0.1, 0.5]}
  - {name: n_spike, threshold: [0.01, 0.1, 0.5], n: [1, 3, 5]}
  - {name: self_critique}
budget: {think: [2048, 4096, 8192], answer: 4096}
