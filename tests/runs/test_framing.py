"""System prompts, chats, template variables, closing sentences and no thinking, from the job file to `recommend`."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import hf_hub_download
from polars.testing import assert_frame_equal

import acts_ray
from acts_ray.engines.sim import SimEngine
from acts_ray.runs.plan import make_plan
from real_model import SMALL, resolve
from running import SIM, acts, job_file, run_locally, samples

CHAT = [
    {"role": "system", "content": "You count."},
    {"role": "user", "content": "Take 3."},
    {"role": "assistant", "content": "Done."},
    {"role": "user", "content": "Add 4."},
]


def prompts_of(run):
    """Each sample's label, with the text that its model read."""
    roots = pl.read_parquet(run / "traces" / "*.parquet").filter(kind="prompt")
    return dict(samples(run).join(roots, on="unit_id").select("label", "injected_text").rows())


@pytest.fixture
def chats(tmp_path):
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": CHAT, "answer": 7}))
    return {"name": "chats", "path": "chats.jsonl", "input": "messages", "target": "answer", "grader": "number"}


def test_a_raw_chat_reaches_the_model_as_it_is_after_the_jobs_system_prompt(tmp_path, chats):
    job = job_file(tmp_path, tasks=chats, methods="baseline", prompts={"style": "raw", "system": [None, "Be brief."]})
    run_locally(job, out=tmp_path / "run", report=False)
    own = "".join(f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in CHAT)
    own += "<|im_start|>assistant\n<think>\n"
    assert prompts_of(tmp_path / "run") == {
        "baseline raw think=60 answer=48": own,
        "baseline raw(system=Be brief.) think=60 answer=48": own.replace("You count.", "Be brief.\n\nYou count."),
    }
    assert make_plan(job).counts()["longest_prompt"] == samples(tmp_path / "run")["prompt_tokens"].max()


def test_effort_and_the_switch_are_one_sweep_on_one_loaded_model(tmp_path, monkeypatch):
    loads, load = [], SimEngine.__init__
    monkeypatch.setattr(SimEngine, "__init__", lambda *given: loads.append(load(*given)))
    template = [{"reasoning_effort": ["low", "high"]}, {"enable_thinking": False}]
    run_locally(SIM | {"prompts": {"template": template}, "methods": ["baseline", "wait"]}, out=tmp_path, report=False)
    found = prompts_of(tmp_path)
    assert (len(loads), len(found)) == (1, 5)  # `wait` has no thinking to extend where that is off
    assert "reasoning_effort: low" in found["wait(n=1) cot(reasoning_effort=low) think=60 answer=48"]
    assert found["baseline cot(enable_thinking=false) answer=48"].endswith("<think>\n\n</think>\n\n")
    off = samples(tmp_path).filter(think_budget=0)
    assert (off["think_tokens"].sum(), off["truncated"].all(), off["answer"].count() > 6) == (0, False, True)

    (row,) = json.loads(acts("recommend", tmp_path, "--json").out)["recommendations"]
    assert "reasoning_effort" in row["baseline"]
    shown = acts("recommend", tmp_path, "--max-tokens", off["total_tokens"].mean() + 1).out
    assert "template={'enable_thinking': False}" in shown


def test_settings_that_ask_for_the_same_prompt_share_its_traces(tmp_path):
    prompts = {"template": [{}, {"enable_thinking": True}, {"enable_thinking": False}]}
    status = run_locally(SIM | {"prompts": prompts, "methods": ["baseline", "no_thinking"]}, out=tmp_path, report=False)
    rows = samples(tmp_path)
    assert (status.samples_done, rows["unit_id"].n_unique()) == (3 * 12, 2 * 12)
    same = [
        rows.filter(method=name, think_budget=0).select("unit_id", "response").sort("unit_id")
        for name in ("baseline", "no_thinking")
    ]
    assert_frame_equal(*same)


@pytest.mark.parametrize("profile", ["qwen3", "s1", "prompted", "plain"])
def test_no_thinking_answers_at_once_under_every_kind_of_profile(profile):
    (reply,) = acts_ray.generate({"id": "sim", "profile": profile}, ["Two and two?"], method="no_thinking")
    assert (reply.thinking, reply.think_tokens, reply.truncated, "\\boxed" in reply.text) == ("", 0, False, True)


