"""A small real model, from the job file to Parquet."""

import polars as pl
import pytest

import acts_ray
from real_model import SMALL
from running import SIM, acts, job_file, samples

pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.mark.parametrize("engine", ["torch", pytest.param("vllm", marks=pytest.mark.vllm)])
def test_a_sweep(engine, tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nWhat is 2 + 2?,4\nWhat is 10 - 3?,7\n")
    job = job_file(
        tmp_path,
        models={"id": SMALL, "engine": engine, "profile": "prompted", "dtype": "float32"},
        tasks={"name": "mine", "path": "mine.csv", "input": "question", "target": "answer", "grader": "number"},
        methods=["baseline", "wait", {"name": ["n_spike", "self_critique", "fork"], "threshold": 0.001}],
        budget={"think": 32, "answer": 12},
        sampling={"temperature": 1, "top_k": 20},
    )
    result = acts("run", job, "--out", tmp_path / "run")
    assert result.code == 0, result.err
    rows = samples(tmp_path / "run")
    assert (len(rows), rows["simulated"].any(), rows["correct"].any()) == (20, False, True)
    thought = rows.pivot("method", index=["instance_id", "seed"], values="think_tokens")
    assert ((thought["n_spike"] <= thought["baseline"]) & (thought["baseline"] <= thought["wait"])).all()
    assert thought["baseline"].equals(thought["fork"])

    traces = pl.read_parquet(tmp_path / "run" / "traces" / "*.parquet")
    starts = traces.filter(kind="start", start=0)
    assert len({tuple(tokens) for tokens in starts["tokens"]}) == 4  # two instances, and two seeds that differ
    assert 1.5 * traces["decoded_tokens"].sum() < rows["sampled_tokens"].sum()
    shown = acts("show", tmp_path / "run", rows.filter(method="baseline")["sample_id"][0]).out
    assert "Now give only your final answer" in shown


@pytest.mark.vllm
def test_the_voting_policies_share_one_set_of_traces(tmp_path):
    methods = [
        {"name": ["self_consistency", "adaptive_consistency", "window_consistency", "short_m"], "samples": 4},
        {"name": "deepconf", "samples": 4, "warm_up": 2, "window": 4, "consensus": 1.0},
        {"name": "parallel_probe", "samples": 4, "every": 8, "warm_up": 0, "patience": 1},
    ]
    model = {"id": SMALL, "engine": "vllm", "profile": "prompted", "dtype": "float32", "max_batch": 3}
    job = SIM | {"models": model, "methods": methods, "budget": {"think": 24, "answer": 8}, "seeds": 1}
    status = acts_ray.run(job | {"sampling": {"temperature": 1}}, out=tmp_path, limit=2, report=False, local=True)
    assert status.is_complete
    assert status.sampled_tokens > 2 * status.decoded_tokens
    assert pl.read_parquet(tmp_path / "traces/*.parquet").filter(kind="start")["branch_id"].n_unique() == 2 * 4
    weights = samples(tmp_path).filter(method="deepconf")["candidates"].explode().struct["score"]
    assert weights.is_between(3, 30).all()  # the mean of twenty log-probabilities is at most minus log 20


@pytest.mark.parametrize("engine", ["torch", pytest.param("vllm", marks=pytest.mark.vllm)])
@pytest.mark.slow
def test_demonstrations_are_prefilled_once(engine, tmp_path):
    model = {"id": SMALL, "engine": engine, "dtype": "float32"}
    prompts = {"style": "phasepilot", "demos": 4}
    job = SIM | {"models": model, "prompts": prompts, "methods": "baseline", "budget": {"answer": 4}, "orderings": 2}
    status = acts_ray.run(job, out=tmp_path, report=False)
    assert status.cacheable_tokens > 0.75 * samples(tmp_path)["prompt_tokens"].sum()
    assert status.prefix_cache_share >= 0.95


@pytest.mark.slow
def test_weights_that_cannot_load_end_the_run_with_their_cause(tmp_path):
    from transformers import AutoConfig, AutoTokenizer

    for part in AutoConfig, AutoTokenizer:
        part.from_pretrained(SMALL).save_pretrained(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").write_text("half a download")
    result = acts("run", job_file(tmp_path, models={"id": "model", "engine": "torch"}), "--out", tmp_path / "run")
    assert result.code == 4
    assert "error: cannot load" in result.err
    assert "SafetensorError" in result.err
