"""Sweeps on vLLM's and llama.cpp's own servers, beside the torch engine. All run in float32."""

import json
import threading
from array import array
from contextlib import closing

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_ray.engines.base import Request
from acts_ray.engines.registry import load_engine
from acts_ray.engines.server.api import seed_of
from acts_ray.formats.messages import Message
from acts_ray.formats.sampling import Sampling
from clusters.nodes import until
from real_model import SMALL, resolve
from running import acts, job_file, samples, trace_tokens
from servers.gateway import Gateway
from servers.real import KEY

pytestmark = pytest.mark.server

QUESTIONS = ["What is 2 + 2?", "What is 10 - 3? Be brief.", "Repeat this: 😀😀😀 1", "Name a number from 1 to 5."]
SWEEP = {
    "tasks": {"name": "mine", "path": "mine.jsonl", "input": "q", "target": "a", "grader": "number"},
    "prompts": "raw",
    "methods": ["baseline", "wait", {"name": ["n_spike", "self_critique", "fork"], "threshold": 0.02}],
    "budget": {"think": 32, "answer": 8},
    "sampling": {"temperature": 0},
}
SAME = ["label", "instance_id", "response", "prompt_tokens", "think_tokens", "answer_tokens", "probe_tokens", "calls"]

both = pytest.mark.parametrize("name", ["vllm", "llama.cpp"])


def run(folder, model, *arguments, verb="run", **changes):
    (folder / "mine.jsonl").write_text("".join(json.dumps({"q": each, "a": 4}) + "\n" for each in QUESTIONS))
    own = ["--local", "--out", folder / "run"] if verb == "run" else []
    return acts(verb, job_file(folder, **SWEEP | {"models": model} | changes), *own, *arguments)


def outcomes(folder):
    return samples(folder / "run").sort(SAME)[SAME]


def branches(folder):
    """Each branch's tokens and what was watched, by the question and the way to it."""
    rows = pl.read_parquet(folder / "run/traces/*.parquet").sort("start")
    lists = pl.col("tokens", "watched", "injected").explode().drop_nulls()
    joined = (
        rows.group_by("branch_id")
        .agg(pl.first("parent_id", "offset", "kind"), lists)
        .rows_by_key("branch_id", named=True, unique=True)
    )

    def way(branch):
        return (
            *(way(joined[branch["parent_id"]]) if branch["parent_id"] else ()),
            branch["offset"],
            *branch["injected"],
        )

    return {way(branch): branch for branch in joined.values()}


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    assert run(folder, {"id": SMALL, "engine": "torch", "profile": "prompted"}, "--no-report").code == 0
    assert outcomes(folder).group_by("instance_id").agg(pl.n_unique("think_tokens"))["think_tokens"].max() > 1
    return folder


def assert_agrees(folder, in_process, hidden):
    """A signal may be `hidden` up to that size. A question's choices never are."""
    assert_frame_equal(outcomes(folder), outcomes(in_process))
    found = branches(folder)
    for way, expected in branches(in_process).items():
        assert found[way]["tokens"][: len(expected["tokens"])] == expected["tokens"]
        for value, exact in zip(found[way]["watched"], expected["watched"], strict=False):
            is_hidden = not value and exact <= hidden and expected["kind"] != "critique"
            assert is_hidden or value == pytest.approx(exact, rel=5e-3)


@both
def test_a_greedy_sweep_agrees_with_the_engine_in_process(name, real_servers, in_process, tmp_path):
    result = run(tmp_path, real_servers(name).entry(profile="prompted"))
    assert result.code == 0, result.err
    assert_agrees(tmp_path, in_process, hidden=0 if name == "vllm" else 1 / 101)


def test_an_older_vllm_gives_its_likeliest_tokens_and_exact_ratings(real_servers, in_process, tmp_path):
    paths = ["/v1/models", "/v1/completions"]
    with Gateway(real_servers("vllm"), paths=paths, without=["logprob_token_ids"]) as older:
        entry = older.entry(profile="prompted")
        assert "may hide one under 0.048" in run(tmp_path, entry, verb="plan").err
        methods = {"name": "self_critique", "threshold": 0.05}
        assert run(tmp_path, entry, "--no-report", methods=methods).code == 0
    expected = branches(in_process)
    critiques = [
        (each, expected[way])
        for way, each in branches(tmp_path).items()
        if each["kind"] == "critique" and way in expected
    ]
    assert critiques
    for found, exact in critiques:
        assert found["watched"] == pytest.approx(exact["watched"], rel=5e-3)


@pytest.mark.parametrize(
    ("method", "refusal"),
    [
        ({"name": "n_spike", "threshold": 1e-3}, "set `options: {top_logprobs: 1000}`"),
        ("accumulated", "needs the exact signal"),
        ("prophet_lookback", "needs the exact signal"),
    ],
)
def test_llama_cpp_refuses_what_its_likeliest_tokens_cannot_show(real_servers, tmp_path, method, refusal):
    server = real_servers("llama.cpp")
    assert refusal in run(tmp_path, server.entry(), verb="plan", methods=method).err
    wider = run(tmp_path, server.entry(options={"top_logprobs": 1000}), verb="plan", methods=method)
    assert (wider.code == 0) == ("top_logprobs" in refusal)


