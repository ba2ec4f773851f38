"""`tokenizer`, for a checkpoint that was saved without one."""

import shutil

import pytest
from transformers import AutoTokenizer

from acts_ray.engines.vllm.loader import engine_arguments
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import InputError
from real_model import SMALL
from running import run_locally, samples
from trainer import job_of, save_checkpoint

GPT2 = "openai-community/gpt2"


def model_of(folder, **entry):
    return make_plan(job_of(folder, **entry)).models[0]


def test_a_checkpoint_replies_as_it_would_with_that_tokenizer_in_its_folder(tmp_path):
    bare, whole = save_checkpoint(tmp_path / "bare", 1), save_checkpoint(tmp_path / "whole", 1, tokenizer=True)
    with pytest.raises(InputError, match=r"models\.id: .*bare has no tokenizer files; set `tokenizer`"):
        model_of(bare, tokenizer=None)
    job = job_of(bare) | {"sampling": {"temperature": 0}}
    job["models"] = [job["models"], job_of(whole, tokenizer=None)["models"]]
    run_locally(job, out=tmp_path / "run", report=False)
    rows = samples(tmp_path / "run").sort("instance_hash")
    first, second = (own["response"].to_list() for own in rows.partition_by("model"))
    assert first == second and all(first)


def test_it_is_part_of_the_identity_by_content_and_reaches_vllm(tmp_path):
    model = save_checkpoint(tmp_path / "model", 1)
    AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path / "a")
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / "model.safetensors").write_text("the base model's weights")
    original = model_of(model, tokenizer=str(tmp_path / "a")).identity
    assert model_of(model, tokenizer=str(copy)).identity == original
    with (copy / "chat_template.jinja").open("a") as template:  # a change that no short prompt shows
        template.write("{% if messages | length > 5 %}!{% endif %}")
    assert model_of(model, tokenizer=str(copy)).identity != original
    arguments = engine_arguments(model_of(model).spec)
    assert (arguments["model"], arguments["revision"]) == (str(model), None)
    assert (arguments["tokenizer"], len(arguments["tokenizer_revision"])) == (SMALL, 40)


def test_a_folder_with_its_own_tokenizer_keeps_the_identity_that_stored_runs_know(tmp_path):
    files = {
        "config.json": '{"model_type": "llama"}',
        "model.safetensors": "weights",
        "optimizer.safetensors": "state",
        "tokenizer_config.json": '{"tokenizer_class": "TokenizersBackend", "eos_token": "b"}',
        "tokenizer.json": '{"version": "1.0", "added_tokens": [], '
        '"model": {"type": "WordLevel", "vocab": {"a": 0, "b": 1}, "unk_token": "a"}}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert model_of(tmp_path, tokenizer=None).identity == "b32f6f74981ab20d10b4bc6b"


def test_vllm_is_not_given_an_optimizers_state_for_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("acts_ray.job.models.vllm_build", lambda: "cpu")
    for name, shard in {"single": "1GB", "indexed": "2MB"}.items():
        (save_checkpoint(tmp_path / name, 1, shard=shard) / "optimizer.safetensors").touch()
    assert model_of(tmp_path / "indexed", engine="vllm")
    with pytest.raises(InputError, match=r"vLLM would read optimizer\.safetensors as weights"):
        model_of(tmp_path / "single", engine="vllm")


@pytest.mark.parametrize(
    ("model", "entry", "cause"),
    [
        ({}, {"tokenizer": GPT2}, "it has 50,257 tokens, and the model has 49,152"),
        ({"vocabulary": 64_000}, {}, "it has 49,152 tokens, and the model has 64,000"),
        ({"vocabulary": 50_257, "eos_token_id": 50_256}, {}, "token 50,256, which is not one of its special tokens"),
        ({}, {"tokenizer": "nobody/nothing"}, "cannot find tokenizer"),
        ({}, {"tokenizer": "./gone"}, "there is no folder"),
        ({}, {"tokenizer": "."}, "has no tokenizer files"),
        ({}, {"tokenizer": None, "tokenizer_revision": "main"}, "has no effect without `tokenizer`"),
    ],
)
def test_a_tokenizer_that_cannot_be_the_models_is_refused(tmp_path, monkeypatch, model, entry, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=rf"models\.tokenizer.*{cause}"):
        model_of(save_checkpoint(tmp_path / "model", 1, **model), **entry)


def test_added_tokens_may_lie_past_the_embeddings_unless_the_template_writes_them(tmp_path):
    model, tokenizer = save_checkpoint(tmp_path / "model", 1), AutoTokenizer.from_pretrained(SMALL)
    tokenizer.add_tokens(["<picture>"], special_tokens=True)
    tokenizer.save_pretrained(tmp_path / "unused")
    assert model_of(model, tokenizer=str(tmp_path / "unused"))
    tokenizer.chat_template += "<picture>"
    tokenizer.save_pretrained(tmp_path / "used")
    with pytest.raises(InputError, match="'<picture>' as token 49,152"):
        model_of(model, tokenizer=str(tmp_path / "used"))
