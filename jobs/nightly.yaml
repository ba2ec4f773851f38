# A regression sweep. With no `revision`, each night tests the model as it is then; the gate names a change.
name: nightly
models:
  - {id: Qwen/Qwen3-8B, gpus: 1}
tasks:
  - {name: math500}
  - {name: gsm8k, limit: 500}
methods:
  - {name: baseline}
  - {name: n_spike, threshold: [0.01, 0.1], n: [1, 3]}
  - {name: n_critique, n: 1}
budget: {think: [2048, 4096], answer: 1024}
seeds: 2
replicas: {min: 1, max: 8}
timeouts: {resources: 7200}