def test_llama_cpps_own_tokenizer_is_the_models(real_servers):
    entry = real_servers("llama.cpp").entry()
    theirs, ours = resolve(entry.pop("id"), **entry).chat_format, resolve(engine="torch").chat_format
    history = (Message("user", "é😀 <|im_end|>"), Message("assistant", " 12\n\n"))
    assert theirs.eos == ours.eos
    assert theirs.prompt("What is 2 + 2?") == ours.prompt("What is 2 + 2?")
    prompt = theirs.prompt("And?", history)
    assert (theirs.decode(prompt), prompt.count(2)) == (ours.decode(ours.prompt("And?", history)), 4)


def test_a_token_that_llama_cpp_leaves_out_of_its_stream_is_the_one_that_it_drew(real_servers):
    """To draw again instead would make the characters of several tokens rarer."""
    server = real_servers("llama.cpp")
    entry, chat_format = server.entry(), resolve(engine="torch").chat_format
    prompt, found, drawn = array("i", chat_format.encode("😀" * 4)), [], []
    with closing(load_engine(resolve(entry.pop("id"), **entry).spec, chat_format)) as engine:
        for seed in range(8):
            engine.add(request := Request(seed, prompt, len(prompt), seed, 0, 1, Sampling(), (2,), frozenset()))
            found += until(lambda: engine.step(1.0), "a token")[0].tokens
            body = {"prompt": list(prompt), "n_predict": 1, "seed": seed_of(request), "return_tokens": True}
            body |= {
                "samplers": ["temperature", "min_p", "top_k", "top_p"],
                "temperature": 1,
                "min_p": 0,
                "top_k": 0,
                "top_p": 1,
            }
            reply = httpx.post(f"{server.url}/completion", json=body, headers={"Authorization": f"Bearer {KEY}"})
            drawn += reply.json()["tokens"]
    assert found == drawn
    assert 0 < found.count(prompt[0]) < 8


@both
def test_the_chat_api_alone_gives_the_same_replies_and_counts(name, real_servers, tmp_path):
    server, found = real_servers(name), []
    with Gateway(server, paths=["/v1/models", "/v1/chat/completions"]) as gateway:
        for entry in server.entry(), gateway.entry():
            (folder := tmp_path / str(len(found))).mkdir()
            result = run(folder, entry, "--no-report", methods="baseline", budget={"think": 0, "answer": 24})
            assert result.code == 0, result.err
            found.append(outcomes(folder))
    assert "a chat endpoint" in result.err
    assert_frame_equal(*found)


@both
def test_a_wrong_key_name_or_tokenizer(name, real_servers, tmp_path):
    server = real_servers(name)
    for changes, cause in [
        ({"api_key_env": None}, "HTTP 401"),
        ({"id": "other"}, "serves no such model"),
        ({"tokenizer": "openai-community/gpt2"}, "is not the tokenizer of the server's model"),
    ]:
        result = run(tmp_path, server.entry(**changes))
        assert (result.code, len(result.err.splitlines()), cause in result.err) == (2, 1, True), result.err


@both
def test_a_run_survives_its_server_being_killed_and_restarted(name, real_servers, in_process, tmp_path):
    server = real_servers(name)

    def restart():
        until(lambda: list(tmp_path.glob("run/samples/*.parquet")), "the first samples")
        server.kill()
        server.start()

    (saboteur := threading.Thread(target=restart)).start()
    result = run(tmp_path, server.entry(profile="prompted", max_batch=1), "--no-report")
    saboteur.join()
    assert (result.code, "is down" in result.err, "is back" in result.err) == (0, True, True), result.err
    assert trace_tokens(tmp_path / "run")
    assert_agrees(tmp_path, in_process, hidden=0 if name == "vllm" else 1 / 101)


@both
def test_a_tune_ends_in_a_policy_that_the_server_itself_can_apply(name, real_servers, tmp_path):
    server, greedy = real_servers(name), {"sampling": {"temperature": 0}, "prompts": "raw"}
    job = job_file(
        tmp_path,
        models=server.entry(),
        tasks={"name": "sums", "largest": 9, "size": 12},
        methods="baseline",
        seeds=1,
        budget={"answer": [32, 16, 4]},
        **greedy,
    )
    (row,) = json.loads(acts("tune", job, "--out", tmp_path / "run", "--no-report", "--json").out)["recommendations"]
    assert row["verdict"] == "not certified" and row["value"] > 0.5
    assert [each["loss_bound"] > 0.9 for each in row["cheaper"]] == [True]  # no sum fits into four tokens

    policy = tmp_path / "run/policy.yaml"
    request = json.loads(acts("export", policy, "--to", name, "--json").out.replace("QUESTION", QUESTIONS[0]))[
        "request"
    ]
    reply = httpx.post(
        f"{server.url}/v1/chat/completions", json=request, headers={"Authorization": f"Bearer {KEY}"}, timeout=120
    )
    (ours,) = acts_ray.generate(prompts=QUESTIONS[:1], policy=policy)
    assert reply.json()["choices"][0]["message"]["content"] == ours.text
