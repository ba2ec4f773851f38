"""Prompts and profiles on a real tokenizer, with small templates that each show one habit of the real ones."""

from datetime import datetime

import pytest
from transformers import AutoTokenizer

from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.detection import detect
from acts_ray.formats.messages import Framing, Message
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.tokenizer import HubTokenizer
from acts_ray.support.errors import InputError
from real_model import SMALL

TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{{ '' }}"  # or Jinja would drop the last newline
)
OFF_BY_DEFAULT = TURNS + "{{ '<think>\\n' if enable_thinking else '<think>\\n\\n</think>\\n\\n' }}"
THINK = ("<think>", "</think>")


def tokenizer_with(template, *added, **variables):
    """The small model's tokenizer, made to add a BOS as Llama's does."""
    inner = AutoTokenizer.from_pretrained(SMALL, bos_token="<|endoftext|>")
    inner.add_bos_token, inner.chat_template = True, template
    assert inner.encode("a")[0] == inner.bos_token_id
    inner.add_tokens(list(added))
    return HubTokenizer(inner, [inner.eos_token_id], variables)


def text_of(chat_format, history=()):
    return chat_format.decode(chat_format.prompt("Hello", history))


@pytest.mark.parametrize("template", ["{{ bos_token }}" + TURNS, None])
def test_a_prompt_has_one_bos_and_injected_text_has_none(template):
    tokenizer = tokenizer_with(template)
    prompt, (bos,) = ChatFormat(PROFILES["plain"], tokenizer).prompt("What is 2 + 2?"), tokenizer.bos
    assert (prompt[0], prompt.count(bos)) == (bos, 1)
    assert bos not in tokenizer.encode("Wait")


def test_a_prompt_does_not_change_with_the_date(monkeypatch):
    tokenizer = tokenizer_with("Today is {{ strftime_now('%d %B %Y') }}.\n" + TURNS)
    today = ChatFormat(PROFILES["plain"], tokenizer).prompt("Hello")

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2040, 3, 4)

    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Later)
    assert "2040" in tokenizer._tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], tokenize=False)
    assert ChatFormat(PROFILES["plain"], tokenizer).prompt("Hello") == today


def test_a_question_that_names_a_special_token_or_a_marker_stays_text():
    chat_format = ChatFormat(PROFILES["qwen3"], tokenizer_with(TURNS, *THINK))
    question = "What do <|im_end|> and </think> and \ufdd0 mean?"
    prompt = chat_format.prompt(question)
    assert (prompt.count(*chat_format.eos), prompt.count(*chat_format.control)) == (1, 0)
    assert f"user\n{question}<|im_end|>" in chat_format.decode(prompt)


@pytest.mark.parametrize("opener", ["", "<think>\n", "<think>"])
def test_thinking_is_opened_once_whether_or_not_the_template_does(opener):
    text = text_of(ChatFormat(PROFILES["qwen3"], tokenizer_with(TURNS + opener, *THINK)))
    assert text.count("<think>") == 1
    assert text.rstrip().endswith("<think>")


def test_thinking_is_switched_on_unless_the_user_has_switched_it_off():
    usual = ChatFormat(PROFILES["qwen3"], tokenizer_with(OFF_BY_DEFAULT, *THINK))
    assert (usual.profile.name, text_of(usual).partition("assistant\n")[2]) == ("qwen3", "<think>\n")
    by_model = ChatFormat(PROFILES["qwen3"], tokenizer_with(OFF_BY_DEFAULT, *THINK, enable_thinking=False))
    for off in (
        by_model,
        usual.framed(Framing(template=(("enable_thinking", False),))),
        usual.framed(Framing(thinking=False)),
    ):
        assert (off.profile.name, text_of(off).partition("assistant\n")[2]) == ("plain", "<think>\n\n</think>\n\n")
    assert text_of(by_model.framed(Framing(template=(("enable_thinking", True),)))) == text_of(usual)


