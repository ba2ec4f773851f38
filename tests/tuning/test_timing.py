"""`acts time`, on a clock that moves with the simulator's steps."""

import json

import polars as pl
import pytest

from acts_ray.engines.sim import SimEngine
from acts_ray.runs import throughput
from running import acts, samples
from tuned_jobs import MODEL, tune, write_job, write_prompts

SMALL_BATCH = {"models": MODEL | {"max_batch": 16}}
STEP_S, PROMPT_S = 0.01, 0.05


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    write_prompts(folder := tmp_path_factory.mktemp("tuned"))
    tune(folder, **SMALL_BATCH)
    return folder


def timed(folder, *options, **changes):
    return acts("time", write_job(folder, **SMALL_BATCH | changes), "--out", folder / "run", *options)


def with_clock(monkeypatch, prompt_s):
    now, step, add = [0.0], SimEngine.step, SimEngine.add

    def pass_time(seconds):
        now[0] += seconds

    monkeypatch.setattr(throughput, "perf_counter", lambda: now[0])
    monkeypatch.setattr(SimEngine, "step", lambda *given: pass_time(STEP_S) or step(*given))
    monkeypatch.setattr(
        SimEngine,
        "add",
        lambda engine, request: (
            pass_time(prompt_s * (len(request.tokens) == request.prompt_length)) or add(engine, request)
        ),
    )


def test_where_only_steps_take_time_the_saving_is_that_in_sampled_tokens(tuned, monkeypatch):
    with_clock(monkeypatch, 0)
    (found,) = json.loads(timed(tuned, "--json").out)["timings"]
    assert "think=30" in found["policy"]["label"] and found["token_saving"] > 0.5 and not found["repeats_prompts"]
    sampled = dict(samples(tuned / "run").group_by("label").agg(pl.mean("sampled_tokens")).rows())
    saving = 1 - sampled[found["policy"]["label"]] / sampled[found["baseline"]["label"]]
    assert found["time_saving"] == pytest.approx(saving, abs=0.02)
    assert found["baseline"]["tokens_per_second"] == pytest.approx(16 / STEP_S, rel=0.03)


def test_prompts_that_take_time_make_it_smaller(tuned, monkeypatch):
    with_clock(monkeypatch, PROMPT_S)
    (found,) = json.loads(timed(tuned, "--json").out)["timings"]
    for side in found["baseline"], found["policy"]:
        assert side["seconds"] == pytest.approx(PROMPT_S + side["tokens"] * STEP_S / 16, rel=0.12)
    assert found["time_saving"] < found["token_saving"] - 0.1
    assert f"saves {found['time_saving']:.0%} of the time" in timed(tuned).out


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        (["--max-loss", "0.001"], {}, "no policy but the baseline"),
        ([], {"budget": {"think": [200, 31], "answer": 32}}, "as the run measured it"),
        (["--out", "nowhere"], {}, "nowhere"),
    ],
)
def test_what_cannot_be_timed_gets_one_message_before_a_model_loads(tuned, options, changes, cause, monkeypatch):
    monkeypatch.setattr(SimEngine, "__init__", lambda *_: pytest.fail("it loaded"))
    result = timed(tuned, *options, **changes)
    assert (result.code, cause in result.err, len(result.err.splitlines())) == (2, True, 1), result.err
