"""Matched budgets, verifiers, overflow and `demos: auto`, from the job to Parquet."""

import json
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_analysis import load_samples
from acts_ray.runs import run
from acts_ray.runs.plan import make_plan
from running import SIM, run_locally, samples

PLAIN = SIM | {"models": {"id": "sim", "profile": "plain"}, "methods": "baseline"}


def ended(candidates):
    """A reply that was cut off is picked only if all were."""
    return [candidate for candidate in candidates if not candidate["truncated"]] or candidates


def test_every_baseline_keeps_to_the_total_and_picks_by_its_rule(tmp_path):
    methods = ["baseline", "self_consistency", "tree_of_thought", "rerank", {"name": "best_of_n", "samples": 4}]
    prompts = {"style": ["cot", "phasepilot"], "demos": 2}
    job = PLAIN | {"methods": methods, "prompts": prompts, "budget": {"prompt": 600, "answer": 40, "total": 760}}
    assert run_locally(job, out=tmp_path).samples_done == 120
    rows = samples(tmp_path)
    assert (rows["prompt_tokens"] + rows["total_tokens"]).max() <= 760
    assert rows["total_tokens"].sum() <= make_plan(job).counts()["max_tokens"]
    assert set(rows["error_class"]) >= {"correct", "wrong", "truncated"}
    assert (rows["error_class"] == "truncated").equals(rows["truncated"] & ~rows["correct"])
    # The simulator gives an answer in both formats, and never the fields.
    assert dict(rows.group_by("prompt").agg(pl.any("schema_adherent")).rows()) == {"cot": True, "phasepilot": False}
    for row in rows.iter_rows(named=True):
        candidates, chosen = row["candidates"], row["candidates"][row["chosen"]]
        assert (row["response"], row["answer"]) == (chosen["text"], chosen["answer"])
        if key := {"tree_of_thought": "logprob", "best_of_n": "score"}.get(row["method"]):
            assert chosen[key] == max(candidate[key] for candidate in ended(candidates))
        if row["method"] == "self_consistency" and (votes := Counter(filter(None, (c["answer"] for c in candidates)))):
            assert votes[chosen["answer"]] == max(votes.values())


def test_a_separate_verifier_scores_later_and_only_once(tmp_path, monkeypatch):
    verifier = {"id": "sim", "name": "critic", "evaluate": False, "options": {"spread": 1}}
    methods = [{"name": "best_of_n", "samples": [2, 3], "verifier": "critic"}, {"name": "rerank", "samples": 3}]
    job = PLAIN | {"models": [PLAIN["models"], verifier], "methods": methods}
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("acts_ray.runs.scoring.questions.ask", interrupt)
        run_locally(job, out=tmp_path, report=False)
    assert samples(tmp_path).filter(method="best_of_n")["correct"].is_null().all()

    monkeypatch.setattr("acts_ray.runs.run.decode", lambda *_, **__: pytest.fail("it decoded"))
    assert run_locally(job, out=tmp_path, report=False).samples_done == 36
    rows = samples(tmp_path)
    for row in rows.filter(method="best_of_n").iter_rows(named=True):
        scores = [candidate["score"] for candidate in row["candidates"]]
        assert scores[row["chosen"]] == max(candidate["score"] for candidate in ended(row["candidates"]))
        assert (row["verifier_calls"], row["calls"]) == (len(scores), 2 * len(scores))
        assert row["total_tokens"] - row["answer_tokens"] == row["verifier_tokens"] > 0
    assert len(pl.read_parquet(tmp_path / "ratings" / "*.parquet")) == 12 * 3  # two of three draws are shared

    monkeypatch.setattr("acts_ray.runs.scoring.questions.ask", lambda *_, **__: pytest.fail("it asked again"))
    run_locally(job, out=tmp_path, report=False)
    assert_frame_equal(samples(tmp_path), rows)


