"""A real run of the simulator, and the same with hostile text."""

import json
import shutil

import polars as pl
import pytest

from acts_analysis import write_report
from running import SIM, run_locally
from stored_runs import take_as_it_is

ATTACK = "=1+1</script><img src=x onerror=window.hacked=1>\"'&\x00{{7*7}}../../"
JOB = SIM | {
    "tasks": [{"name": "modarith", "depth": [2, 3], "modulus": 7, "limit": 12}],
    "methods": [
        "baseline",
        {"name": "wait"},
        {"name": "n_spike", "threshold": 0.05, "n": [1, 3]},
        {"name": "n_spike", "threshold": 0.99, "n": 2, "label": "idle"},
        {"name": "accumulated", "total": 0.5},
        {"name": "n_spike", "signal": "boundary", "threshold": 0.02, "label": "turns"},
        {"name": "answer_agreement", "every": 8, "n": 2},
        {"name": "fork", "threshold": 0.05, "min_score": 1, "waits": 1, "label": "forks"},
    ],
}


@pytest.fixture(scope="session")
def decoded(tmp_path_factory):
    run = tmp_path_factory.mktemp("page") / "run"
    run_locally(JOB, out=run)
    return run


@pytest.fixture(scope="session")
def hostile(decoded, tmp_path_factory):
    """The report of that run, with an attack in every text that a model or a user writes."""
    run = tmp_path_factory.mktemp("hostile") / "run"
    shutil.copytree(decoded, run, ignore=shutil.ignore_patterns("report"))
    manifest = json.loads((run / "manifest.json").read_text())
    for entry in [manifest, *manifest["models"], *manifest["tasks"], *manifest["configs"]]:
        entry |= {key: ATTACK + entry[key] for key in ("name", "model", "task", "label") if key in entry}
    (run / "manifest.json").write_text(json.dumps(manifest))
    (path,) = (run / "samples").glob("*.parquet")
    attack = pl.lit(ATTACK)
    metas = [json.dumps({ATTACK: f"{ATTACK}{side}"}) for side in (0, 1)]
    pl.read_parquet(path).with_columns(
        pl.col("instance_id") + attack,
        pl.col("candidates").list.eval(pl.element().struct.with_fields(text=attack, answer=attack)),
        meta=pl.when(pl.col("instance_hash") < "8").then(pl.lit(metas[0])).otherwise(pl.lit(metas[1])),
        answer=attack,
        gold=attack,
    ).write_parquet(path)
    (path,) = (run / "traces").glob("*.parquet")
    pieces = pl.col("pieces").list.eval(pl.element().str.replace(" so", ATTACK, literal=True))
    pl.read_parquet(path).with_columns(pieces, injected_text=attack).write_parquet(path)
    take_as_it_is(run)
    write_report(run, run / "report")
    return run / "report"
