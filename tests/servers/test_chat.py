"""An endpoint with only a chat API runs what needs no intervention, by its own counts."""

import json

import polars as pl
import pytest
from hypothesis import given, strategies as st

import acts_ray
from acts_ray.engines.server.chat_reply import ChatReply
from acts_ray.engines.server.chat_tokenizer import ChatTokenizer, read_prompt
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Framing, Message
from acts_ray.formats.profiles import Profile
from harness_tasks import library_task
from running import acts, samples
from servers.chat_mock import ChatMock, like_gpt5
from servers.loopback import Answer, error

EFFORTS = {"template": {"reasoning_effort": ["low", "high"]}}


def billed(rows):
    return sorted(rows["prompt_tokens", "total_tokens"].rows())


@pytest.mark.parametrize(
    "settings",
    [{}, {"style": "reasoning"}, {"style": "hidden"}, {"counts_streams": False}, {"fault": like_gpt5}],
    ids=["plain", "other field", "hidden", "unstreamed", "gpt-5"],
)
def test_an_effort_sweep_has_the_servers_counts(command, tmp_path, settings):
    with ChatMock(**settings) as server:
        assert command("run", server.entry(), prompts=EFFORTS).code == 0
    rows = samples(tmp_path / "run")
    assert billed(rows) == sorted(server.billed[-12:])
    assert sorted(set(rows["think_tokens", "answer_tokens", "correct", "truncated"].rows())) == [
        *((5, 5, True, False), (60, 5, True, False))
    ]
    assert rows.filter(gold="3")["response"].to_list() == ["The answer is 3."] * 2


def test_thinking_that_is_left_in_the_text_is_not_graded(command, tmp_path):
    with ChatMock(style="tags") as server:
        assert command("run", server.entry(), budget={"think": [4, 60], "answer": 8}).code == 0
    rows = samples(tmp_path / "run")
    assert billed(rows) == sorted(server.billed[-12:])
    by_budget = rows.group_by("answer_budget").agg(
        pl.mean("correct", "truncated"), pl.col("response").str.len_chars().max()
    )
    assert sorted(by_budget.rows()) == [(12, 0, 1, 0), (68, 1, 0, 16)]


def test_nor_is_thinking_that_is_both_counted_and_left_in_the_text():
    reply = ChatReply(prompt_tokens=1, output_tokens=9, reasoning_tokens=5, finish="stop")
    reply.add({"choices": [{"delta": {"content": "<think>It is 3.</think>It is 4."}}]})
    _, whole = reply.as_tokens(limit=100)
    assert (whole.thought, "".join(whole.pieces[5:])) == (5, "It is 4.")


def test_a_reply_may_take_both_budgets_and_one_that_is_cut_off_is_drawn_anew_for_more(command, chat, tmp_path):
    assert command("run", chat.entry(), budget={"think": 20, "answer": 2}).code == 0
    cut = samples(tmp_path / "run")
    assert set(cut["think_tokens", "answer_tokens", "truncated", "correct"].rows()) == {(20, 2, True, False)}
    assert command("run", chat.entry(), budget={"think": 20, "answer": 5}).code == 0
    assert set(samples(tmp_path / "run")["total_tokens", "truncated", "correct"].rows()) == {(25, False, True)}


def test_votes_share_their_replies_with_the_baseline_and_with_later_runs(command, tmp_path):
    def vote(*counts):
        return ["baseline", {"name": "self_consistency", "samples": list(counts)}]

    with ChatMock(wrong=0.4) as server:
        assert command("run", server.entry(), methods=vote(3), seeds=4).code == 0
        assert len(server.billed) == 1 + 24 * 3
        assert command("run", server.entry(), "--report", methods=vote(2, 3, 9), seeds=4).code == 0
        assert len(server.billed) == 2 + 24 * 9
    rows = samples(tmp_path / "run").with_columns(draws=pl.col("candidates").list.len())
    assert rows.select(pl.col("think_tokens") == 20 * pl.col("draws"), pl.col("calls") == pl.col("draws")).min().row(0)
    assert rows["prompt_tokens"].unique().to_list() == [server.billed[-1][0]]
    accuracy = dict(rows.group_by("draws").agg(pl.mean("correct")).rows())
    assert accuracy[1] < accuracy[9] == 1
    shown = acts("show", tmp_path / "run", rows.filter(draws=1)["sample_id"][0]).out
    assert ("hmm" in shown, "The answer is" in shown) == (True, True)


