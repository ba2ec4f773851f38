"""Bare `LLM.generate`, with the signal or without. It imports none of our code, nor its defaults."""

import json
import sys
from pathlib import Path
from time import perf_counter

from vllm import LLM, SamplingParams


def main(file: Path) -> None:
    given = json.loads(file.read_text())
    llm, prompts = LLM(**given["engine"]), [{"prompt_token_ids": ids} for ids in given["prompts"]]
    signal = {"logprob_token_ids": given["watch"], "detokenize": False} if given["with_signal"] else {}
    sampling = given["sampling"] | signal
    llm.generate({"prompt_token_ids": [0]}, SamplingParams(**sampling | {"max_tokens": 8}, seed=0), use_tqdm=False)
    params, start = [SamplingParams(**sampling, seed=seed) for seed in given["seeds"]], perf_counter()
    outputs = llm.generate(prompts, params, use_tqdm=False)
    file.write_text(str(sum(len(output.outputs[0].token_ids) for output in outputs) / (perf_counter() - start)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
