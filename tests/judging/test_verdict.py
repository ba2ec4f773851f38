"""What is read from one reply."""

import pytest
from openai.types.chat import ChatCompletion

from acts_ray.engines.judge.verdict import Fault, read_verdict
from acts_ray.formats.profiles import PROFILES
from judge_server import completion, token

THINKERS = [profile for profile in PROFILES.values() if profile.open]
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final"


def read(reply, **fields):
    result = read_verdict(ChatCompletion.construct(**reply.body, **fields), 16)
    return getattr(result, "fault", result)


@pytest.mark.parametrize(
    "form",
    [
        *("X", " X\n", "X.", "**X**", "**X.**", "`X`", "(X)", "[[X]]", '"X"', "# X", r"$\boxed{X}$", "```\nX\n```"),
        *("Reply X", "Reply X is better.", "**Answer:** X", "Final answer: **X**", "The better reply is X."),
        *("X\n\nReply Y is vague.", "**X**. Reply Y is vague.", "X<|im_end|>", "<answer>X</answer>"),
        "X is better because Y is vague.",
        "<think>\n\n</think>\n\nX",
        "<think>Y</think>Reply Y is vague.\n\n**X**",
        "<think>Y</think>**Verdict: X**\n\nReply Y is vague.",
        "<think>One of them ends in </think>\nY\n</think>X",
        "<|channel|>final<|message|>X<|return|>",
        f"{ANALYSIS}Y<|end|><|start|>assistant{ANALYSIS}Y{FINAL} <|constrain|>text<|message|>X",
        "analysisY it is.assistantfinalX",
    ],
)
def test_the_forms_of_a_verdict(form):
    texts = [form.translate(str.maketrans("XY", letters)) for letters in ("AB", "BA")]
    assert [read(completion(text)) for text in texts] == [1.0, 0.0]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "**",
            "a",
            "AB",
            "A or B",
            "A/B",
            "Both",
            "Not A",
            "A?",
            "A close call.",
            "A is better at first, but B wins.",
            "Reply A is worse.",
            "A\nB",
        ),
        "A:\nclear\nB:\nclearer",
        "A. It is clear.\nB. It is clearer.",
        "**Reply A**\nIt is vague.",
        "A\nOn reflection:\nAnswer: B",
        "thought\nIt could be\nA",
        "<think>A</think>Neither.",
        "<think>A</think>**Reply A**\nIt is clear.\n**Reply B**",
    ],
)
def test_a_doubtful_answer_is_no_verdict(text):
    assert read(completion(text, {"A": 0.9, "B": 0.1})) is Fault.UNREADABLE


@pytest.mark.parametrize("profile", THINKERS, ids=lambda profile: profile.name)
def test_the_thinking_of_each_family_is_passed_over(profile):
    assert read(completion(f"{profile.open}A\n{profile.close}B")) == 0.0
    assert read(completion(f"A\n{profile.close}B")) == 0.0  # the template opened it
    assert read(completion(f"{profile.open}\nA")) is Fault.NO_ANSWER
    assert read(completion(f"{profile.open}A{profile.close}")) is Fault.NO_ANSWER


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (completion("B", reasoning="A"), 0.0),
        (completion("Reply A is vague.\nB", reasoning_content="A"), 0.0),
        (completion([{"type": "thinking", "thinking": "A"}, {"type": "text", "text": "B"}]), 0.0),
        (completion(None, reasoning="A"), Fault.NO_ANSWER),
        (completion("A", reasoning_content="A"), Fault.NO_ANSWER),
        (completion("<think>It quotes [/THINK]\nA"), Fault.NO_ANSWER),
        (completion("<think>Hm.</think>A\n<think>Or rather"), Fault.NO_ANSWER),
        (completion("analysisIt could be\nA"), Fault.NO_ANSWER),
        (completion("A", {"A": 1}, finish="length"), Fault.CUT_OFF),
        (completion("A", finish="content_filter"), Fault.ABORTED),
        (completion(7), Fault.MALFORMED),
    ],
)
def test_only_a_finished_answer_counts(reply, expected):
    assert read(reply) == expected


def test_with_no_finish_reason_the_count_of_tokens_shows_a_cut():
    reply = completion("A", finish=None)
    assert [read(reply, usage={"completion_tokens": used}) for used in (15, 16)] == [1.0, Fault.CUT_OFF]


THINKING = [token("<think>"), token("A", {"A": 0.99, "B": 0.01}), token("</think>")]
LETTER = token("A", {"A": 0.75, "B": 0.25})
DASH = [token(r"\xe2\x80") | {"bytes": [0xE2, 0x80]}, token(r"\x94") | {"bytes": [0x94]}]


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("A", [token("A", {"A": 0.4, " A": 0.2, "B\n": 0.2, "The": 0.2})], 0.75),
        (" B", [token(" B", {" B": 0.9, "The": 0.1})], 0.0),
        ("**A**", [token("**A", {"**A": 0.6, "**B": 0.2, "An": 0.2}), token("**")], 0.75),
        ("Answer: A", [token("Answer", {"Answer": 0.9, "B": 0.1}), token(":"), LETTER], 0.75),
        ("A", [*THINKING, token("\n\n"), LETTER, token("<｜end▁of▁sentence｜>")], 0.75),
        ("A\nIt is —A", [LETTER, token("\nIt is "), *DASH, token("A")], 0.75),
        ("A", THINKING, 1.0),  # the answer's own are missing
        ("A", [token("A", {"B": 0.1, "The": 0.1})], 1.0),
    ],
)
def test_the_probability_is_that_of_the_verdicts_own_token(text, tokens, expected):
    assert read(completion(text, tokens=tokens)) == pytest.approx(expected)
