"""What is wrong with a server, or too much for it, is one message before any work."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import hf_hub_download

from acts_ray.job.package import pack_job
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import InputError
from clusters.nodes import free_port
from real_model import SMALL
from running import SIM, acts, job_file, samples
from servers.chat_mock import ChatMock
from servers.loopback import Answer, Loopback, error
from servers.sglang_mock import SglangMock

KEY = "sk-proj-0a1b2c3d4e5f6a7b8c9d"


def refusal(result, code=2):
    (message,) = result.err.splitlines()
    assert (result.code, message.startswith("error: ")) == (code, True), result.err
    return message


def identity(entry):
    return make_plan(SIM | {"models": entry, "methods": "baseline"}).models[0].identity


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_url_in_any_spelling_is_the_same_model(sglang, ending):
    with SglangMock() as elsewhere:
        assert identity(sglang.entry(url=sglang.url + ending)) == identity({"id": "policy", "url": elsewhere.url})


def test_other_weights_under_the_same_name_are_another_model_unless_the_job_names_them(sglang):
    with SglangMock(weights="/ckpt/step-2000") as later:
        assert identity(sglang.entry()) != identity(later.entry())
        assert identity(sglang.entry(revision="a")) == identity(later.entry(revision="a"))


def test_nothing_at_the_url(command, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot reach {url}" in refusal(command("run", {"id": "policy", "url": url}), code=4)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (Answer("<html>Welcome</html>"), "check `url`"),
        (Answer("<html>Not found</html>", 404), "check `url`"),
        (Answer("", 308, {"Location": "http://127.0.0.1:1/v1"}), "redirects are not followed"),
    ],
)
def test_something_else_at_the_url(command, answer, advice):
    with Loopback() as other:
        other.answer = lambda call: answer
        assert advice in refusal(command("run", other.entry(id="policy")))


@pytest.mark.parametrize("kind", [SglangMock, ChatMock])
def test_a_wrong_name(command, kind):
    with kind() as server:
        message = refusal(command("run", server.entry(id=server.model[:3] + "x" + server.model[4:])))
    assert (f"did you mean {server.model!r}" in message, server.decodes) == (True, [])


def test_a_wrong_name_where_no_models_are_listed(command):
    with ChatMock(lists_models=False) as server:
        assert command("plan", server.entry()).code == 0
        assert "`other` does not exist" in refusal(command("plan", server.entry(id="other")))


def test_a_server_that_is_still_loading_is_waited_for(command):
    answers = iter([error(503, "Loading model")] * 2)
    with SglangMock(fault=lambda call, answer: next(answers, None)) as server:
        assert command("plan", server.entry()).code == 0


def test_a_tokenizer_of_another_model(command, sglang):
    message = refusal(command("run", sglang.entry(tokenizer="openai-community/gpt2")))
    assert "models.tokenizer: openai-community/gpt2 is not the tokenizer of the server's model" in message


def test_a_tokenizer_whose_markers_have_other_ids(command, sglang, tmp_path):
    (folder := tmp_path / "swapped").mkdir()
    shutil.copy(hf_hub_download(SMALL, "tokenizer_config.json"), folder)
    shutil.copy(hf_hub_download(SMALL, "tokenizer.json"), folder)
    assert command("plan", sglang.entry(tokenizer="swapped")).code == 0
    for file in folder.iterdir():
        file.write_text(
            file.read_text().replace('"<|im_start|>"', '"<|x|>"').replace('"<repo_name>"', '"<|im_start|>"')
        )
    assert "it writes '<|im_start|>' as 3, and the server as 1" in refusal(
        command("plan", sglang.entry(tokenizer="swapped"))
    )


def test_replicas_must_be_alike_and_one_that_is_down_is_left_out(command, sglang):
    with SglangMock(weights="/other") as other:
        assert "replicas must serve the same model" in refusal(
            command("plan", sglang.entry(url=[sglang.url, other.url]))
        )
    result = command("run", sglang.entry(url=[other.url, sglang.url]))
    assert (result.code, f"warning: cannot reach {other.url}" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"url": None}, "needs a `url`"),
        ({"gpus": 1}, "gpus: has no effect on a model that a server runs"),
        ({"engine": "torch"}, "url: is for `engine: server`"),
        ({"context": 4096}, "the server's context is only 2,040 tokens"),
        ({"options": {"top_logprobs": 5}}, "since this server gives exact probabilities"),
        ({"options": {"extra_body": {"a": 1}}}, "is for the chat API"),
        ({"price": {"input": 1}}, "'output' is required"),
    ],
)
def test_settings_that_cannot_act(command, sglang, changes, message):
    assert message in refusal(command("plan", sglang.entry(**changes)))


def test_heads_and_a_penalty_that_would_depend_on_other_methods(command, sglang):
    assert "shows no attention heads" in refusal(command("plan", sglang.entry(), tasks="modarith", heads=True))
    message = refusal(command("plan", sglang.entry(), sampling={"presence_penalty": 1.5}))
    assert "would forget the reply so far" in message


@pytest.mark.parametrize("method", ["n_spike", "rerank", "tree_of_thought"])
def test_tempered_probabilities_are_never_taken_for_the_models_own(command, method):
    with SglangMock(original_logprobs=False) as server:
        assert "SGLANG_RETURN_ORIGINAL_LOGPROB=1" in refusal(command("plan", server.entry(), methods=method))
        assert command("plan", server.entry(), methods=method, sampling={"temperature": 1, "top_p": 1}).code == 0


def test_what_needs_no_probabilities_runs_there_and_stores_none(command, tmp_path):
    methods = ["baseline", "self_consistency", "best_of_n", {"name": "n_spike", "sampling": {"temperature": 0}}]
    with SglangMock(original_logprobs=False) as server:
        assert command("run", server.entry(profile="prompted"), "--report", methods=methods).code == 0
    starts = pl.read_parquet(tmp_path / "run/traces/*.parquet").filter(kind="start")
    known = starts.group_by(pl.col("signal").is_not_null()).agg(pl.col("logprobs").explode().is_finite().mean())
    assert dict(known.rows()) == {True: 1, False: 0}
    assert samples(tmp_path / "run").filter(method="best_of_n")["verifier_calls"].to_list() == [5] * 6


def test_the_doctor_says_what_will_work(sglang, chat):
    served = acts("doctor", "policy", "--set", f"url={sglang.url}")
    assert (served.code, "on sglang, with exact signals" in served.out) == (0, True)
    lines = acts("doctor", "thinker", "--set", f"url={chat.url}").out.splitlines()
    working = next(line for line in lines if "will work" in line).partition("will work")[2].strip()
    assert working == "baseline, adaptive_consistency, self_consistency, window_consistency"


@pytest.mark.parametrize("kind", [SglangMock, ChatMock])
def test_a_key_goes_to_its_server_and_is_kept_nowhere(command, monkeypatch, tmp_path, kind):
    echo = error(400, f"bad request from {KEY}")
    with kind(key=KEY) as server:
        entry = server.entry(api_key_env="SERVER_KEY")
        assert "set SERVER_KEY" in refusal(command("run", entry))
        assert "`api_key_env` names its variable" in refusal(command("run", server.entry()))
        monkeypatch.setenv("SERVER_KEY", KEY[::-1])
        assert "HTTP 401: wrong key: Bearer ***" in refusal(command("run", entry))
        monkeypatch.setenv("SERVER_KEY", KEY)
        planned = command("plan", entry) and len(server.decodes)
        server.fault = lambda call, answer: echo if len(server.decodes) == 2 * planned + 2 else None
        result = command("run", entry, "--report")
    assert (result.code, "bad request from ***" in result.out) == (3, True)
    assert set(server.calls[-1].headers) <= {
        *("host", "accept", "accept-encoding", "connection", "content-length", "content-type"),
        *("user-agent", "authorization"),
    }
    kept = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    told = result.out + result.err + samples(tmp_path / "run")["error"].str.join().item()
    assert KEY[-8:] not in told
    assert not any(KEY[-8:].encode() in content for content in kept)


@pytest.mark.parametrize(
    "entry",
    [
        {"url": f"http://me:{KEY}@127.0.0.1:1"},
        {"url": [f"http://127.0.0.1:1/v1?key={KEY}", 3]},
        {"url": "http://127.0.0.1:1", "api_key_env": KEY},
        {"url": "http://127.0.0.1:1", "api_key": KEY},
        {"url": "http://127.0.0.1:1", "options": {"extra_body": {"api_key": KEY}}},
    ],
)
def test_a_key_in_the_job_is_refused_and_not_repeated(command, tmp_path, entry):
    assert KEY not in refusal(command("plan", {"id": "policy"} | entry))
    with pytest.raises(InputError) as caught:
        pack_job(str(tmp_path / "job.yaml"), tmp_path / "packed", data_dir=None, overrides={})
    assert KEY not in str(caught.value)


def test_no_key_leaves_the_machine_unencrypted(command):
    entry = {"id": "policy", "url": "http://server.invalid:8000", "api_key_env": "SERVER_KEY"}
    assert "SERVER_KEY would travel to server.invalid unencrypted" in refusal(command("plan", entry))


def test_a_local_server_is_never_reached_by_proxy(command, sglang, chat, monkeypatch):
    monkeypatch.setenv("all_proxy", chat.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert (command("run", sglang.entry()).code, chat.calls) == (0, [])


def test_a_run_starts_no_ray_and_imports_no_torch(sglang, tmp_path):
    job = job_file(tmp_path, models=sglang.entry(profile="prompted"))
    script = "import acts_ray, json, sys; print(json.dumps([acts_ray.run(*sys.argv[1:]).is_complete, *sys.modules]))"
    done = subprocess.run([sys.executable, "-c", script, job], cwd=tmp_path, capture_output=True, check=True)
    is_complete, *modules = json.loads(done.stdout)
    assert (is_complete, {"ray", "torch"} & set(modules)) == (True, set())
    assert Path(tmp_path, "runs/job/report/index.html").is_file()
