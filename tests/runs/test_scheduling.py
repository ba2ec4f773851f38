"""Which model gets which replica, on a pool of threads that has logical GPUs."""

import math
import random
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest
from polars.testing import assert_frame_equal

from acts_ray.decoding.runner import Occupancy
from acts_ray.engines.base import Capabilities
from acts_ray.engines.sim import SimEngine
from acts_ray.runtime import local_pool, pace
from acts_ray.runtime.allotment import Allotment, Room
from acts_ray.runtime.launcher import Launcher
from running import SIM, acts, job_file, run_locally, samples


@pytest.fixture
def gpus(monkeypatch):
    """Four of them. It records each replica that is started, and the GPUs that were then held."""
    seen = SimpleNamespace(started=[], held=[], live={}, room=Room(max=math.inf, gpus=4))
    start, close = local_pool.LocalPool.start, local_pool.LocalPool._close

    def started(pool, setup, **keys):
        handle = start(pool, setup, **keys)
        seen.live[handle] = setup.spec.gpus
        seen.started.append(keys["title"].partition(": ")[2])
        seen.held.append(sum(seen.live.values()))
        return handle

    def closed(pool, handle):
        del seen.live[handle]
        return close(pool, handle)

    monkeypatch.setattr(local_pool.LocalPool, "start", started)
    monkeypatch.setattr(local_pool.LocalPool, "_close", closed)
    monkeypatch.setattr(local_pool, "POLL_S", 0.02)
    monkeypatch.setattr(Launcher, "allot", lambda _, model: Allotment(max=int(4 / model.spec.gpus)))
    monkeypatch.setattr(Launcher, "_room", lambda *_: seen.room)
    return seen


def model(name, gpus=1, length=40, **options):
    options |= {"think_length": length, "answer_length": len(name)}
    return {"id": "sim", "name": name, "gpus": gpus, "max_batch": 4, "options": options}


def test_small_models_run_side_by_side_and_each_loads_once(gpus, tmp_path):
    job = SIM | {"models": [model("a"), model("bb"), model("ccc")], "seeds": 1}
    status = run_locally(job, out=tmp_path, report=False)
    assert (gpus.started, gpus.held) == (["a", "bb", "ccc"], [1, 2, 3])
    assert [each.loads for each in status.models] == [1, 1, 1]
    assert status.samples_done == 3 * 6 * 3


def test_models_of_any_size_never_hold_more_than_there_is_and_make_the_same_rows(gpus, tmp_path):
    job = SIM | {"models": [model("a", 1), model("bb", 0.5), model("ccc", 4), model("dddd", 2)], "seeds": 1}
    run_locally(job, out=tmp_path / "together", report=False)
    assert (gpus.started, max(gpus.held)) == (["ccc", "dddd", "a", "bb"], 4)
    gpus.room = Room()
    run_locally(job, out=tmp_path / "in-turn", report=False)
    assert_frame_equal(samples(tmp_path / "together"), samples(tmp_path / "in-turn"))


def test_a_freed_gpu_goes_to_the_model_with_the_most_work_left(gpus, tmp_path):
    gpus.room = Room(max=3)
    lengths = {"a": 10, "bb": 100, "ccc": 500}
    models = [model(name, length=length, step_time=0.004, spread=0.1) for name, length in lengths.items()]
    job = SIM | {"models": models, "methods": "baseline", "budget": {"think": 1000, "answer": 16}, "seeds": 8}
    run_locally(job, out=tmp_path, report=False)
    assert gpus.started[:4] == ["a", "bb", "ccc", "ccc"]
    assert Counter(gpus.started)["a"] == Counter(gpus.started)["bb"] == 1


def test_units_that_wait_for_one_replica_s_cache_go_to_a_later_one(gpus, tmp_path, monkeypatch):
    loads, load, used = iter([0.0, 1.0]), SimEngine.__init__, Counter()
    add = SimEngine.add

    def small(engine, chat_format, options, max_batch):
        load(engine, chat_format, options.model_copy(update={"load_time": next(loads)}), 256)
        engine.capabilities = Capabilities(kv_tokens=1)

    def counted(engine, request):
        used[engine] += 1
        add(engine, request)

    monkeypatch.setattr(SimEngine, "__init__", small)
    monkeypatch.setattr(SimEngine, "add", counted)
    gpus.room = Room(max=2)
    job = SIM | {"models": model("a", step_time=0.004, spread=0.05), "methods": "baseline", "seeds": 6}
    status = run_locally(job, out=tmp_path, report=False)
    assert (len(samples(tmp_path)), used.total(), status.wasted_tokens) == (36, 36, 0)
    assert len(used) == 2


def test_a_model_that_cannot_load_does_not_cost_the_others_their_night(tmp_path, monkeypatch):
    load = SimEngine.__init__

    def broken(engine, chat_format, options, max_batch):
        if options.answer_length == 1:
            raise RuntimeError("no such weights")
        load(engine, chat_format, options, max_batch)

    monkeypatch.setattr(SimEngine, "__init__", broken)
    result = acts("run", "--local", job_file(tmp_path, models=[model("a"), model("bb")]), "--out", tmp_path / "run")
    assert (result.code, result.err.splitlines()[-1]) == (4, "error: cannot load a: RuntimeError: no such weights")
    assert samples(tmp_path / "run")["model"].to_list() == ["bb"] * 36


# It does not foresee the last long traces, which weigh more in a job of few batches.
@pytest.mark.parametrize(("units", "tolerance"), [(64, 0.4), (256, 0.35), (1024, 0.12)])
def test_the_forecast_is_there_before_any_trace_ends_and_settles_near_the_truth(units, tolerance, monkeypatch):
    """A batch of 64 decodes 10 tokens a second for each trace, whose lengths are log-normal around 3,000."""
    clock, rng, budget = SimpleNamespace(now=0.0), random.Random(units), 8000
    monkeypatch.setattr(pace, "monotonic", lambda: clock.now)
    waiting = [min(budget, 10 * round(rng.lognormvariate(math.log(300), 0.6))) for _ in range(units)]
    running, measured, countdown, forecasts = [], pace.Pace(), pace.Countdown(), []
    while waiting or running:
        running += [[0, waiting.pop()] for _ in range(min(len(waiting), 64 - len(running)))]
        clock.now, before = clock.now + 1, len(running)
        running = [[age + 10, length] for age, length in running if age + 10 < length]
        measured.add(seconds=1, tokens=10 * before, finished=before - len(running))
        ages = sum(age for age, _ in running)
        rest, whole = measured.cost([Occupancy(len(running), 0, ages, budget * len(running) - ages)])
        forecasts.append(clock.now + countdown.update(rest + whole * len(waiting)))
    errors = [abs(end / clock.now - 1) for end in forecasts]
    assert errors[0] < 1.5
    assert max(errors[len(errors) // 3 :]) < tolerance
    assert max(abs(a - b) for a, b in pairwise(forecasts)) < 0.03 * clock.now


def test_a_slow_first_step_gives_no_forecast_and_a_wild_one_fades(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pace, "monotonic", lambda: clock.now)
    measured, countdown = pace.Pace(), pace.Countdown()
    measured.add(seconds=10, tokens=2)
    assert measured.cost([Occupancy(running=64, tokens=2, allowance=1022)]) is None
    countdown.update(10_000)
    clock.now = 30
    assert countdown.update(100) < 200
