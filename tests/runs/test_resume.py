"""Running a job again: after a crash, after an edit, and after nothing."""

import json
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from acts_analysis import load_samples
from acts_ray.results.folder import RunFolder
from running import SIM, acts, all_samples, job_file, run_locally, samples, start_acts, trace_tokens


@pytest.fixture
def no_replicas(monkeypatch):
    return lambda: monkeypatch.setattr("acts_ray.runs.run.decode", lambda *_, **__: pytest.fail("it decoded"))


def test_after_kill_9_every_sample_is_there_once_and_the_committed_ones_are_kept(ray_cluster, tmp_path):
    def job(step_time):
        options = {"think_length": 40, "spike_rate": 0.1, "step_time": step_time}
        return job_file(tmp_path, models={"id": "sim", "max_batch": 4, "options": options}, seeds=12)

    run = tmp_path / "run"
    driver = start_acts(ray_cluster, "run", job(0.004), "--out", run)
    try:
        deadline = time.monotonic() + 120
        while not list((run / "samples").glob("*.parquet")):
            assert driver.poll() is None, driver.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        with pytest.raises(acts_ray.InputError, match="another acts process"), RunFolder(run).writing():
            pass
    finally:
        driver.kill()
        driver.communicate()
    committed = samples(run)
    assert 0 < len(committed) < 216

    assert acts("run", tmp_path / "job.yaml", "--out", run).code == 0
    acts_ray.run(job(0.0), out=tmp_path / "calm", report=False)
    assert len(samples(run)) == 216
    assert_frame_equal(samples(run), samples(tmp_path / "calm"))
    assert trace_tokens(run) == trace_tokens(tmp_path / "calm")
    assert (
        pl.read_parquet(run / "samples" / "*.parquet")["sample_id"][: len(committed)]
        .sort()
        .equals(committed["sample_id"])
    )
    assert [path.name for path in (run / "samples").iterdir()] == ["part-000000.parquet"]


def test_traces_committed_without_their_samples_are_replayed(tmp_path):
    run_locally(SIM, out=tmp_path, report=False)
    before, traces = samples(tmp_path), (tmp_path / "traces" / "part-000000.parquet").read_bytes()
    (tmp_path / "samples" / "part-000000.parquet").unlink()
    run_locally(SIM, out=tmp_path, report=False)
    assert_frame_equal(samples(tmp_path), before)
    assert (tmp_path / "traces" / "part-000000.parquet").read_bytes() == traces


def test_a_trace_with_a_gap_is_not_replayed(tmp_path):
    def run(think):
        return run_locally(job | {"budget": {"think": think, "answer": 8}}, out=tmp_path, limit=1, report=False)

    job = SIM | {"models": "sim", "methods": "baseline", "seeds": 1}
    run(5), run(10)
    folder, name = RunFolder(tmp_path), "traces/part-000000.parquet"
    table = folder.read_table(name)
    folder.write_table(name, table.filter([(row["kind"], row["start"]) != ("start", 0) for row in table.to_pylist()]))
    (error,) = run(20).errors
    assert "has a gap" in error


def test_an_edited_job_adds_only_what_is_new_and_reports_only_what_is_current(tmp_path, no_replicas, monkeypatch):
    monkeypatch.setattr("acts_ray.results.writer.SEAL_BYTES", 1)  # a file for each commit
    run = tmp_path / "run"
    run_locally(SIM, out=run, limit=3, report=False)
    first = (run / "samples" / "part-000000.parquet").read_bytes()
    grown = SIM | {"methods": [*SIM["methods"], "wait"], "budget": {"think": [60, 90], "answer": 48}, "seeds": 3}
    run_locally(grown, out=run, report=False)
    run_locally(grown, out=tmp_path / "at-once", report=False)
    assert (run / "samples" / "part-000000.parquet").read_bytes() == first
    assert_frame_equal(samples(run), samples(tmp_path / "at-once"))
    assert trace_tokens(run) == trace_tokens(tmp_path / "at-once")

    no_replicas()
    status = run_locally(SIM | {"methods": "baseline", "seeds": 1}, out=run, limit=2)
    assert (status.samples_planned, status.samples_done, len(all_samples(run))) == (2, 2, 144)
    assert pl.read_csv(run / "report" / "summary.csv")["n"].to_list() == [2]


