"""Prompts and profiles on real tokenizers."""

from datetime import datetime

import pytest
from transformers import AutoTokenizer

from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES, detect
from acts_ray.formats.tokenizer import HubTokenizer
from acts_ray.support.errors import InputError
from real_model import SMALL

TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def tokenizer_with(template, *, thinking=False, **arguments):
    """The small model's tokenizer, made to add a BOS as Llama's does."""
    inner = AutoTokenizer.from_pretrained(SMALL, bos_token="<|endoftext|>")
    inner.add_bos_token, inner.chat_template = True, template
    assert inner.encode("a")[0] == inner.bos_token_id
    if thinking:
        inner.add_tokens(["<think>", "</think>"])
    return HubTokenizer(inner, [inner.eos_token_id], arguments), inner.bos_token_id


@pytest.mark.parametrize("template", ["{{ bos_token }}" + TURNS, None])
def test_a_prompt_has_one_bos_and_injected_text_has_none(template):
    tokenizer, bos = tokenizer_with(template)
    prompt = ChatFormat(PROFILES["plain"], tokenizer).prompt("What is 2 + 2?")
    assert (prompt[0], prompt.count(bos)) == (bos, 1)
    assert bos not in tokenizer.encode("Wait")


def test_a_prompt_does_not_change_with_the_date(monkeypatch):
    tokenizer, _ = tokenizer_with("Today is {{ strftime_now('%d %B %Y') }}.\n" + TURNS)
    today = tokenizer.prompt("Hello")

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2040, 3, 4)

    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Later)
    assert "2040" in tokenizer._tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], tokenize=False)
    assert tokenizer.prompt("Hello") == today


def test_a_question_that_names_a_special_token_stays_text():
    tokenizer, _ = tokenizer_with(TURNS)
    question = "What does <|im_end|> mean?"
    prompt = tokenizer.prompt(question)
    assert prompt.count(tokenizer.eos[0]) == 1
    assert tokenizer.decode(prompt) == tokenizer.chat([question])


@pytest.mark.parametrize("opener", ["", "<think>\n", "<think>"])
def test_thinking_is_opened_once_whether_or_not_the_template_does(opener):
    tokenizer, _ = tokenizer_with(TURNS + opener, thinking=True)
    text = tokenizer.decode(ChatFormat(PROFILES["qwen3"], tokenizer).prompt("Hello"))
    assert text.count("<think>") == 1
    assert text.rstrip().endswith("<think>")


def test_a_profile_whose_token_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="'</think>' is not one token"):
        ChatFormat(PROFILES["qwen3"], tokenizer_with(TURNS)[0])


@pytest.mark.parametrize(
    ("model_id", "model_type", "template", "thinking", "profile"),
    [
        ("Qwen/Qwen3-8B", "qwen3", TURNS, True, "qwen3"),
        ("Qwen/Qwen3-4B-Instruct-2507", "qwen3", TURNS, True, "plain"),
        ("Qwen/Qwen3-8B", "qwen3", TURNS + "<think>\n\n</think>\n\n", True, "plain"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "qwen3", "<｜Assistant｜>", True, "r1"),
        ("simplescaling/s1.1-7B", "qwen2", TURNS, False, "s1"),
        ("my/fine-tune", "smollm3", TURNS, True, "smollm3"),
        ("meta-llama/Llama-3.1-8B-Instruct", "llama", TURNS, False, "plain"),
        ("someone/thinker", "llama", TURNS, True, None),
    ],
)
def test_detection(model_id, model_type, template, thinking, profile):
    assert detect(model_id, model_type, tokenizer_with(template, thinking=thinking)[0]) == profile
