"""The `heads` section of a job, and its controls. No weights are loaded."""

import json
from collections import Counter

import pytest
from transformers import AutoConfig, AutoTokenizer

from acts_analysis.heads.trials import covered, halves
from acts_ray.heads.conditions import after_selection, control
from acts_ray.heads.model.anatomy import Shape
from acts_ray.runs.plan import make_plan
from real_model import SMALL
from running import acts, job_file
from shared_data import DATA, needs_data

JOB = {"models": {"id": SMALL, "engine": "torch"}, "tasks": {"name": "modarith", "depth": 1, "size": 11}, "heads": {}}
JOB |= {"methods": "baseline", "budget": {"answer": 16}}
SELECTED = ((0, 0), (0, 1), (0, 2), (3, 1), (5, 0))


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    monkeypatch.setattr("acts_ray.runtime.launcher.RayLauncher.check", lambda *_, **__: pytest.fail("it started Ray"))


def refusal(folder, **changes):
    result = acts("run", job_file(folder, **JOB | changes), "--out", folder / "run")
    assert (result.code, result.err.count("\n"), (folder / "run").exists()) == (2, 1, False), result.err
    return result.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heads": {"split": 3}}, "heads.split: unknown key 'split'; did you mean 'splits'?"),
        ({"heads": [2, 8]}, "heads: expected a mapping of settings"),
        ({"heads": {"few": 8}}, "`few` (8) should be below `many` (8)"),
        ({"heads": {"k": 0}}, "heads.k: should be greater than or equal to 1"),
        ({"heads": {"k": [4, 8]}}, "heads.k: should be a valid integer"),
        ({"heads": {"k": 136}}, "has 270 heads"),
        ({"heads": {"controls": ["randm"]}}, "heads.controls: should be 'random', 'same_layer' or 'mlp'"),
        ({"heads": {"many": 9000}}, "heads.many: 9000 demonstrations are asked for"),
        ({"heads": {"induction": [9000]}}, "heads.induction: 9000 demonstrations are asked for"),
        ({"heads": {"answer": 8100}}, "Lower `heads.answer` or the demonstrations"),
        ({"budget": {"prompt": 200, "answer": 16}}, "over the budget's cap of 200"),
        ({"models": "sim"}, "sim is simulated, and has no attention heads"),
        ({"tasks": {"name": "modarith", "size": 7}}, "needs at least 8"),
    ],
)
def test_a_bad_section_is_refused(changes, message, tmp_path):
    assert message in refusal(tmp_path, **changes)


@pytest.mark.parametrize(
    ("model_type", "settings", "message"),
    [
        ("olmo2", {}, "its architecture is olmo2, and heads can be studied in gpt2, llama, mistral"),
        ("gpt_neox", {}, "its architecture is gpt_neox"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "its weights are quantised"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_weights_are_read(model_type, settings, message, tmp_path):
    AutoConfig.for_model(model_type, **settings).save_pretrained(tmp_path / "model")
    AutoTokenizer.from_pretrained(SMALL).save_pretrained(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").write_text("no weights")
    assert message in refusal(tmp_path, models={"id": "model", "engine": "torch"})


def test_a_model_that_vllm_serves_on_four_gpus_is_studied_on_torch_on_four(monkeypatch):
    monkeypatch.setattr("acts_ray.job.models.vllm_build", lambda: "gpu")
    plan = make_plan(JOB | {"models": {"id": SMALL, "gpus": 4, "options": {"gpu_memory_utilization": 0.8}}})
    spec = plan.heads.studies[0].model.spec
    assert (plan.models[0].spec.engine, spec.engine, spec.gpus, spec.options) == ("vllm", "torch", 4, {})


@needs_data
def test_the_papers_job_plans_with_one_swap():
    result = acts("plan", "phasepilot-heads", "--set", f"models={SMALL}", "--data-dir", DATA, "--limit", 20, "--json")
    assert result.code == 0, result.err
    assert json.loads(result.out)["max_head_trials"] > 3 * 10 * 2 * 10  # tasks, instances, kinds, targets


def test_nothing_that_follows_the_selection_runs_on_its_half():
    (study,) = make_plan(JOB | {"heads": {"seed": 3}}).heads.studies
    selection, evaluation = halves(study.dataset.hashes, 3)
    assert (len(selection), sorted(selection + evaluation)) == (5, sorted(study.dataset.hashes))
    later = [each for each in after_selection(study, SELECTED) if each.kind != "attention"]
    assert all(covered(each.instances, study.dataset.hashes, 3) == evaluation for each in later)
    targets = {"selected": 1, "random": 3, "same_layer": 3, "mlp": 3, "layer": 3}
    assert Counter(each.target for each in later if each.kind == "patch") == targets
    assert len({each.id for each in later}) == 2 * sum(targets.values())


def test_controls_match_the_selection_in_size_and_leave_it_out():
    shape = Shape(layers=6, heads=4, key_heads=2, head_size=8, hidden_size=32)
    for draw in range(20):
        random, beside, mlp = (control(name, SELECTED, shape, draw) for name in ("random", "same_layer", "mlp"))
        assert len(set(random.heads) - set(SELECTED)) == len(set(beside.heads) - set(SELECTED)) == 5
        assert [layer for layer, _ in beside.heads] == [0, 1, 1, 3, 5]  # layer 0 has only one other head
        assert Counter(layer for layer, _ in set(mlp.mlp)) == {0: 24, 3: 8, 5: 8}
    assert len({control("random", SELECTED, shape, draw) for draw in range(20)}) == 20
