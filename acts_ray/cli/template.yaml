# Only `models` and `tasks` are required. A list where one value belongs is an axis, and axes multiply.
name: my-sweep                 # results go to runs/my-sweep; running the job again resumes it

models:
  - id: HuggingFaceTB/SmolLM2-135M-Instruct   # a Hub id or a folder; `sim` tries the job with no model
    profile: prompted          # gives any chat model a thinking phase; leave it out for a reasoning model
    # engine: auto             # vllm if it is installed, else torch
    # gpus: 1                  # for each replica
    # url: http://localhost:8000   # a server that has it: vLLM, SGLang, llama.cpp or any chat endpoint

tasks:                         # `acts list` shows them all
  - {name: modarith, depth: 1, limit: 16}
  # - {name: gsm8k, limit: 100}
  # - {name: mine, path: mine.csv, input: question, target: answer, grader: number}

prompts:
  - {style: cot, demos: 2}     # cot, direct, raw or phasepilot; try demos: [0, 2, 4]
  # - {style: raw, system: Be brief., template: {reasoning_effort: [low, high]}}

methods:                       # they share the tokens that they have in common, so more cost little
  - {name: baseline}
  - {name: baseline, budget: {think: [32, 64]}}             # smaller caps on the thinking
  - {name: answer_confidence, min_confidence: [0.8, 0.95]}  # stop once a trial answer is confident
  - {name: self_consistency, samples: 3}                    # a majority vote

budget: {think: 128, answer: 32}              # tokens
# sampling: {temperature: 0.6, top_p: 0.95}   # default: the model's own
seeds: 1
# orderings: 3                 # of the demonstrations
# replicas: {min: 1, max: 8}
