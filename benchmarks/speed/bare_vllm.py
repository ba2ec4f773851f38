"""Bare `LLM.generate`, without the signal and then with it. It imports none of our code, nor its defaults."""

import json
import sys
from pathlib import Path
from time import perf_counter

from vllm import LLM, SamplingParams


def main(file: Path) -> None:
    given = json.loads(file.read_text())
    llm, prompts, speeds = LLM(**given["engine"]), [{"prompt_token_ids": ids} for ids in given["prompts"]], []
    for more in {}, {"logprob_token_ids": given["watch"], "detokenize": False}:
        warm_up = SamplingParams(**given["sampling"] | more | {"max_tokens": 8}, seed=0)
        llm.generate({"prompt_token_ids": [0]}, warm_up, use_tqdm=False)
        llm.reset_prefix_cache()
        params, start = (
            [SamplingParams(**given["sampling"], **more, seed=seed) for seed in given["seeds"]],
            perf_counter(),
        )
        outputs = llm.generate(prompts, params, use_tqdm=False)
        speeds.append(sum(len(output.outputs[0].token_ids) for output in outputs) / (perf_counter() - start))
    file.write_text(json.dumps(speeds))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
