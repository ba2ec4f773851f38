"""The report and the terminal summary of several models, of a sweep, and of heads."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest

from acts_analysis import write_report
from acts_ray.cli.summary import print_report
from analysis.made_samples import cell, first, stack
from running import acts, run_locally
from simulated_checkpoints import checkpoints
from simulated_sweeps import exact, sigmoid


def report(samples, folder, *options):
    samples.write_parquet(folder / "samples.parquet")
    return acts("report", folder / "samples.parquet", "--resamples", 100, *options)


def texts(figure):
    return [each.text for each in ElementTree.parse(figure).iter() if each.tag.endswith("}text")]


def test_a_run_of_checkpoints_says_what_training_did(tmp_path):
    def model(name, n_c, thinking):
        options = {"accuracy": 0.9, "floor": 0.1, "n_c": n_c, "think_length": thinking, "think_needed": 0}
        return {"id": "sim", "name": name, "options": options | {"answer_length": 2}}

    job = {"models": [model("untrained", 8, 20), model("step-1000", 4, 10)], "budget": {"think": 200, "answer": 64}}
    job |= {"tasks": {"name": "modarith", "depth": 1, "size": 150}}
    run_locally(job | {"prompts": {"style": "direct", "demos": [1, 2, 4, 8, 16, 32]}}, out=tmp_path, report=False)
    out = acts("report", tmp_path, "--resamples", 200).out
    found = dict(re.findall(r"^(\S+) .* ([\d.]+) \[[\d.]+, [\d.]+\] +a threshold", out, re.M))
    assert {name: float(n_c) for name, n_c in found.items()} == pytest.approx(
        {"untrained": 8, "step-1000": 4}, rel=0.15
    )
    assert "Against untrained" in out and re.search(r"^step-1000 .* better .* shorter .* shorter", out, re.M)
    assert re.search(r"^step-1000 .*→.* lower", out, re.M)
    assert pl.read_csv(tmp_path / "report" / "model_pooled.csv")["thinking_change"][0] == pytest.approx(-0.5, abs=0.06)
    (figure,) = (tmp_path / "report" / "figures").glob("models-*.svg")
    shown = texts(figure)
    assert shown.index("untrained") < shown.index("step-1000")
    assert {"accuracy", "N_c, demonstrations", "generated tokens", "thinking tokens"} <= set(shown)


def test_a_model_can_be_the_baseline(tmp_path):
    samples = checkpoints({"step-500": (8, 900), "step-1000": (4, 900)})
    assert "N_c against step-1000" in report(samples, tmp_path, "--baseline", "step-1000").out
    shifts = pl.read_csv(tmp_path / "report" / "model_shifts.csv")
    assert shifts.select("model", "baseline_model", "verdict").rows() == [("step-500", "step-1000", "higher")]


def test_a_label_as_the_baseline_sets_the_gains_and_names_stay_text(tmp_path):
    names = ["<b>a</b>\x1b[2J", "=b']"]
    rows = [cell(first(right, 50), label, model=name) for name in names for label, right in (("x", 20), ("y", 30))]
    result = report(stack(*rows), tmp_path, "--baseline", "y")
    assert result.code == 0 and "\x1b" not in result.out
    gains = pl.read_csv(tmp_path / "report" / "model_summary.csv").drop_nulls("gain")
    assert gains.select("model", "baseline", "gain").rows() == [(names[0], "y", -0.2), ("'=b']", "y", -0.2)]
    assert "<b>a" not in (tmp_path / "report" / "index.html").read_text()
    assert {"=b']", "gain over its baseline, points"} <= set(texts(tmp_path / "report" / "figures" / "models-t.svg"))


@pytest.mark.parametrize(
    ("models", "message"), [(["step-100", "step-2"], "try 'step-100'"), (["step-10"], "is the only model")]
)
def test_a_baseline_that_allows_no_comparison_is_refused(models, message, tmp_path):
    result = report(stack(*(cell([True], model=name) for name in models)), tmp_path, "--baseline", "step-10")
    assert (result.code, message in result.err) == (2, True)


def test_a_model_that_shares_nothing_with_the_baseline_is_named(tmp_path):
    rows = [cell([True], model="a"), cell([True], model="b"), cell([True], "other", model="c")]
    assert "in common with the baseline model: c on t." in report(stack(*rows), tmp_path, "--baseline", "b").out


def test_of_many_models_the_terminal_shows_the_latest(tmp_path):
    out = report(checkpoints({f"step-{step}": (8, 100) for step in range(25)}, 20, grid=[4]), tmp_path).out
    shown = re.findall(r"^step-(\d+) ", out.partition("Against step-0")[2], re.M)
    assert shown == [str(step) for step in range(5, 25)] and "4 more rows" in out


def test_the_terminal_gives_no_bare_n_c_where_there_is_no_threshold(tmp_path):
    curves = {"flat": [0.5] * 7, "late": sigmoid(80), "sharp": sigmoid(8)}
    out = report(pl.concat(exact(curve, 500, label=name) for name, curve in curves.items()), tmp_path).out
    assert re.search(r"flat +- +no threshold shown: the curve is flat", out)
    assert re.search(r"late +above the grid +no threshold shown", out)
    assert re.search(r"sharp +8\.0 \[7\.\d, 8\.\d\] +a threshold", out)
    assert "Head overlap" not in out and "Against" not in out


def test_the_terminal_gives_the_mean_overlap_of_heads_beside_chance(tmp_path, capsys):
    cell([True]).write_csv(tmp_path / "samples.csv")
    plain = write_report(tmp_path / "samples.csv", tmp_path / "report")
    pairs = {"kind": ["split", "split", "split", "task"], "model": "m", "task": ["t", "t", "t", None], "prompt": "cot"}
    pairs |= {"jaccard": [0.5, 0.3, 1, 0.2], "chance": [0.1, 0.2, None, 0.05], "p": [0.01, 0.2, None, 0.3]}
    print_report(replace(plain, head_overlap=pl.DataFrame(pairs)), tmp_path)
    out = capsys.readouterr().out
    assert re.search(r"splits +0.40 +0.15 +1 of 2", out) and re.search(
        r"all tasks +cot +tasks +0.20 +0.05 +0 of 1", out
    )
    print_report(replace(plain, head_overlap=pl.DataFrame(pairs).clear()), tmp_path)
    assert "no two selections" in capsys.readouterr().out
