"""An end marker of several tokens, however the model spells it."""

from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from acts_ray.engines.registry import load_tokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import Profile
from acts_ray.methods.registry import METHODS
from real_model import resolve
from reciter import recite

PROFILE = Profile("custom", open="<think>", control=("</think>",), close="</think>")


@pytest.fixture(scope="module")
def chat_format():
    return ChatFormat(PROFILE, load_tokenizer(resolve(engine="torch").spec))


def spelled(chat_format, text, cuts):
    ends = sorted({0, len(text), *(cut % len(text) for cut in cuts)})
    return [token for start, end in pairwise(ends) for token in chat_format.encode(text[start:end])]


@given(
    st.lists(st.sampled_from(["a", " b.", "</div>", "</thin", "<", "</", "</think ", "think>"]), max_size=6).map(
        "".join
    ),
    st.sets(st.integers(0, 99)),
)
def test_only_the_whole_marker_ends_the_thinking(chat_format, thought, cuts):
    text = f"{thought}</think>Four."
    tokens = spelled(chat_format, text, cuts)
    run, candidate, whole = recite(chat_format, lambda _: tokens, METHODS["baseline"])
    assert (candidate.text, run.outcome.stop_reason) == (text.partition("</think>")[2].strip(), "model")
    assert "<think>" + text in whole
    assert run.usage.think_tokens + run.usage.answer_tokens == len(tokens) + 1


def test_a_closing_tag_is_no_spike(chat_format):
    run, _, whole = recite(chat_format, lambda _: "It is <b>4</b>, surely</think>Four.", METHODS["n_spike"])
    assert "surely</think>Four." in whole
    assert [event.kind for event in run.usage.events] == ["attempt", "stop"]


def test_wait_replaces_the_marker_and_keeps_what_shared_its_first_token(chat_format):
    assert chat_format.pieces(chat_format.encode("<b></think>"))[2] == "></"
    _, _, whole = recite(chat_format, lambda done: "</think>Four." if done else "<b></think>Four.", METHODS["wait"])
    assert "<think><b>Wait</think>Four." in whole


def test_a_marker_that_starts_within_the_budget_is_the_models_own_end(chat_format):
    outcomes = [
        recite(chat_format, lambda done: "Four." if done else "two two</think>Four.", METHODS["baseline"], think=think)[
            0
        ]
        for think in (2, 3)
    ]
    assert [run.outcome.stop_reason for run in outcomes] == ["budget", "model"]
