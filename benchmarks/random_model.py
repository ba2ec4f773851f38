"""Writes a model with Qwen3-8B's architecture and random weights, so that a GPU can be timed with no large download.

python benchmarks/random_model.py build/random-8b

It has SmolLM2's tokenizer, which knows a third of its 151,936 tokens. Its replies are noise, and seldom end.
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen3Config

SIZES = {
    "8b": {"num_hidden_layers": 36, "hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32},
    "tiny": {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 8},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--size", choices=SIZES, default="8b", help="8b takes 16 GB; tiny is for a trial on a CPU")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(given.tokenizer)
    config = Qwen3Config(
        **SIZES[given.size],
        num_key_value_heads=8,
        head_dim=128,
        vocab_size=151_936,
        max_position_embeddings=40_960,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.lm_head.weight.data[len(tokenizer) :] /= 2  # so that the likeliest tokens are text
    model.save_pretrained(given.folder)
    tokenizer.save_pretrained(given.folder)


if __name__ == "__main__":
    main()
