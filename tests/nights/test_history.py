"""`acts history` and the report on a folder of nights."""

import json
import shutil
from datetime import timedelta

import polars as pl
import pytest

from acts_analysis.decide import night_summary
from acts_analysis.decide.night_lines import follow_models
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.runs import run
from acts_ray.support.errors import ActsError
from running import acts, job_file, samples

ATTACK = "=1</script><img src=x onerror=window.hacked=1>\x00{{7*7}}"


def of_nights(history, key):
    return [night[key] for night in history["nights"]]


def of_models(history, key):
    return [night["models"][0][key] for night in history["nights"]]


def run_checkpoints(nights, *days, **changes):
    """Decode a night for each mapping of names to accuracies."""
    for models in days:
        nights.now += timedelta(days=1)
        options = {"think_length": 8, "answer_length": 2}
        entries = [{"id": "sim", "name": name, "options": options | {"accuracy": p}} for name, p in models.items()]
        job = job_file(nights.out.parent, models=entries, seeds=1, **changes)
        ended = acts("run", job, "--local", "--nightly", "--no-report", "--out", nights.out)
        assert ended.code in (0, 1, 3), ended.err


def test_a_drift_shows_with_its_verdicts_and_references(nights):
    assert nights.codes(160, 156, 152, 148) == [0, 0, 1, 1]
    assert acts("accept", nights.out).code == 0
    assert nights.night(146, tokens=120).code == 0
    manifest.amend(RunFolder(nights.out / "2030-01-05"), usage={"gpu_hours": 2.5, "partial": False})
    manifest.amend(RunFolder(nights.out / "2030-01-04"), usage={"gpu_hours": 0.5, "partial": True})
    history = nights.history()
    assert of_nights(history, "state") == ["passed", "passed", "regressed", "regressed", "passed"]
    assert of_nights(history, "accepted") == of_nights(history, "is_reference") == [False, False, False, True, False]
    assert of_nights(history, "was_reference") == [True, False, False, False, False]
    assert of_nights(history, "against") == [None, *["2030-01-01"] * 3, "2030-01-04"]
    assert of_nights(history, "gpu_hours") == [0, 0, 0, None, 2.5]
    assert of_models(history, "accuracy") == pytest.approx([0.8, 0.78, 0.76, 0.74, 0.73])
    assert of_models(history, "change")[1:] == pytest.approx([-0.02, -0.04, -0.06, -0.01])
    assert of_models(history, "tokens") == [100] * 4 + [120]
    assert (history["reference"], of_models(history, "ci_low")[0]) == ("2030-01-04", pytest.approx(0.745, abs=0.015))
    assert "80.0% on 2030-01-01 to 73.0% on 2030-01-05 (-7.0 points)" in acts("history", nights.out).out

    assert acts("report", nights.out).code == 0
    assert pl.read_csv(nights.out / "report/models.csv")["accuracy"].to_list() == of_models(history, "accuracy")
    assert "GPU hours" in (nights.out / "report/figures/trend.svg").read_text()
    assert nights.history() == history  # the report's folder is no night


def test_a_bad_night_has_no_figures_and_hides_no_other(nights):
    assert nights.codes(160, 160, 160, 160) == [0] * 4
    assert nights.night(80, failed=120).code == 3
    assert nights.night(160, failed=10).code == 3
    cut_short = nights.plant(200)
    cut_short.write_table(name := "samples/part-000000.parquet", cut_short.read_table(name).slice(0, 190))
    nights.plant(190)
    (nights.out / "2030-01-09").mkdir()
    (nights.out / "2030-01-02/traces/part-000000.parquet").unlink()
    (nights.out / "2030-01-03/verdict.json").write_text('{"outcome": "passed"}')
    (nights.out / "2030-01-04/manifest.json").write_text("{")
    history = nights.history()
    states = ["passed", *["damaged"] * 3, "failed", "untested", "unfinished", "unjudged", "unfinished"]
    assert of_nights(history, "state") == states
    figures = [[(model["accuracy"], model["change"]) for model in models] for models in of_nights(history, "models")]
    none = [(None, None)]
    assert figures == [[(0.8, None)], none, none, [], none, [(0.8, None)], none, [(0.95, None)], []]
    assert "traces/part-000000.parquet is missing" in history["nights"][1]["reasons"][0]
    shown = acts("report", nights.out)
    assert (shown.code, "80.0% on 2030-01-01 to 80.0% on 2030-01-06" in shown.out) == (0, True), shown.err


def test_a_folder_with_no_figures_at_all_has_a_report(tmp_path):
    (tmp_path / "2030-01-01").mkdir()
    shown = acts("report", tmp_path)
    assert (shown.code, "there is no reference" in shown.out) == (0, True), shown.err


