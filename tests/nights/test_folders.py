"""Which folder a nightly run goes into."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from acts_ray.results.folder import RunFolder
from acts_ray.results.nights import folder_for_tonight
from acts_ray.runs.plan import make_plan
from running import trace_tokens

PART = "samples/part-000000.parquet"


def chosen(nights, **overrides):
    return folder_for_tonight(str(nights.out), make_plan(nights.finished / "job.yaml", overrides=overrides)).path.name


def checkpoint(step):
    return {"id": "sim", "name": f"step-{step}", "options": {"think_length": step}}


def cut_short(nights):
    folder = nights.plant(160)
    folder.write_table(PART, folder.read_table(PART).slice(0, 150))
    return folder.path


def test_checkpoints_that_start_together_get_a_folder_each(nights):
    nights.now += timedelta(days=1)
    plans = [make_plan(nights.finished / "job.yaml", overrides={"models": checkpoint(n)}) for n in range(1, 7)]
    with ThreadPoolExecutor(len(plans)) as pool:
        first, again = (
            list(pool.map(lambda plan: str(folder_for_tonight(str(nights.out), plan)), plans)) for _ in "12"
        )
    assert (len(set(first)), again) == (6, first)


def test_only_one_job_adds_its_models_to_a_night_and_none_to_one_that_runs(nights):
    folder = nights.plant(160)
    base = {"id": "sim", "options": {"think_length": 40, "spike_rate": 0.1}}
    with RunFolder(folder.path).writing():
        assert chosen(nights, models=[base, checkpoint(3)]) == "2030-01-01.2"
    names = [chosen(nights, models=[base, checkpoint(step)]) for step in (1, 2, 1)]
    assert names == ["2030-01-01", "2030-01-01.3", "2030-01-01"]


def test_a_retry_after_midnight_resumes_the_night(nights):
    night = cut_short(nights)
    before = trace_tokens(night)
    nights.now += timedelta(days=1)
    assert (nights.run().code, list(nights.out.iterdir())) == (0, [night])
    assert (nights.history()["nights"][0]["state"], trace_tokens(night)) == ("passed", before)
    assert chosen(nights) == "2030-01-02"


@pytest.mark.parametrize(("days", "overrides"), [(2, {}), (1, {"models": checkpoint(1)}), (1, {"name": "other"})])
def test_an_unfinished_night_of_long_ago_or_of_another_job_is_left(nights, days, overrides):
    cut_short(nights)
    nights.now += timedelta(days=days)
    assert chosen(nights, **overrides) == f"2030-01-0{1 + days}"


@pytest.mark.parametrize("damaged", [False, True])
def test_a_night_that_finished_unjudged_or_is_damaged_is_left(nights, damaged):
    folder = nights.plant(160, failed=20)
    if damaged:
        (folder.path / PART).unlink()
    nights.now += timedelta(days=1)
    assert chosen(nights) == "2030-01-02"