def test_it_is_sent_the_chat_as_it_is(command, chat):
    entry = chat.entry(template={"enable_thinking": False}, options={"extra_body": {"service_tier": "flex"}})
    prompts = {"system": "Be brief.<|im_end|>", "demos": [0, 2], "template": {"reasoning_effort": "low"}}
    tasks = {"name": "modarith", "depth": 2, "modulus": 7, "limit": 1}
    assert command("run", entry, tasks=tasks, prompts=prompts, sampling={"temperature": 0.7}).code == 0
    few, many = sorted((call.body for call in chat.decodes[-2:]), key=lambda body: len(json.dumps(body["messages"])))
    assert few["messages"][0] == {"role": "system", "content": "Be brief.<|im_end|>"}
    assert [body["messages"][1]["content"].count("mod 7?") for body in (few, many)] == [1, 3]
    sent = {"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}, "service_tier": "flex"}
    assert few.items() >= (sent | {"temperature": 0.7, "top_p": 1, "top_k": -1, "max_tokens": 108}).items()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"methods": "n_spike"}, "n_spike steps into a reply"),
        ({"methods": "wait"}, "wait steps into a reply"),
        ({"methods": "rerank"}, "needs the probabilities of the tokens that it samples"),
        ({"methods": "best_of_n"}, "needs the probabilities of chosen tokens"),
        ({"methods": "no_thinking"}, "`reasoning_effort: none`"),
        ({"budget": {"total": 4000}}, "budget.total needs a prompt's length"),
        ({"sampling": {"temperature": 0}}, "temperature 0 is refused on the server of thinker"),
    ],
)
def test_what_cannot_run_there_is_refused_with_the_reason(command, changes, reason):
    with ChatMock(fault=like_gpt5) as server:
        result = command("run", server.entry(), **changes)
    assert (result.code, reason in result.err) == (2, True), result.err


def test_a_default_that_only_some_efforts_refuse_is_left_out(command):
    def picky(call, answer):
        is_refused = call.body.get("reasoning_effort") == "high" and "top_p" in call.body
        return error(400, "Unsupported parameter: 'top_p'") if is_refused else None

    with ChatMock(fault=picky) as server:
        assert command("run", server.entry(), prompts=EFFORTS).code == 0
        assert command("run", server.entry(), out="other", prompts=EFFORTS, sampling={"top_p": 0.5}).code == 3


def ending(finish, tokens):
    usage = {"prompt_tokens": 9, "completion_tokens": tokens}
    return Answer([{"choices": [{"delta": {"content": "7"}, "finish_reason": finish}], "usage": usage}])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (ending("content_filter", 1), "ended the reply with 'content_filter'"),
        (ending("length", 30), "cut the reply off after 30 tokens, within the budget of 108"),
        (ending("stop", 0), "did not count the reply's tokens"),
        (ending(None, 1), "the stream ended before the reply did"),
    ],
)
def test_a_reply_that_is_not_whole_is_a_failure_and_no_answer(command, tmp_path, answer, cause):
    with ChatMock(fault=lambda call, _: answer if "4 + 3" in str(call.body) else None) as server:
        assert command("run", server.entry()).code == 3
    (message,) = samples(tmp_path / "run")["error"].drop_nulls()
    assert message.endswith(cause)


def test_a_dropped_reply_is_asked_for_again(command, tmp_path):
    with ChatMock() as server:
        server.fault = lambda call, answer: Answer(answer.body, cut_after=9) if len(server.decodes) in (3, 4) else None
        assert command("run", server.entry()).code == 0
    assert set(samples(tmp_path / "run")["total_tokens", "correct"].rows()) == {(25, True)}


def test_a_task_of_lm_eval_gets_its_turns_and_its_stop_strings(command, chat, tmp_path):
    file = library_task(tmp_path, "gsm8k", num_fewshot=1, generation_kwargs={"until": ["."]})
    result = command("run", chat.entry(), tasks={"lm_eval": file.name})
    assert result.code == 0, result.err
    assert [turn["role"] for turn in chat.decodes[-1].body["messages"]] == ["user", "assistant", "user"]
    rows = samples(tmp_path / "run")
    assert set(rows["response"]) == {"The answer is 1"} and len(rows) == 12
    assert sum("Question:" in json.dumps(call.body) for call in chat.decodes) == 6
    refused = command("plan", chat.entry(), tasks={"lm_eval": file.name, "apply_chat_template": False})
    assert refused.code == 2 and "sends text to be continued" in refused.err


def test_generate(chat):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    (reply,) = acts_ray.generate(chat.entry(), [[*turns, {"role": "user", "content": "What is 2 + 5?"}]])
    assert (reply.text, reply.thinking[-3:], reply.prompt_tokens, reply.think_tokens) == (
        "The answer is 7.",
        "99 ",
        14,
        20,
    )
    assert chat.decodes[-1].body["messages"][:2] == turns


TEXTS = st.lists(st.sampled_from(["<|im_start|>", "<|im_end|>", "<think>", "\n", "é😀", "settings", " a"]), min_size=1)


@given(system=TEXTS.map("".join), question=TEXTS.map("".join), effort=TEXTS.map("".join))
def test_any_chat_passes_through_the_tree_unchanged(system, question, effort):
    framing = Framing(system=system, template=(("reasoning_effort", effort),))
    prompt = ChatFormat(Profile("chat"), ChatTokenizer(), framing).prompt(question)
    assert read_prompt(prompt) == ([Message("system", system), Message("user", question)], {"reasoning_effort": effort})


@given(st.text("ab "), st.text("cd", min_size=1), st.integers(0, 30), st.integers(1, 30))
def test_a_reply_keeps_its_text_and_its_count(thinking, answer, thought, answered):
    reply = ChatReply(prompt_tokens=1, output_tokens=thought + answered, reasoning_tokens=thought, finish="stop")
    reply.add({"choices": [{"delta": {"reasoning": thinking, "content": answer}}]})
    tokens, whole = reply.as_tokens(limit=100)
    assert len(tokens) == len(whole.pieces) == thought + answered
    assert "".join(whole.pieces[whole.thought :]) == answer
    assert whole.thought == thought or not thought
