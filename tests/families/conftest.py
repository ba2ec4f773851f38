"""Model folders with each family's real chat template, on the closest real vocabulary, and with no real weights."""

import json
from typing import NamedTuple

import pytest
from tokenizers import AddedToken, Tokenizer

from shared_data import DATA
from vocabularies import FOLDER


class Family(NamedTuple):
    profile: str
    vocabulary: str
    eos: str
    special: str = ""  # the tokens that the vocabulary lacks, with spaces between them
    unmarked: str = ""  # the same, of those that the maker does not mark as special
    bos: str | None = None


_CHATML, _THINK = "<|im_start|> <|im_end|>", "<think> </think>"
_DEEPSEEK = {"eos": "<｜end▁of▁sentence｜>", "bos": "<｜begin▁of▁sentence｜>"}
_HARMONY = "<|start|> <|end|> <|message|> <|channel|> <|return|> <|call|> <|constrain|>"
_MISTRAL = "<s> </s> [INST] [/INST] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [THINK] [/THINK]"
FAMILIES = {
    **{
        name: Family("qwen3", "qwen", "<|im_end|>", _CHATML, _THINK)
        for name in ("qwen3", "qwen3_5_think", "qwen3_5_nothink")
    },
    "deepseek_r1_distill": Family("r1", "qwen", unmarked=f"<｜User｜> <｜Assistant｜> {_THINK}", **_DEEPSEEK),
    "deepseek_v3_1": Family("deepseek_v3", "deepseek", **_DEEPSEEK),
    "gpt_oss": Family("gpt_oss", "o200k", "<|return|>", _HARMONY),
    "gemma4": Family("gemma4", "gemma4", "<turn|>", bos="<bos>"),
    "olmo3_think": Family("olmo3", "cl100k", "<|endoftext|>", _CHATML),
    "ministral3_reasoning": Family("mistral", "tekken", "</s>", _MISTRAL, bos="<s>"),
    "nemotron_3_nano": Family("nemotron", "tekken", "<|im_end|>", _CHATML, _THINK),
    "glm4_7": Family("glm", "cl100k", "<|user|>", "[gMASK] <sop> <|system|> <|user|> <|assistant|>", _THINK),
    "seed_oss": Family("seed_oss", "qwen", "<seed:eos>", "<seed:bos> <seed:eos>", "<seed:think> </seed:think>"),
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    """Its template's name, its profile's, and a folder whose name and model type say nothing of either."""
    name, known = request.param, FAMILIES[request.param]
    template, vocabulary = DATA / "chat-templates" / f"{name}.jinja", FOLDER / f"{known.vocabulary}.json"
    if not template.is_file():
        pytest.skip("no chat templates: point ACTS_TEST_DATA at a data folder")
    if not vocabulary.is_file():
        pytest.skip("no vocabularies: `make test` fetches them")
    tokenizer, folder = Tokenizer.from_file(str(vocabulary)), tmp_path_factory.mktemp("checkpoint")
    tokenizer.add_special_tokens(known.special.split())
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in known.unmarked.split()])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "TokenizersBackend", "eos_token": known.eos, "bos_token": known.bos}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "chat_template.jinja").write_bytes(template.read_bytes())
    config = {"model_type": "llama", "max_position_embeddings": 8192, "eos_token_id": None}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").touch()
    return name, known.profile, folder
