"""Job files that mean something other than they seem to, or that are past a limit."""

from pathlib import Path

import pytest

from running import acts

JOBS = Path(__file__).parents[1] / "inputs" / "jobs"


@pytest.mark.parametrize(
    ("name", "cause"), [("thousands", "024"), ("samples-late", "the limit is 200,000,000"), ("fork", "16,384")]
)
def test_it_is_refused_at_planning(name, cause):
    done = acts("plan", JOBS / f"{name}.yaml")
    assert (done.code, len(done.err.splitlines())) == (2, 1)
    assert f"{name}.yaml" in done.err
    assert cause in done.err


def test_labels_stay_as_typed():
    done = acts("plan", JOBS / "labels-bare.yaml", "--show")
    assert (done.code, "Say True or False." in done.out) == (0, True)


def test_resamples_have_a_limit(tmp_path):
    results = JOBS.parent / "results" / "clustered.csv"
    done = acts("report", results, "--resamples", 10**9, "--out", tmp_path)
    assert (done.code, "100,000" in done.err) == (2, True)


@pytest.mark.parametrize("entry", ["models: {id: sim, template: {%s}}", "models: sim\nprompts: {template: {%s}}"])
def test_a_switch_is_off_only_if_it_is_false(tmp_path, entry):
    def plan(variable):
        (tmp_path / "job.yaml").write_text(f"tasks: {{name: modarith, limit: 2}}\n{entry % variable}")
        return acts("plan", tmp_path / "job.yaml", "--show")

    for variable in "enable_thinking: no", "thinking: Off", "enable_thinking: 'false'":
        refused = plan(variable)
        assert (refused.code, "which a template reads as true" in refused.err) == (2, True)
    assert "</think>" in plan("enable_thinking: false").out
    assert "</think>" not in plan("enable_thinking: true").out
