from itertools import product
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from acts_analysis import write_report
from simulated_sweeps import GRID, exact, prompted, sigmoid, write_run


def report(source, tmp_path):
    out = tmp_path / "report"
    notes = write_report([source], out, resamples=100).notes
    return out, (out / "index.html").read_text(), notes


def texts(out, name):
    """The words in the one figure of that name."""
    (figure,) = (out / "figures").glob(f"{name}*.svg")
    return [node.text for node in ElementTree.parse(figure).iter() if node.text and node.text.strip()]


def test_a_sweep_shows_its_curves_verdicts_and_what_was_kept_out(tmp_path):
    grid = [0, *GRID, 128]
    rows = [prompted([0.1, *sigmoid(n_c), 0.3], style, grid=grid) for style, n_c in (("cot", 12), ("phasepilot", 6))]
    rows = pl.concat([*rows, prompted(sigmoid(45), "direct")]).with_columns(demos_used=pl.col("demos").clip(0, 100))
    out, page, notes = report(write_run(tmp_path / "run", rows), tmp_path)
    assert pl.read_csv(out / "thresholds.csv")["threshold_like"].to_list() == [True, False, True]
    assert pl.read_csv(out / "shifts.csv")["shift"][-1] == pytest.approx(0.5, rel=0.03)
    assert {"cot", "direct", "phasepilot", "0", "1", "64", "128"} <= set(texts(out, "demonstrations"))
    for said in ("show a threshold: 2 of 3", "extend it up to 256", "sigmoid fit of a peak near the edge", "±25%"):
        assert said in page
    assert any("demonstrations were dropped (2 of 25)" in note for note in notes)


def test_fifty_configurations_get_a_row_each_and_stay_text(tmp_path):
    labels = [f"<b>own</b> {number}" for number in range(50)]
    pl.concat(exact(sigmoid(8), 5, label=label) for label in labels).write_csv(tmp_path / "theirs.csv")
    out, page, _ = report(tmp_path / "theirs.csv", tmp_path)
    assert [text for text in texts(out, "demonstrations") if "<b>" in text] == labels
    assert "<b>own" not in page


def test_the_studies_of_prompts_and_of_choosing_n(tmp_path):
    rows = [
        prompted([0.3 + gain * rate], style, grid=[4], task=f"d(depth={depth}, rate={rate})")
        for depth, rate, (style, gain) in product((2, 4), (0.0, 0.5), (("cot", 0), ("phasepilot", 0.6)))
    ]
    switches = [{}, {"ablation": "no_state"}, {"ablation": "no_layout"}, {"audit": "permuted_names"}, {"scaffold": "d"}]
    rows += [prompted([0.5 if switch else 0.7], "phasepilot", grid=[8], **switch) for switch in switches]
    auto = prompted([0.8], "phasepilot", grid=[16], demos="auto")
    dev = prompted(sigmoid(6), "phasepilot", 20).with_columns(split=pl.lit("dev"), format_score=0.5)
    dev = [dev.with_columns(seed=seed, answer=pl.when("correct").then(9).otherwise(seed).cast(str)) for seed in (0, 1)]
    choice = {"model": "m", "task": "t", "label": auto["label"][0], "demos": 16, "n_c": 6.0, "reason": "because"}
    out, _, _ = report(write_run(tmp_path / "run", pl.concat([*rows, auto, *dev], how="diagonal"), [choice]), tmp_path)
    assert sorted(text for text in texts(out, "gain-depth-rate") if text[0] == "+") == ["+0.0"] * 2 + ["+30.0*"] * 2
    assert {"fixed N", "no_state", "−10.0*", "−20.0*"} <= set(texts(out, "ablations"))
    assert [len(pl.read_csv(out / f"{name}.csv")) for name in ("gains", "audits", "transfers")] == [4, 1, 1]
    assert pl.read_csv(out / "choices.csv").select("demos", "accuracy").rows() == [(16, 0.8)]
    assert pl.read_csv(out / "proxies.csv")["signal"].to_list() == ["accuracy", "agreement", "margin", "format"]
    assert not (out / "thresholds.csv").exists()  # the only sweep is on the development split


def test_scaling_and_collapse(tmp_path):
    rows = pl.concat(
        prompted(sigmoid(1.5 * depth / -np.expm1(-k / 800)), "cot", task=f"t(depth={depth})", k=k, overflow="shorten")
        for depth, k in product((3, 5), (512, 2048))
    )
    out, _, _ = report(write_run(tmp_path / "run", rows, template_tokens=50), tmp_path)
    assert pl.read_csv(out / "scaling.csv").select("c", "k0").row(0) == pytest.approx((1.5, 800), rel=0.1)
    assert pl.read_csv(out / "collapse.csv")["demos"].to_list() == GRID.tolist()
    assert "prompt budget k, tokens" in texts(out, "scaling")
    assert {"B, tokens", "τ"} <= set(texts(out, "collapse"))


@pytest.mark.parametrize(
    "rows",
    [
        exact(np.ones(7), 1),
        exact([0.2, 0.9], grid=[0, 5]),
        exact(sigmoid(8), 3).with_columns(error=pl.lit("out of memory")),
    ],
    ids=["one instance, all correct", "zero and one count", "all failed"],
)
def test_a_sweep_with_no_n_c_says_why(rows, tmp_path):
    rows.write_parquet(tmp_path / "theirs.parquet")
    out, page, _ = report(tmp_path / "theirs.parquet", tmp_path)
    (row,) = pl.read_csv(out / "thresholds.csv").to_dicts()
    assert (row["n_c"], row["threshold_like"]) == (None, False)
    assert row["reason"] in page
    assert all("NaN" not in figure.read_text() for figure in out.glob("figures/demonstrations*.svg"))
