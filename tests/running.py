"""Ways to run jobs and read their results in tests."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl

import acts_ray
from acts_ray.cli.app import main

SIM = {
    "models": [{"id": "sim", "options": {"think_length": 40, "spike_rate": 0.1}}],
    "tasks": [{"name": "modarith", "depth": 2, "modulus": 7, "limit": 6}],
    "methods": ["baseline", {"name": "n_spike", "threshold": 0.05, "n": [1, 2]}],
    "budget": {"think": 60, "answer": 48},
    "seeds": 2,
}


def run_locally(job, **arguments):
    return acts_ray.run(job, local=True, **arguments)


def job_file(folder, **changes):
    path = folder / "job.yaml"
    path.write_text(json.dumps(SIM | changes, indent=1))
    return path


def acts(*arguments):
    """The command, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with patch.object(sys, "argv", ["acts", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            return SimpleNamespace(code=end.code, out=out.getvalue(), err=err.getvalue())


def start_acts(address, *arguments):
    """The command, as a process of its own that joins the Ray at `address`."""
    command = [sys.executable, "-m", "acts_ray", *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"RAY_ADDRESS": address}, text=True, stderr=subprocess.PIPE)


def samples(run):
    """As a user would read them: with no step to remove duplicates."""
    rows = pl.read_parquet(run / "samples" / "*.parquet").sort("sample_id")
    assert rows["sample_id"].is_unique().all()
    return rows


def all_samples(run):
    """Those of earlier settings too."""
    return pl.concat(map(pl.read_parquet, run.glob("**/samples/*.parquet"))).sort("sample_id")


def trace_tokens(run):
    return joined_tokens(pl.read_parquet(run / "traces" / "*.parquet"))


def joined_tokens(rows):
    """Each branch's tokens, from segments that have no gap and no overlap."""
    assert rows.select("unit_id", "branch_id", "start").is_unique().all()
    by_branch = rows.sort("start").group_by("unit_id", "branch_id", maintain_order=True)
    joined = by_branch.agg("tokens", "start")
    found = {}
    for unit, branch, pieces, starts in joined.iter_rows():
        assert starts == [sum(map(len, pieces[:index])) for index in range(len(pieces))]
        found[unit, branch] = [token for piece in pieces for token in piece]
    return found