def test_a_separate_verifier_is_paid_from_the_total(tmp_path):
    verifier = {"id": "sim", "name": "critic", "evaluate": False, "options": {"spread": 1}}
    method = {"name": "best_of_n", "samples": 4, "verifier": "critic", "budget": {"total": [250, 800, 3000]}}
    run_locally(PLAIN | {"models": [PLAIN["models"], verifier], "methods": method}, out=tmp_path, report=False)
    rows = samples(tmp_path).with_columns(total=pl.col("label").str.extract(r"total=(\d+)").cast(int))
    assert (rows["prompt_tokens"] + rows["total_tokens"] <= rows["total"]).all()
    assert rows["correct"].is_not_null().all()
    rated = dict(rows.group_by("total").agg(pl.max("verifier_calls")).rows())
    assert rated[250] == 0 < 1 < rated[800] < rated[3000] == 4
    assert (rows["candidates"].list.len() == rows["verifier_calls"].clip(1)).all()


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_rows_say_what_became_of_a_long_prompt(tmp_path):
    prompts = [{"demos": [1, 8], "overflow": overflow} for overflow in ("skip", "drop_demos", "shorten")]
    cap = make_plan(PLAIN | {"prompts": {"demos": 5}}).groups[0].longest_prompt
    status = run_locally(PLAIN | {"prompts": prompts, "budget": {"prompt": cap, "answer": 8}}, out=tmp_path)
    rows = samples(tmp_path)
    assert status.samples_done == status.samples_planned == 5 * 12
    assert rows["prompt_tokens"].max() <= cap
    found = rows.group_by("demos", "overflow").agg(pl.max("demos_used")).rows()
    assert set(found) == {(1, None, 1), (8, "drop_demos", 5), (8, "shorten", 8)}


AUTO = PLAIN | {
    "prompts": {"style": "phasepilot", "demos": "auto", "proxy": ["none", "agreement", "margin", "format"]},
    "development": {"demos": [1, 2, 4, 8], "limit": 10},
}


def test_auto_chooses_on_a_development_split_and_resumes(tmp_path, monkeypatch):
    calm = tmp_path / "calm"
    status = run_locally(AUTO, out=calm)
    assert status.samples_done == status.samples_planned == make_plan(AUTO).samples
    rows, manifest = samples(calm), json.loads((calm / "manifest.json").read_text())
    dev, test = rows.filter(split="dev"), rows.filter(split="test")
    shown = {demo for config in manifest["configs"] for demo in config["demo_ids"]}
    assert (set(dev["demos"]), dev["instance_id"].n_unique(), len(test)) == ({1, 2, 4, 8}, 10, 4 * 12)
    assert not set(dev["instance_id"]) & (set(test["instance_id"]) | shown)
    assert {(choice["label"], choice["demos"]) for choice in manifest["choices"]} == set(test["label", "demos"].rows())
    summary = pl.read_csv(calm / "report" / "summary.csv")
    assert (len(summary), set(summary["n"])) == (4, {6})  # development rows enter no test figure

    decode, stages = run.decode, []
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("acts_ray.runs.demo_choice.choose", interrupt)
        run_locally(AUTO, out=tmp_path / "cut", report=False)
    monkeypatch.setattr(run, "decode", lambda *given, **kind: (stages.append(kind), decode(*given, **kind)))
    for _ in range(2):
        run_locally(AUTO, out=tmp_path / "cut", report=False)
    assert stages == [{"development": False}]
    assert_frame_equal(samples(tmp_path / "cut"), rows)
    assert len(load_samples(tmp_path / "cut", ["correct"])) == len(rows)


def loads(out):
    usage = json.loads((out / "manifest.json").read_text())["usage"]
    return sorted(model["loads"] for model in usage["models"].values())


def test_auto_loads_a_model_once_for_both_splits(tmp_path):
    assert run_locally(AUTO, out=tmp_path / "one", report=False).is_complete
    assert loads(tmp_path / "one") == [1]
    # With room for one, the model that sweeps last goes first on the test split.
    models = [{"id": "sim", "name": name, "options": {"accuracy": share}} for name, share in (("a", 0.4), ("b", 0.8))]
    assert run_locally(AUTO | {"models": models}, out=tmp_path / "two", report=False).is_complete
    assert loads(tmp_path / "two") == [1, 2]


def test_auto_keeps_its_replicas_on_ray(ray_cluster, tmp_path):
    assert acts_ray.run(AUTO | {"replicas": 1}, out=tmp_path / "ray", report=False).is_complete
    run_locally(AUTO, out=tmp_path / "here", report=False)
    assert loads(tmp_path / "ray") == [1]
    assert_frame_equal(samples(tmp_path / "ray"), samples(tmp_path / "here"))
