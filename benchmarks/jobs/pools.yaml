# Fifty policies on recorded traces of Qwen3-8B, from github.com/zhengkid/AutoTTS. Put its three files beside this one.
pools: {path: [aime24.json, aime25.json, hmmt25.json], model: Qwen3-8B, grader: math}
seeds: 100
methods:
  - baseline
  - {name: baseline, budget: {think: [2000, 4000, 8000, 16000]}}
  - {name: answer_agreement, every: 500, n: [3, 6, 12]}
  - {name: self_consistency, samples: [2, 4, 8, 16, 32, 64]}
  - {name: adaptive_consistency, samples: [8, 16, 32, 64], confidence: [0.8, 0.9, 0.95]}
  - {name: window_consistency, samples: [16, 64], window: [4, 8]}
  - {name: short_m, samples: [4, 8, 16], m: [1, 3]}
  - {name: parallel_probe, samples: [8, 16, 32, 64], stable: [20, 40]}
  - {name: [self_consistency, adaptive_consistency], samples: 16, each: {name: answer_agreement, every: 500, n: [3, 6, 12]}}
