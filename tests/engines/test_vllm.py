"""What is particular to vLLM."""

import json
from importlib import resources
from types import SimpleNamespace

import pytest

from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.registry import load_engine
from acts_ray.formats.sampling import Sampling
from real_model import SMALL, resolve, spec_of

pytestmark = pytest.mark.vllm


def test_each_fork_of_a_sliding_window_model_is_served_from_the_cache(tmp_path):
    from transformers import AutoTokenizer

    from heads.tiny import tiny_model

    layers = {"sliding_window": 128, "layer_types": ["sliding_attention", "full_attention"] * 2}
    model = tiny_model("gemma3_text", 49152, head_dim=64, hidden_size=64, initializer_range=0.02, **layers)
    model.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path)
    model = resolve(tmp_path, engine="vllm", dtype="float32", profile="prompted")

    async def forks(think):
        await think.until(position=400)
        bookmark = think.copy()
        for position in 600, 900, 1200:
            await think.until(position=position)
            await think.critique()
            think.fork()
        await bookmark.answer()
        return await think.answer()

    engine = load_engine(spec_of(model, 2048), model.chat_format)
    call = Call(method=forks, settings={}, sampling=Sampling(), think=1300, answer=2)
    job = TreeJob(key="k", prompt=model.chat_format.prompt("Go on. " * 20), calls=[call])
    (tree_run,) = Runner(engine, model.chat_format, 2048).run([job])
    engine.close()
    assert not tree_run.policies[0].error
    later = list(tree_run.tree.new_segments())[2:]
    # What a fork writes itself was never decoded, so no cache can hold it.
    shares = [row["cached_tokens"] / (row["submitted_tokens"] - len(row["injected"])) for row in later]
    assert len(shares) >= 8 and min(shares) >= 0.9, shares


def test_a_model_with_mistrals_own_tokenizer_file_keeps_its_chat_template(tmp_path):
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path)
    (tmp_path / "tekken.json").write_bytes((resources.files("mistral_common") / "data/tekken_240911.json").read_bytes())
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mistral"}))
    (tmp_path / "model.safetensors").touch()
    assert type(AutoTokenizer.from_pretrained(tmp_path)).__name__ == "MistralCommonBackend"
    chat_format = resolve(tmp_path, engine="vllm").chat_format
    assert chat_format.decode(chat_format.prompt("Hi")).endswith("user\nHi<|im_end|>\n<|im_start|>assistant\n")


def test_the_gpus_presence_penalty_counts_the_reply_and_the_drafts_before_each_row():
    """Its model runner needs a GPU, so this hands it the batch that the runner would."""
    import numpy as np
    import torch
    from vllm.v1.worker.gpu.sample.logits_processor.interface import LogitsContext

    from acts_ray.engines.vllm.presence import Presence

    committed = torch.tensor([[1, 2, 3, 3, 10**6, -1], [5, 6, 7, -1, -1, -1]], dtype=torch.int32)
    states = SimpleNamespace(device="cpu", max_num_reqs=2, all_token_ids=SimpleNamespace(gpu=committed))
    presence = Presence(None, states)
    assert presence.add_request(0, SimpleNamespace(extra_args={"presence": (1.5, 1)}))
    assert not presence.add_request(1, SimpleNamespace(extra_args=None))
    presence.apply_staged_writes()
    context = LogitsContext(
        expanded_idx_mapping=torch.tensor([1, 0, 0]),
        idx_mapping=torch.tensor([1, 0]),
        idx_mapping_np=np.array([1, 0]),
        expanded_local_pos=torch.tensor([0, 0, 1]),
        input_ids=torch.tensor([7, 3, 4]),
        pos=torch.tensor([2, 3, 4]),
        seq_lens_upper_bound_np=np.array([3, 5]),
    )
    logits = presence.apply(torch.zeros(3, 8), context)
    assert [row.nonzero().flatten().tolist() for row in logits] == [[], [2, 3], [2, 3, 4]]
    assert set(logits.flatten().tolist()) == {0.0, -1.5}
    assert committed[0, 4] == 10**6