def test_checkpoints_are_one_line_and_other_tasks_another_basis(nights):
    tasks = [{"name": "modarith", "depth": 2, "size": 30}, {"name": "dyck", "size": 20}]
    run_checkpoints(nights, {"base": 0.5, "step-1": 0.8}, {"base": 0.5, "step-2": 0.79}, tasks=tasks)
    run_checkpoints(nights, {"base": 0.5, "step-3": 0.78}, tasks=tasks[:1])
    last = [models[1] for models in of_nights(nights.history(), "models")]
    assert [(model["line"], model["basis"]) for model in last] == [("step-1 → step-3", basis) for basis in (1, 1, 2)]
    assert [row["basis"] for row in last[2]["tasks"] + last[2]["configurations"]] == [1] * 4
    shown = acts("report", nights.out).out
    assert ("changed on 2030-01-03" in shown, "% on 2030-01-03" in shown) == (True, False)

    rows = samples(nights.out / "2030-01-02").filter(model="step-2")
    for name, keys in ("models", ["model"]), ("tasks", ["task"]), ("configurations", ["task", "label"]):
        told = pl.read_csv(nights.out / f"report/{name}.csv").filter(night="2030-01-02", model="step-2").sort(keys)
        true = rows.group_by(keys).agg(pl.mean("correct", "total_tokens")).sort(keys)
        assert told["accuracy"].to_list() == pytest.approx(true["correct"].to_list())
        assert told["tokens"].to_list() == pytest.approx(true["total_tokens"].to_list())


@pytest.mark.parametrize(
    ("models", "olds", "lines"),
    [
        ([["a1", "b1"], ["a2", "b2"]], [[], [0]], ["a2", "b2"]),
        ([["a1"], ["a1", "a2"]], [[], [0]], ["a1", "a2"]),
        ([["a1"], [], ["a2"]], [[], [], []], ["a1 → a2"]),
        ([["a1"], ["x", "y"], ["a2"]], [[], [0], [0]], ["a1 → a2"]),
        ([["a"], ["b"], ["a", "b"]], [[], [0], [0]], ["a", "b"]),
    ],
)
def test_a_line_goes_on_only_where_the_gate_would_pair(models, olds, lines):
    assert list(follow_models(models, olds)[-1].values()) == lines


def test_the_reference_is_known_after_a_rename_and_missed_when_gone(nights):
    assert nights.codes(160, 158) == [0, 0]
    (nights.out / "2030-01-01").rename(nights.out / "2029-06-01")
    assert of_nights(nights.history(), "against") == [None, "2029-06-01"]
    shutil.rmtree(nights.out / "2029-06-01")
    assert "The reference is gone" in acts("history", nights.out).out


def test_samples_are_read_only_if_they_changed_since_the_verdict(nights, monkeypatch):
    assert nights.codes(160, 158) == [0, 0]
    read, read_inputs = [], night_summary.read_inputs
    monkeypatch.setattr(night_summary, "read_inputs", lambda paths: read.extend(paths) or read_inputs(paths))
    assert (of_models(nights.history(), "accuracy"), read) == ([0.8, 0.79], [])

    folder, name = RunFolder(nights.out / "2030-01-02"), "samples/part-000000.parquet"
    table = folder.read_table(name)
    folder.write_table(name, pl.DataFrame(table).with_columns(total_tokens=7).to_arrow().cast(table.schema))
    assert (of_models(nights.history(), "tokens"), read) == ([100, 7], [folder.path])
    assert acts("grade", folder.path).code == 0
    read.clear()
    assert of_models(nights.history(), "accuracy")[1] == samples(folder.path)["correct"].mean() != 0.79
    assert read == []


def test_other_commands_point_to_the_history(nights):
    nights.plant(160)
    refused = acts("status", nights.out)
    assert (refused.code, f"`acts history {nights.out}`" in refused.err) == (2, True)
    assert "takes no option but --out" in acts("report", nights.out, "--baseline", "wait").err
    assert "holds no night" in acts("history", nights.out / "2030-01-01").err


def test_the_page_shows_names_as_text_and_loads_nothing(nights, reader):
    assert nights.codes(160, 120) == [0, 1]
    for path in nights.out.glob("*/manifest.json"):
        described = json.loads(path.read_text())
        for entry in [described, *described["models"], *described["tasks"], *described["configs"]]:
            entry |= {key: ATTACK for key in ("name", "id", "model", "task", "label") if key in entry}
        path.write_text(json.dumps(described))
    assert acts("report", nights.out).code == 0
    page = reader.open(nights.out / "report")
    assert reader.tour() == ["Trend", "Verdicts", "Models", "Tasks", "Configurations"]
    assert "<img src=x" in reader.text("#models")
    assert "fell from 80.0% to 60.0%" in reader.text("#verdicts")
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize("prompts", [{"demos": 0}, {"demos": "auto"}])
def test_a_night_that_stopped_before_its_first_sample_is_unfinished(nights, monkeypatch, prompts):
    def stop(*_, **__):
        raise ActsError("a limit is reached")

    command = ["run", job_file(nights.out.parent, prompts=prompts, methods="baseline", seeds=1), "--local", "--nightly"]
    with monkeypatch.context() as patch:
        patch.setattr(run, "decode", stop)
        assert acts(*command, "--out", nights.out).code == 4
    history = nights.history()
    assert (of_nights(history, "state"), of_models(history, "accuracy")) == (["unfinished"], [None])
    nights.now += timedelta(days=1)
    assert acts(*command, "--no-report", "--out", nights.out).code == 0
    assert of_nights(nights.history(), "state") == ["passed"]
