"""The whole protocol through real Ray, on two tiny models that can only say 0 or 1."""

import json
import shutil
from random import Random

import polars as pl
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from acts_analysis.heads import load_heads, select_heads
from acts_analysis.heads.trials import halves
from acts_analysis.io.schemas import HEADS as SCHEMA
from heads.tiny import VOCABULARY, tiny_model
from running import acts, job_file, samples
from stored_runs import take_as_it_is

HEADS = {"few": 1, "many": 3, "k": 2, "draws": 2, "induction_instances": 2}


def save_model(folder, model_type):
    words = ["<unk>", "<s>", "</s>", *map(str, range(VOCABULARY - 3))]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>").save_pretrained(folder)
    model = tiny_model(model_type)
    zero = model.lm_head.weight[3].clone()
    model.lm_head.weight.zero_()
    model.lm_head.weight[3], model.lm_head.weight[4] = zero, -zero
    model.save_pretrained(folder)


def write_job(folder):
    graded = {"pool": "pool.csv", "grader": "label", "labels": ["0", "1", "7"]}
    tasks = [{"name": name, "path": f"{name}.csv", **graded} for name in ("a", "b", "c")]
    return job_file(
        folder,
        models=[{"id": name, "engine": "torch", "gpus": 0, "options": {"device": "cpu"}} for name in ("llama", "gpt2")],
        tasks=tasks,
        prompts={"style": "direct", "demos": 3},
        methods="baseline",
        budget={"answer": 1},
        sampling={"temperature": 0},
        seeds=1,
        heads=HEADS,
    )


@pytest.fixture(scope="module")
def finished(ray_cluster, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("heads"), Random(0)
    for name in "llama", "gpt2":
        save_model(folder / name, name)
    for name, golds in {"a": "01", "b": "01", "c": "7", "pool": "01"}.items():
        rows = [f"{' '.join(map(str, random.sample(range(90), 5)))},{random.choice(golds)}\n" for _ in range(20)]
        (folder / f"{name}.csv").write_text("question,answer\n" + "".join(rows))
    result = acts("run", write_job(folder), "--out", folder / "run")
    assert result.code == 0, result.err
    assert "llama, c: no head is selected, since all 10 answers of the selection half are wrong" in result.err
    return folder


def stored(run):
    rows = pl.read_parquet(run / "heads" / "*.parquet").sort("trial_id")
    assert rows["trial_id"].is_unique().all()
    return rows


def counts(run):
    status = json.loads(acts("status", run, "--json").out)
    return [status[f"head_trials_{state}"] for state in ("planned", "done", "failed")]


def test_heads_are_selected_on_one_half_and_tested_on_the_other(finished):
    rows = stored(finished / "run")
    assert counts(finished / "run") == [len(rows), len(rows), 0]
    selected = select_heads(load_heads(finished / "run")).filter("selected")
    assert sorted(set(selected["model", "task"].rows())) == [(m, t) for m in ("gpt2", "llama") for t in "ab"]
    assert set(rows.filter(task="c")["kind"]) == {"few", "many", "induction"}
    for (model, task), heads in selected.group_by("model", "task"):
        own = rows.filter(model=model, task=task)
        evaluation = halves(own.filter(kind="many")["instance_hash"].to_list())[1]
        edited = own.filter(pl.col("kind").is_in(["patch", "ablate"]))
        assert set(edited["target"]) == {"selected", "random", "same_layer", "mlp", "layer"}
        assert all(sorted(each["instance_hash"]) == sorted(evaluation) for _, each in edited.group_by("condition_id"))
        chosen = heads.sort("layer", "head")["layer", "head"].to_dicts()
        assert edited.filter(target="selected")["heads"].to_list() == [chosen] * 20


def test_an_unedited_trial_is_the_greedy_sample(finished):
    keys = ["model", "task", "instance_id", "response", "correct", "prompt_tokens"]
    many = stored(finished / "run").filter(kind="many")[keys]
    assert sorted(many.rows()) == sorted(samples(finished / "run")[keys].rows())
    assert set(many["response"]) == {"0", "1"}


def test_the_report_has_the_overlaps_and_the_effects(finished):
    report = finished / "run" / "report"
    overlap = pl.read_csv(report / "head_overlap.csv")
    assert overlap.columns[:5] == ["kind", "a", "b", "jaccard", "chance"]
    assert dict(overlap["kind"].value_counts().rows()) == {"split": 4 * 10, "task": 2, "model": 2}
    assert pl.read_csv(report / "head_effects.csv")["changed"].max() > 0
    assert "so correctness has no variance" in (report / "index.html").read_text()


def test_the_heads_are_drawn_in_a_browser(finished, reader):
    reader.open(finished / "run/report")
    assert "Attention heads" in reader.tour()


def test_a_finished_run_starts_nothing(finished, monkeypatch):
    monkeypatch.setattr("acts_ray.runtime.launcher.RayLauncher.check", lambda *_, **__: pytest.fail("it started Ray"))
    before = stored(finished / "run")
    assert acts("run", finished / "job.yaml", "--out", finished / "run", "--no-report").code == 0
    assert stored(finished / "run").equals(before)


def test_resuming_runs_only_the_trials_that_are_lost_or_failed(finished, tmp_path):
    run = shutil.copytree(finished / "run", tmp_path / "run")
    whole = stored(run)
    lost = (pl.col("model") == "llama") & (pl.col("task") == "a") & pl.col("instance_hash").str.contains("^[0-7]")
    failed = pl.col("trial_id") == whole.filter(model="llama", task="b", kind="ablate")["trial_id"][0]
    # The mark shows which rows were kept, and not made again.
    kept = whole.filter(~lost.fill_null(False)).with_columns(error=pl.when(failed).then(pl.lit("lost")), span=-1)
    (part,) = (run / "heads").glob("*.parquet")
    pq.write_table(kept.to_arrow().cast(SCHEMA), part)
    take_as_it_is(part.parents[1])
    assert counts(run) == [len(whole), len(kept) - 1, 1]

    result = acts("run", finished / "job.yaml", "--out", run, "--no-report")
    assert result.code == 0, result.err
    again = stored(run)
    assert again["trial_id", "response", "correct", "error"].equals(whole["trial_id", "response", "correct", "error"])
    assert len(again.filter(span=-1)) == len(kept) - 1 < len(whole) - 50
    assert "gpt2: attention heads" not in result.err
