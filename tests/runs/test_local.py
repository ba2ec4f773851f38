"""`--local`: the same run in this process."""

import gc
import subprocess
import sys
import threading

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_ray.engines.sim import SimEngine
from acts_ray.methods.registry import METHODS
from real_model import SMALL
from running import SIM, acts, job_file, run_locally, samples, trace_tokens


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    run_locally(SIM, out=run, report=False)
    return samples(run)


def test_its_rows_are_those_of_a_run_on_ray(ray_cluster, tmp_path):
    (tmp_path / "notes.json").write_text('[{"dataset": "koala", "instruction": "Write.", "output": "A note."}]')
    critic = {"id": "critic", "engine": "sim", "evaluate": False}
    scored = {
        "tasks": [*SIM["tasks"], {"name": "alpacaeval", "path": "notes.json", "judge": "critic"}],
        "methods": {"name": "best_of_n", "samples": 2, "verifier": "critic"},
    }
    for name, changes in {"methods": {"methods": list(METHODS)}, "scored": scored}.items():
        job = job_file(tmp_path, models=[*SIM["models"], critic], **changes)
        here, there = tmp_path / f"{name}-here", tmp_path / f"{name}-there"
        assert run_locally(job, out=here, report=False).samples_failed == 0
        acts_ray.run(job, out=there, report=False)
        assert_frame_equal(samples(here), samples(there))
        assert trace_tokens(here) == trace_tokens(there)
    assert samples(here)["score"].null_count() == 0


def test_it_never_imports_ray(tmp_path):
    program = (
        "import sys, acts_ray; acts_ray.run(sys.argv[1], local=True, report=False); sys.exit('ray' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, job_file(tmp_path)], cwd=tmp_path, check=True)
    assert len(samples(tmp_path / "runs" / "job")) == 36


def test_it_leaves_the_process_as_it_found_it(tmp_path):
    def state():
        decoding = [thread for thread in threading.enumerate() if thread.name == "_decode"]
        return list(sys.path), gc.get_threshold(), decoding

    before = state()
    run_locally(SIM, out=tmp_path, report=False)
    assert (state(), gc.get_freeze_count()) == (before, 0)


def test_an_engine_that_raises_is_loaded_again(undisturbed, tmp_path, monkeypatch):
    steps, step = iter(range(10**6)), SimEngine.step

    def faulty(engine, timeout):
        if next(steps) == 20:
            raise RuntimeError("out of memory")
        return step(engine, timeout)

    monkeypatch.setattr(SimEngine, "step", faulty)
    result = acts("run", "--local", job_file(tmp_path), "--out", tmp_path / "run", "--no-report")
    assert (result.code, "RuntimeError: out of memory" in result.err) == (0, True)
    assert_frame_equal(samples(tmp_path / "run"), undisturbed)


def test_a_method_that_spins_is_named_and_left_out(undisturbed, tmp_path):
    (tmp_path / "spinning.py").write_text("async def spins(think):\n    while True:\n        pass\n")
    job = job_file(tmp_path, methods=["spinning:spins", *SIM["methods"]], timeouts={"method": 1})
    result = acts("run", "--local", job, "--out", tmp_path / "run", "--no-report")
    assert (result.code, "spinning:spins" in result.err) == (3, True)
    assert_frame_equal(samples(tmp_path / "run").filter(pl.col("error").is_null()), undisturbed)


def test_more_gpus_than_the_machine_has_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    job = job_file(tmp_path, models={"id": SMALL, "engine": "torch", "gpus": 1})
    result = acts("run", "--local", job, "--out", tmp_path / "run")
    assert (result.code, "models.gpus: needs 1 GPU, and this machine has 0" in result.err) == (2, True), result.err
    assert not (tmp_path / "run" / "manifest.json").exists()
