"""Replicas that die, raise or hang. The faults are put into the simulator by the module of a user's method."""

import os

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import acts_ray
from running import SIM, acts, job_file, samples

pytestmark = pytest.mark.usefixtures("ray_cluster")

SABOTEUR = """
import os, time
from pathlib import Path
from acts_ray.engines.sim import SimEngine

async def plain(think):
    await think.until()
    return await think.answer()

def first_time():
    try:
        Path({flag!r}).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True

def broken(engine, *arguments, original=SimEngine.{where}):
    if {when}:
        {what}
    return original(engine, *arguments)

if os.getpid() != {driver}:
    SimEngine.{where} = broken
"""


def run(folder, where, when, what, **changes):
    source = SABOTEUR.format(where=where, when=when, what=what, flag=str(folder / "flag"), driver=os.getpid())
    (folder / "saboteur.py").write_text(source)
    job = job_file(folder, methods=[*SIM["methods"], "saboteur:plain"], **changes)
    return acts("run", job, "--out", folder / "run", "--no-report")


@pytest.fixture(scope="module")
def undisturbed(ray_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    acts_ray.run(SIM, out=folder, report=False)
    return samples(folder)


@pytest.mark.parametrize(
    ("where", "what", "told"),
    [
        ("abort", "os._exit(1)", "lost a replica"),
        ("abort", "raise RuntimeError('out of memory')", "RuntimeError: out of memory"),
        ("step", "time.sleep(1000)", "timeouts.engine"),
        ("__init__", "os._exit(1)", "failed to load"),
    ],
)
def test_one_fault_loses_nothing(undisturbed, tmp_path, where, what, told):
    result = run(tmp_path, where, "first_time()", what, timeouts={"engine": 2})
    assert (result.code, told in result.err) == (0, True), result.err
    assert_frame_equal(samples(tmp_path / "run").filter(pl.col("method") != "saboteur:plain"), undisturbed)


def test_a_load_that_hangs_ends_the_run(tmp_path):
    result = run(tmp_path, "__init__", "True", "time.sleep(1000)", timeouts={"load": 1})
    assert (result.code, "cannot load sim: it took over 1 s" in result.err) == (4, True)


def test_a_unit_that_kills_every_replica_is_the_only_one_to_fail(tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nOne?,1\nPoison?,2\nThree?,3\n")
    task = {"name": "mine", "path": "mine.csv", "grader": "number"}
    poisoned = "'Poison' in engine._format.decode(arguments[0].tokens)"
    assert run(tmp_path, "add", poisoned, "os._exit(1)", tasks=task, seeds=1).code == 3
    rows = samples(tmp_path / "run")
    assert len(rows) == 12
    assert rows["error"].str.contains("killed every replica").fill_null(False).equals(rows["gold"] == "2")