def test_the_closing_sentence_is_written_and_billed_only_where_the_thinking_is_ended(tmp_path):
    methods = {"name": "baseline", "closing": [None, "Time is up, so I answer now."]}
    run_locally(SIM | {"methods": methods, "budget": {"think": 40, "answer": 48}}, out=tmp_path, report=False)
    plain, closed = (
        samples(tmp_path).filter(pl.col("params").str.contains("closing") == has).sort("unit_id")
        for has in (False, True)
    )
    was_cut = plain["stop_reason"] == "budget"
    assert 0 < was_cut.sum() < len(plain)
    assert_frame_equal(
        plain.filter(~was_cut)["response", "total_tokens"], closed.filter(~was_cut)["response", "total_tokens"]
    )
    assert (
        "\n\nTime is up, so I answer now.\n</think>"
        in acts("show", tmp_path, closed.filter(was_cut)["sample_id"][0]).out
    )
    assert json.loads(acts("recommend", tmp_path, "--json").out)["recommendations"][0]["baseline"] == plain["label"][0]


def test_generate_takes_chats_a_system_prompt_and_the_template():
    text, chat, told, low = (
        acts_ray.generate("sim", [prompt], **framing)[0].prompt_tokens
        for prompt, framing in [
            ("Add 4.", {}),
            (CHAT, {}),
            (CHAT, {"system": "Be brief."}),
            (CHAT, {"template": {"effort": "low"}}),
        ]
    )
    assert text < chat < min(told, low)
    with pytest.raises(acts_ray.InputError, match=r"prompts\[1\]: a chat should end with"):
        acts_ray.generate("sim", [CHAT, CHAT[:-1]])
    with pytest.raises(acts_ray.InputError, match="`system` should be a text"):
        acts_ray.generate("sim", [CHAT], system=5)


@pytest.fixture
def checkpoint(tmp_path):
    """The small model's files in a folder of their own, to be edited."""
    folder = Path(hf_hub_download(SMALL, "config.json")).parent
    return Path(shutil.copytree(folder, tmp_path / "checkpoint", copy_function=shutil.copyfile))


@pytest.mark.parametrize(
    ("advice", "sampling"),
    [
        ({"temperature": 1.0, "top_k": 64}, {"temperature": 1.0, "top_p": 1.0, "top_k": 64, "min_p": 0.0}),
        ({"do_sample": True}, {"temperature": 0.6, "top_p": 0.95, "top_k": 0, "min_p": 0.0}),
        (
            {"presence_penalty": 1.5, "repetition_penalty": 1.05, "top_k": -1},
            {
                "temperature": 0.6,
                "top_p": 0.95,
                "top_k": 0,
                "min_p": 0.0,
                "presence_penalty": 1.5,
                "repetition_penalty": 1.05,
            },
        ),
    ],
)
def test_the_default_sampling_is_the_makers(checkpoint, advice, sampling):
    (checkpoint / "generation_config.json").write_text(json.dumps(advice))
    assert resolve(checkpoint, engine="torch").chat_format.profile.sampling.describe() == sampling


def test_a_run_of_a_thinker_that_was_taken_for_plain_is_told_why_it_decodes_again(checkpoint, tmp_path):
    turns = "{% for m in messages %}{{ m.content }}{% endfor %}"
    (checkpoint / "chat_template.jinja").write_text(turns + "{# <functions> #}<think>")
    model = {"id": str(checkpoint), "name": "thinker", "engine": "torch"}
    job = job_file(tmp_path, models=model, methods="baseline", seeds=1, budget={"think": 2, "answer": 2})
    arguments = "run", "--local", job, "--limit", 1, "--out", tmp_path / "run", "--no-report"
    assert acts(*arguments, "--set", "models.profile=plain").code == 0
    again = acts(*arguments)
    assert again.code == 0 and "thinker decodes again, since it now thinks, under the profile olmo3" in again.err
    assert "decodes again" not in acts(*arguments).err


def test_speed_options_leave_a_models_identity_alone(monkeypatch):
    monkeypatch.setattr("acts_ray.job.models.vllm_build", lambda: "gpu")
    speed = {"speculative_config": {"method": "ngram"}, "prefix_cache_retention_interval": 64, "cpu_offload_gb": 4}
    usual, fast, other = (
        resolve(engine="vllm", options=options).identity for options in ({}, speed, {"quantization": "fp8"})
    )
    assert usual == fast != other


def test_the_doctor_shows_a_model_that_has_no_weights_and_no_engine_here(checkpoint):
    (checkpoint / "model.safetensors").unlink()
    (checkpoint / "config.json").write_text('{"model_type": "olmo3"}')
    (checkpoint / "chat_template.jinja").write_text("{{ messages[0].content }}<think>")
    shown = acts("doctor", checkpoint, "--set", "engine=torch")
    assert shown.code == 0
    for words in "olmo3", "'</' (", "an upper bound", "use vLLM", "n_spike(signal=boundary): ":
        assert words in " ".join(shown.out.split())
    (checkpoint / "config.json").write_text('{"model_type": "llama"}')
    unknown = acts("doctor", checkpoint)
    assert (unknown.code, "seems to think" in unknown.out) == (1, True)
