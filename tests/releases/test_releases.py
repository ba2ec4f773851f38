"""Runs that a release stored stay whole. A changed id would orphan every stored run, so the ids here are literal."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_analysis
from acts_analysis.io.migrations import from_format_1
from acts_ray.runs.plan import make_plan
from real_model import SMALL
from running import SIM, acts

STORED = Path(__file__).parent / "format-1"
OF_FORMAT_1 = [
    *("baseline", "wait", "n_spike", "accumulated", "last_interval", "peak_threshold", "prophet_lookback", "fork"),
    *("phase_shift", "self_critique", "n_critique", "answer_confidence", "answer_agreement", "self_consistency"),
    *("rerank", "best_of_n", "tree_of_thought"),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))
    return Path.cwd()


def rows(run, table):
    """All rows of that table, of the current job or an earlier one, wherever in the run they lie."""
    stored = pl.concat(pl.read_parquet(file) for file in sorted(run.glob(f"**/{table}/*.parquet")))
    return stored.sort(["sample_id"] if table == "samples" else ["unit_id", "branch_id", "start"])


def status(run):
    return json.loads(acts("status", run, "--json").out)


def test_a_fresh_run_has_the_ids_of_the_release(project):
    assert acts("run", "--local", "job.yaml", "--out", "fresh", "--no-report").code == 0
    (model,) = json.loads(Path("fresh/manifest.json").read_text())["models"]
    assert model["identity"] == "40b0fb89ae6abeda6313b176"

    unit = "0bb68388e7a40a5ae03d20e1"
    samples = rows(Path("fresh"), "samples").filter(unit_id=unit)
    assert set(samples["instance_hash"]) == {"7a699e9b39641cd642e56b1f"}
    assert set(samples.select("method", "config_id", "sample_id").rows()) == {
        ("baseline", "96f8ef51f01c80bd562af8b0", "e98dd65faf00b83749860ceb"),
        ("n_spike", "a707f79b8f93a5c51737e229", "3316caf643c396fccb14a2d5"),
        ("n_critique", "aed839292d4c300961c138fd", "5ebcd3405874ae5a586017de"),
        ("answer_confidence", "7bbf5514a61c12b0e5778eea", "453459f6a5c32e34f5a59b3d"),
        ("self_consistency", "fc1428bfde9ce224fa20f2c6", "94d8c93d1afe42cbef8724ed"),
        ("best_of_n", "f050ad230e7ac6ba9ef6695b", "e67e899fe09e1633122abca2"),
        ("own:first_spike", "ae4ecfc899ed0e1354231341", "b35fca9e09156512414729d8"),
    }
    assert set(rows(Path("fresh"), "traces").filter(unit_id=unit).select("kind", "branch_id").rows()) >= {
        ("prompt", unit),
        ("start", "8c0c2712027af358f1e66beb"),
        ("start", "d6baa8f1d1f0b02e56f941b2"),
        ("critique", "0dd58dba02ea048329fc0750"),
        ("trial", "eb386704321cae8e82b6552e"),
        ("answer", "47110fc48d97e706286f9284"),
        ("verify", "af306b31d34b661072304182"),
    }

    same = ["sample_id", "response", "correct", "total_tokens"]
    fresh, stored = (acts_analysis.load_samples(run, same).sort("sample_id") for run in ("fresh", "run"))
    assert_frame_equal(fresh, stored)


def test_a_manifest_of_format_1_gets_the_traits_that_its_methods_declare():
    variants = [
        {"name": "fork", "min_score": 3, "every": ["spike", "paragraph"]},
        {"name": "fork", "max_forks": 0},
        {"name": "n_spike", "signal": "boundary"},
        {"name": "n_critique", "every": "reflection"},
    ]
    (group,) = make_plan(SIM | {"methods": [*OF_FORMAT_1, *variants]}).groups
    stored = [{"method": config.method, "params": json.loads(config.params)} for config in group.configs]
    migrated = from_format_1({"tasks": [], "models": [], "models_before": [], "configs": stored})["configs"]
    assert [config["traits"] for config in migrated] == [config.traits.describe() for config in group.configs]


@pytest.mark.parametrize(
    ("profile", "identity", "configs"),
    [
        ("auto", "22314ca39d9269ac1ed68c33", ["6ac74d8c06b4e11a2c25725a", "052c870e71d48f85c048cccc"]),
        ("prompted", "b8f28a91aa667a33ee3c3698", ["3446ef88b02b1003e5ccfc84", "427c840b4249212447ecf2e2"]),
    ],
)
def test_a_real_model_with_demonstrations_has_the_ids_of_the_release(profile, identity, configs):
    plan = make_plan(
        {
            "models": {"id": SMALL, "engine": "torch", "gpus": 0, "profile": profile},
            "tasks": {"name": "modarith", "depth": 2, "modulus": 5, "size": 2},
            "prompts": [{"style": "cot", "demos": 2}, {"style": "phasepilot", "demos": 2}],
            "budget": {"think": 64, "answer": 48},
        }
    )
    assert plan.models[0].identity == identity
    assert [config.id for group in plan.groups for config in group.configs] == configs


@pytest.mark.parametrize("settings", [[], ["--set", "budget.think=40"]], ids=["last job", "earlier job"])
def test_the_stored_run_resumes_with_nothing_decoded_and_no_row_changed(project, settings):
    resumed = acts("run", "--local", "job.yaml", "--out", "run", "--no-report", *settings)
    assert (resumed.code, "70 of 70 samples done" in resumed.out) == (0, True), resumed.err
    for table in "samples", "traces":
        assert_frame_equal(rows(project / "run", table), rows(STORED / "run", table))


def test_the_stored_run_reports_as_it_did(project):
    assert acts("report", "run").code == 0
    summary = pl.read_csv("run/report/summary.csv")
    assert (len(summary), summary["samples"].sum()) == (14, 70)
    assert (summary["accuracy"] * summary["samples"]).sum() == pytest.approx(6)
    assert (summary["mean_tokens"] * summary["samples"]).sum() == pytest.approx(9111)
    assert (status("run")["method_tokens"], status("run")["decoded_tokens"]) == (9111, 2902)


def test_the_stored_run_grows(project):
    assert acts("run", "--local", "job.yaml", "--out", "run", "--no-report", "--set", "seeds=3").code == 0
    assert status("run")["samples_done"] == 105
    before = rows(STORED / "run", "samples")
    after = rows(project / "run", "samples").join(before, on="sample_id", how="semi")
    assert_frame_equal(after.sort("sample_id").select(before.columns), before)
    # What a price needs was not recorded then, and is never made up.
    assert rows(project / "run", "samples").group_by("seed").agg(pl.count("input_tokens")).sort("seed").rows() == [
        *((0, 0), (1, 0), (2, 35))
    ]
