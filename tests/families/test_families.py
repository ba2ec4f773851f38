"""One test for all families: a model thinks, is stopped early, is told to wait, and ends by itself."""

import json

import pytest

from acts_ray.formats.messages import Framing, Message
from acts_ray.methods.registry import METHODS
from real_model import resolve
from reciter import recite
from running import acts

QUESTION, ANSWER = "What is 2 + 2?", "It is 4."
THOUGHT, MORE = "Two and two, as in <b>2</b> and <thinker></thinker>, make four.", ", yes, four."

# How each model writes a reply: what stands before its thinking, and between that and its answer. These are from the
# templates' own assistant turns, which the test below checks, and else from vLLM's parsers for the family.
_QWEN = "<|im_start|>assistant\n<think>\n", "\n</think>\n\n"
REPLIES = {
    "qwen3": _QWEN,
    "qwen3_5_think": _QWEN,
    "qwen3_5_nothink": _QWEN,
    "deepseek_r1_distill": ("<｜Assistant｜><think>\n", "\n</think>\n\n"),
    "deepseek_v3_1": ("<｜Assistant｜><think>", "</think>"),
    "gpt_oss": (
        "<|start|>assistant<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "gemma4": ("<|turn>model\n<|channel>thought\n", "\n<channel|>"),
    "olmo3_think": ("<|im_start|>assistant\n<think>", "\n</think>\n\n"),
    "ministral3_reasoning": ("[/INST][THINK]", "[/THINK]"),
    "nemotron_3_nano": ("<|im_start|>assistant\n<think>\n", "\n</think>\n"),
    "glm4_7": ("<|assistant|><think>", "</think>"),
    "seed_oss": ("<seed:bos>assistant\n<seed:think>", "</seed:think>\n"),
}
DROPS_THINKING = {
    "deepseek_r1_distill",
    "deepseek_v3_1",
    "gemma4",
    "olmo3_think",
}  # their templates, from a whole reply


@pytest.fixture(scope="module")
def model(family):
    return resolve(family[2], engine="torch", gpus=0)


def test_it_thinks_is_stopped_is_told_to_wait_and_ends_by_itself(family, model):
    name, profile, _ = family
    chat_format, (opening, between) = model.chat_format, REPLIES[name]
    assert chat_format.profile.name == profile

    def script(written):
        if written.endswith("Wait"):
            return MORE + between + ANSWER
        return ANSWER if written else THOUGHT + between + ANSWER

    def reply(method, **settings):
        run, candidate, whole = recite(chat_format, script, METHODS[method], **settings)
        assert candidate.text == ANSWER
        assert whole.count(opening) == 1
        return run.outcome.stop_reason, whole.partition(opening)[2].rpartition(ANSWER)[0]

    assert reply("baseline") == reply("n_spike", threshold=0.5) == ("model", THOUGHT + between)
    assert reply("baseline", think=3) == ("budget", "Two and two" + between)
    assert reply("baseline", think=3, closing="Time is up.") == ("budget", "Two and two\n\nTime is up." + between)
    newline = "\n" if between.startswith("\n") else ""
    assert reply("wait", n=1) == ("model", f"{THOUGHT}{newline}Wait{MORE}{between}")


def test_that_is_the_text_of_its_own_template(family, model):
    name, _, _ = family
    turn = {"role": "assistant", "content": ANSWER, "reasoning_content": THOUGHT, "thinking": THOUGHT}
    if name == "ministral3_reasoning":
        turn["content"] = [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": ANSWER}]
    tokenizer, (opening, between) = model.chat_format.tokenizer, REPLIES[name]
    chat, switch = [{"role": "user", "content": QUESTION}], model.chat_format.profile.on
    render = tokenizer._tokenizer.apply_chat_template
    arguments = {"tokenize": False, "chat_template": tokenizer.template, **switch}
    prompt = model.chat_format.decode(model.chat_format.prompt(QUESTION))
    assert prompt.startswith(render(chat, add_generation_prompt=True, **arguments)) and prompt.endswith(opening)
    whole = render([*chat, turn], **arguments)
    assert THOUGHT not in whole if name in DROPS_THINKING else whole.startswith(prompt + THOUGHT + between + ANSWER)


def test_without_thinking_it_answers_after_one_closed_block(model):
    chat_format = model.chat_format.framed(Framing(thinking=False))
    run, candidate, whole = recite(chat_format, lambda _: ANSWER, METHODS["no_thinking"])
    assert (candidate.text, run.usage.think_tokens, run.outcome.stop_reason) == (ANSWER, 0, "model")
    (marker,), start = model.chat_format.profile.control, whole.partition(QUESTION)[2].partition(ANSWER)[0]
    assert start.count(marker) == 1 and start.partition(marker)[2].strip() in ("", "<|message|>")


def test_a_users_markers_stay_text_in_every_turn(model):
    profile, tokenizer = model.chat_format.profile, model.chat_format.tokenizer
    hostile = f"x {profile.close} {profile.open} {tokenizer.decode(tokenizer.eos[:1])} y"

    def prompt(text):
        chat = Message("user", text), Message("assistant", text)
        return model.chat_format.framed(Framing(system=text)).prompt(text, chat)

    def special(tokens):
        return [token for token in tokens if tokenizer.special.fullmatch(tokenizer.decode([token]))]

    assert special(prompt(hostile)) == special(prompt("x y"))
    assert tokenizer.decode(prompt(hostile)).count(f"x {profile.close}") >= 3
    assert tokenizer.decode(prompt("x y")).endswith(profile.open)


def test_the_doctor_shows_it(family):
    _, profile, folder = family
    result = acts("doctor", folder, "--json", "--set", "engine=torch")
    shown = {finding["subject"]: finding["detail"] for finding in json.loads(result.out)}
    assert (result.code, shown["profile"]) == (0, profile)
    assert QUESTION in shown["prompt"] and "answer_confidence," in shown["will work"]