def test_what_the_stored_traces_hold_needs_no_weights_and_no_gpu(ray_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("acts_ray.runs.decode.FIRST_REPLAYS", 5)
    job = SIM | {"methods": "baseline"}
    stops = {"name": "n_spike", "threshold": 0.01, "n": [1, 2], "watch": "eos"}
    grown = job | {"methods": ["baseline", stops]}
    first = acts_ray.run(job, out=tmp_path / "run", report=False)
    # This cluster has no GPU, so a replica that loaded the model could not start.
    on_a_gpu = grown | {"models": SIM["models"][0] | {"gpus": 1}}
    second = acts_ray.run(on_a_gpu, out=tmp_path / "run", report=False)
    assert (second.samples_done, second.decoded_tokens) == (36, first.decoded_tokens)

    # Of these, only the units whose thinking passed 60 tokens need new ones.
    longer = grown | {"budget": {"think": [60, 200], "answer": 48}}
    with pytest.raises(acts_ray.InputError, match="GPUs"):
        acts_ray.run(longer | {"models": on_a_gpu["models"]}, out=tmp_path / "run", report=False)
    assert 36 < len(samples(tmp_path / "run")) < 72
    acts_ray.run(longer, out=tmp_path / "run", report=False)
    acts_ray.run(longer, out=tmp_path / "at-once", report=False)
    assert_frame_equal(samples(tmp_path / "run"), samples(tmp_path / "at-once"))
    assert trace_tokens(tmp_path / "run") == trace_tokens(tmp_path / "at-once")


def test_two_configurations_never_share_a_label(tmp_path, no_replicas):
    job = SIM | {"methods": "baseline"}
    run_locally(job, out=tmp_path, report=False)
    run_locally(job | {"sampling": {"temperature": 1}}, out=tmp_path, report=False)
    pairs = all_samples(tmp_path).select("label", "config_id").unique()
    assert sorted(pairs["label"]) == ["baseline cot think=60 answer=48", "baseline cot think=60 answer=48 #2"]
    no_replicas()
    run_locally(job | {"methods": {"name": "baseline", "label": "=mine"}}, out=tmp_path, report=False)
    assert set(all_samples(tmp_path)["label"]) == {"=mine", "baseline cot think=60 answer=48 #2"}
    assert set(load_samples(tmp_path)["label"]) == {"=mine"}


def test_a_corrected_gold_is_regraded_and_an_edited_question_is_run_again(tmp_path, no_replicas):
    def run(*rows):
        (tmp_path / "mine.csv").write_text("\n".join(["id,q,a", *rows]))
        task = {"name": "mine", "path": "mine.csv", "id": "id", "input": "q", "target": "a", "grader": "number"}
        run_locally(job_file(tmp_path, tasks=task, methods="baseline", seeds=1), out=tmp_path / "run", report=False)
        return load_samples(tmp_path / "run", ["instance_id", "sample_id", "answer", "correct"]).sort("instance_id")

    first = run("1,One?,77", "2,Two?,77")
    second = run("1,One?,77", "2,Three?,77")
    assert (first["sample_id"] == second["sample_id"]).to_list() == [True, False]
    no_replicas()
    third = run(f"1,One?,{first['answer'][0]}", "2,Three?,77")
    assert third["sample_id"].equals(second["sample_id"])
    assert (second["correct"].to_list(), third["correct"].to_list()) == ([False, False], [True, False])


def test_grade_repairs_the_verdicts_of_a_stored_run(tmp_path):
    run_locally(SIM | {"methods": ["baseline", {"name": "fork", "threshold": 0.01}]}, out=tmp_path, report=False)
    before, folder, name = samples(tmp_path), RunFolder(tmp_path), "samples/part-000000.parquet"
    table = folder.read_table(name)
    spoiled = pl.DataFrame(table).with_columns(correct=~pl.col("correct"), response=pl.lit("?"))
    folder.write_table(name, spoiled.to_arrow().cast(table.schema))
    assert "Graded 24 samples again; 24 verdicts changed" in acts("grade", tmp_path).out
    assert_frame_equal(samples(tmp_path), before)


def test_grade_prints_a_line_for_each_row_of_a_file(tmp_path):
    rows = [{"id": n, "grader": "number", "response": f"Answer: {n}", "gold": "07"} for n in (7, 8)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    printed = map(json.loads, acts("grade", tmp_path / "rows.jsonl").out.splitlines())
    assert [(row["id"], row["answer"], row["correct"]) for row in printed] == [(7, "7", True), (8, "8", False)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", json.dumps({"format_version": 99}), "a newer acts-ray"),
        ("manifest.json", json.dumps({"name": "a web app"}), "not a run's manifest"),
        ("samples/part-000000.parquet", "someone else's", "not a run"),
    ],
)
def test_a_folder_that_is_not_ours_to_write_is_left_alone(tmp_path, name, content, message):
    path = tmp_path / "run" / name
    path.parent.mkdir(parents=True)
    path.write_text(content)
    result = acts("run", "--local", job_file(tmp_path), "--out", tmp_path / "run")
    assert (result.code, path.read_text()) == (2, content)
    assert message in result.err
