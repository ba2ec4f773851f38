"""`policy.yaml`: written from a run, applied by `generate`, and exported to servers."""

import json
from collections import Counter

import pytest

import acts_ray
from acts_ray import InputError
from acts_ray.runs.plan import make_plan
from acts_ray.runs.policy.file import read_policy
from acts_ray.runs.policy.use import worded
from running import acts, samples
from tuned_jobs import MODEL, tune, write_job, write_prompts

RAW = {"style": "raw", "system": "Be brief."}


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    write_prompts(folder := tmp_path_factory.mktemp("tuned"))
    tune(folder, prompts=RAW)
    return folder / "run/policy.yaml"


def edited(policy, tmp_path, old, new):
    assert old in policy.read_text()
    (tmp_path / "policy.yaml").write_text(policy.read_text().replace(old, new))
    return tmp_path / "policy.yaml"


def test_generate_applies_its_settings(policy):
    prompts = [f"Number {index}?" for index in range(8)]
    by_hand = acts_ray.generate(MODEL, prompts, budget={"think": 30, "answer": 32}, system="Be brief.")
    assert (
        acts_ray.generate(MODEL, prompts, policy=policy) == acts_ray.generate(prompts=prompts, policy=policy) == by_hand
    )
    assert max(reply.think_tokens for reply in by_hand) == 30


def test_a_question_is_worded_as_it_was_measured(folder):
    write_prompts(folder, 8)
    acts("run", write_job(folder), "--out", folder / "run", "--local", "--no-report")
    assert "The policy is" in acts("recommend", folder / "run").out
    (reply,) = acts_ray.generate(prompts=["Number 1?"], policy=folder / "run/policy.yaml")
    assert {reply.prompt_tokens} == set(samples(folder / "run")["prompt_tokens"])
    assert reply.prompt_tokens > acts_ray.generate(MODEL, ["Number 1?"])[0].prompt_tokens


def test_another_model_or_a_second_setting_is_refused(policy):
    with pytest.raises(InputError, match="was measured on sim"):
        acts_ray.generate("sim", ["Why?"], policy=policy)
    with pytest.raises(InputError, match=r"budget.*beside a `policy`"):
        acts_ray.generate(MODEL, ["Why?"], policy=policy, budget={"think": 5})


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ("vllm", '"thinking_token_budget": 30'),
        ("sglang", '"thinking_budget": 30'),
        ("llama.cpp", "--reasoning-budget 30"),
    ],
)
def test_a_cap_becomes_a_servers_own_setting(policy, server, words):
    said = acts("export", policy, "--to", server).out
    assert words in said and "Be brief." in said


def test_a_closing_sentence_is_exported_only_where_the_server_has_one(policy, tmp_path):
    closing = edited(policy, tmp_path, "{name: baseline", "{closing: 'Time; $(up)', name: baseline")
    flags = json.loads(acts("export", closing, "--to", "vllm", "--json").out)["flags"]
    assert json.loads(flags[1])["reasoning_end_str"].startswith("\n\nTime; $(up)")
    assert "'\n\nTime; $(up)\n'" in acts("export", closing, "--to", "llama.cpp").out
    assert "no setting for a closing sentence" in acts("export", closing, "--to", "sglang").err


def test_a_policy_that_decides_as_it_decodes_is_not_exported(policy, tmp_path):
    result = acts("export", edited(policy, tmp_path, "{name: baseline", "{name: n_spike"), "--to", "vllm")
    assert result.code == 2 and "decides as it decodes" in result.err


@pytest.mark.parametrize("content", [None, "", "[", "models: sim", "policy_version: 2"])
def test_a_file_that_is_no_policy_gets_one_message(tmp_path, content):
    if content is not None:
        (tmp_path / "policy.yaml").write_text(content)
    result = acts("export", tmp_path / "policy.yaml", "--to", "vllm")
    assert result.code == 2 and result.err.count("policy.yaml:") == 1


def test_a_users_own_file_is_not_replaced(folder):
    acts("run", write_job(folder), "--out", folder / "run", "--local", "--no-report", "--limit", 8)
    (folder / "run/policy.yaml").write_text("mine")
    assert "is in the way" in acts("recommend", folder / "run").err
    assert (folder / "run/policy.yaml").read_text() == "mine"


def test_a_cap_needs_none_of_its_runs_own_code(policy, tmp_path):
    assert acts_ray.generate(prompts=["Why?"], policy=edited(policy, tmp_path, "grader: number", "grader: gone:grade"))


def recommended(folder, task="modarith", **changes):
    job = write_job(
        folder,
        tasks={"name": task, "size": 8},
        budget={"think": 30, "answer": 32} | changes.pop("budget", {}),
        **changes,
    )
    assert acts("run", job, "--out", folder / "run", "--local", "--no-report").code == 0
    acts("recommend", folder / "run")
    return job, folder / "run/policy.yaml"


@pytest.mark.parametrize("style", ["raw", "cot", "phasepilot"])
def test_questions_draw_among_the_orderings_that_were_measured(tmp_path, style):
    job, policy = recommended(tmp_path, prompts={"style": style, "demos": 4}, orderings=3)
    (group,), wording = make_plan(job).groups, read_policy(policy).wording
    used = Counter(worded(f"Question {index}", wording)[: len(group.prefix(0))] for index in range(300))
    assert set(used) == set(map(group.prefix, range(3))) and len(used) == 3 and min(used.values()) > 70


def test_what_one_request_cannot_hold_is_not_exported(tmp_path):
    _, policy = recommended(tmp_path, prompts={"style": "raw", "demos": 4}, orderings=3)
    assert "several orderings" in acts("export", policy, "--to", "vllm").err


def test_a_prompt_that_the_run_would_have_cut_is_not_sent_whole(tmp_path):
    prompts = {"style": "raw", "demos": 16, "overflow": "drop_demos"}
    _, policy = recommended(tmp_path, prompts=prompts, budget={"prompt": 200})
    assert set(samples(tmp_path / "run")["overflow"]) == {"drop_demos"}
    with pytest.raises(InputError, match="over the budget's cap of 200"):
        acts_ray.generate(prompts=["What is 1 + 1?"], policy=policy)
    assert "were cut to fit" in acts("export", policy, "--to", "vllm").err


def test_a_remedy_that_no_prompt_needed_is_no_bar_to_export(tmp_path):
    _, policy = recommended(tmp_path, prompts={"style": "raw", "overflow": "drop_demos"}, budget={"prompt": 2000})
    assert acts("export", policy, "--to", "vllm").code == 0


@pytest.mark.parametrize("demos", [0, 2])
def test_turns_that_every_question_had_go_with_the_policy(tmp_path, demos):
    job, policy = recommended(tmp_path, "sums", prompts={"style": "raw", "demos": demos})
    instance = make_plan(job).datasets[0].task.instances[0]
    (reply,) = acts_ray.generate(prompts=[instance.question], policy=policy)
    assert [reply.prompt_tokens] == samples(tmp_path / "run").filter(instance_id=instance.id)["prompt_tokens"].to_list()
    if not demos:
        messages = json.loads(acts("export", policy, "--to", "vllm", "--json").out)["request"]["messages"]
        assert [turn["content"] for turn in messages] == [*(turn.content for turn in instance.history), "QUESTION"]