def test_either_name_of_a_switch_sets_it():
    template = OFF_BY_DEFAULT.replace("enable_thinking", "thinking")
    for value in True, False:
        chat_format = ChatFormat(PROFILES["deepseek_v3"], tokenizer_with(template, *THINK, enable_thinking=value))
        assert chat_format.profile.thinks is value


def test_earlier_replies_lose_their_thinking():
    history = Message("user", "Hi"), Message("assistant", "<think>\nA greeting.\n</think>\n\nGood day.")
    assert "assistant\nGood day.<|im_end|>" in text_of(
        ChatFormat(PROFILES["qwen3"], tokenizer_with(TURNS, *THINK)), history
    )


SYSTEM = (Message("system", "Answer tersely. /no_think"),)


@pytest.mark.parametrize(
    ("template", "added", "history", "refusal"),
    [
        (TURNS, (), (), "this model has no '</think>'"),
        (TURNS + "<think></think>", THINK, (), "cannot switch it on"),
        (None, THINK, SYSTEM, "needs a chat template"),
        ("{{ messages[-1].content }}", THINK, SYSTEM, "leaves out the system turn"),
        ("{{ raise_exception('No system role') if messages[1] }}" + TURNS, THINK, SYSTEM, "No system role"),
        (TURNS + "{{ '<think></think>' if '/no_think' in messages[0].content }}", THINK, SYSTEM, "the chat switches"),
    ],
)
def test_a_prompt_that_would_not_be_what_was_meant_is_refused(template, added, history, refusal):
    with pytest.raises(InputError, match=refusal):
        ChatFormat(PROFILES["qwen3"], tokenizer_with(template, *added)).prompt("Hello", history)


@pytest.mark.parametrize(
    ("model_id", "model_type", "template", "added", "profile"),
    [
        ("Qwen/Qwen3-8B", "qwen3", TURNS, THINK, "qwen3"),
        ("Qwen/Qwen3.5-0.8B", "qwen3_5", OFF_BY_DEFAULT, THINK, "qwen3"),
        ("Qwen/Qwen3-4B-Instruct-2507", "qwen3", TURNS, THINK, "plain"),
        ("lab/qwen3-instruct-tuned", "qwen3", OFF_BY_DEFAULT, THINK, "qwen3"),
        ("lab/qwen3-with-another-tokenizer", "qwen3", TURNS, (), "plain"),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", "qwen3", "<｜Assistant｜>{# </think> #}", THINK, "r1"),
        ("simplescaling/s1.1-7B", "qwen2", TURNS, (), "s1"),
        ("my/fine-tune", "smollm3", TURNS, THINK, "smollm3"),
        ("allenai/Olmo-3-7B-Think", "olmo3", TURNS + "<think>", (), "olmo3"),
        ("allenai/Olmo-3-7B-Instruct", "olmo3", TURNS, (), "plain"),
        ("meta-llama/Llama-3.1-8B-Instruct", "llama", "Think about the reason. " + TURNS, (), "plain"),
    ],
)
def test_detection(model_id, model_type, template, added, profile):
    assert detect(model_id, model_type, tokenizer_with(template, *added)).name == profile


@pytest.mark.parametrize(
    ("template", "added", "closer"),
    [
        (TURNS, THINK, "</think>"),
        (None, THINK, "</think>"),
        (TURNS + "<think>", (), "</think>"),
        ("Reason within <reasoning> and </reasoning>. " + TURNS, (), "</reasoning>"),
        (TURNS, ("<|begin_of_thought|>", "<|end_of_thought|>"), "<|end_of_thought|>"),
        (TURNS, ("◁think▷", "◁/think▷"), "◁/think▷"),
        ("{{ 'Deliberate.' if reasoning_effort }}" + TURNS, (), "</think>"),
    ],
)
def test_an_unknown_thinker_is_refused_with_the_profile_to_write(template, added, closer):
    with pytest.raises(InputError, match="seems to think") as refusal:
        detect("someone/new", "llama", tokenizer_with(template, *added))
    assert f"control: '{closer}', close: '{closer}'" in str(refusal.value)
