import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from acts_analysis import AnalysisError, curves, read_results
from acts_analysis.curves.law import fit_law
from simulated_sweeps import GRID, exact, prompted, sigmoid, write_run

BUDGETS = (512, 1024, 2048, 4096)


def at(demos, accuracy, style="phasepilot", **settings):
    return prompted([accuracy], style, grid=[demos], **settings)


def deltas(table, *names):
    return table.select(*names, pl.col("delta").round(9)).rows()


def test_gain_across_depth_and_rate():
    rows = []
    for depth, rate in product((2, 4), (0.0, 0.5)):
        task = f"distractor(depth={depth}, rate={rate})"
        rows += [at(4, 0.3, "cot", task=task), at(4, 0.3 + depth * rate / 10, task=task), at(8, 0.9, task=task)]
        rows += [at(4, 0, task=task, ablation="no_state"), at(4, 0, "direct", task=task)]
    gains = curves.phasepilot_gains(pl.concat(rows))
    assert deltas(gains, "family", "depth", "rate") == [
        ("distractor", *point) for point in [(2, 0, 0), (2, 0.5, 0.1), (4, 0, 0), (4, 0.5, 0.2)]
    ]
    # Unpaired, 50% against 30% on 100 instances would start at 7 points.
    assert 0.11 < gains["ci_low"][-1] < 0.2 < gains["ci_high"][-1] < 0.29


def test_gain_reads_a_default_rate_from_meta_and_labels_from_another_harness():
    meta = json.dumps({"depth": 5, "rate": 0.25})
    rows = pl.concat(exact([a], grid=[4], label=name, meta=meta) for name, a in (("cot", 0.2), ("phasepilot", 0.5)))
    assert deltas(curves.phasepilot_gains(rows), "depth", "rate", "baseline") == [(5, 0.25, "cot", 0.3)]


def test_only_configurations_that_match_are_paired():
    cot = at(4, 0.3, "cot")
    others = [
        cot.with_columns(label=pl.col("label") + " temperature=0.7"),
        cot.with_columns(method=pl.lit("rerank"), label=pl.lit("rerank cot answer=256")),
        at(4, 0.3, "cot", k=512),
        at(2, 0.3, "cot"),
    ]
    assert curves.phasepilot_gains(pl.concat([at(4, 0.5), *others])).is_empty()
    named = [cot.with_columns(label=pl.lit("theirs")), at(4, 0.5).with_columns(label=pl.lit("mine"))]
    assert deltas(curves.phasepilot_gains(pl.concat([*named, *others])), "label", "baseline") == [
        ("mine", "theirs", 0.2)
    ]


def test_ablations_audits_and_transfers_are_against_the_plain_prompt():
    rows = pl.concat(
        [
            *(at(2, 0.4), at(8, 0.6), at(8, 0.1, "cot")),
            at(8, 0.45, ablation="no_state"),
            at(8, 0.55, audit="permuted_names"),
            at(8, 0.5, scaffold="dyck"),
            at(8, 0.61, query_state="generated"),
            at(4, 0.7).with_columns(
                prompt_params=pl.lit('{"demos": "auto", "proxy": "margin"}'),
                label=pl.lit("baseline phasepilot(demos=auto, proxy=margin) answer=256"),
            ),
        ]
    )
    assert sorted(deltas(curves.ablations(rows), "ablation", "demos", "baseline_demos")) == [
        ("fixed N", 2, 4, -0.3),
        ("fixed N", 8, 4, -0.1),
        ("no_state", 8, 8, -0.15),
        ("query_state=generated", 8, 8, 0.01),
    ]
    assert deltas(curves.audits(rows), "audit") == [("permuted_names", -0.05)]
    assert deltas(curves.transfers(rows), "scaffold") == [("dyck", -0.1)]
    assert deltas(curves.phasepilot_gains(rows), "demos", "baseline_demos") == [(8, 8, 0.5), (4, 8, 0.6)]


def test_a_run_without_such_studies_gives_empty_tables():
    studies = [curves.phasepilot_gains, curves.ablations, curves.audits, curves.transfers, curves.scaling_points]
    studies += [curves.scaling_fits, curves.collapse_points, curves.collapse_deviations]
    for rows, table in product((exact(sigmoid(8)), exact(sigmoid(8)).clear()), studies):
        assert table(rows).is_empty() and table(rows).width


def voting(right):
    """Four seeds of ten instances: `right` of them agree on the answer, and the others each give their own."""
    rows = [
        {"demos": demos, "instance_id": str(i), "seed": seed, "correct": i < count}
        | {"answer": "yes" if i < count else str(seed), "format_score": 1 - 1 / demos}
        for demos, count in zip(GRID.tolist(), right, strict=True)
        for i, seed in product(range(10), range(4))
    ]
    return pl.DataFrame(rows).with_columns(model=pl.lit("m"), task=pl.lit("t"), label=pl.lit("cot"))


def test_proxies_are_judged_against_accuracy():
    rows = voting([1, 1, 2, 5, 8, 9, 9])
    points = curves.proxy_curves(rows)
    values = points.filter(demos=8).select("signal", "value").rows()
    assert values == [("accuracy", 0.5), ("agreement", 0.625), ("margin", 0.5), ("format", 0.875)]
    chi = {signal: own["chi"].round(9) for (signal,), own in points.partition_by("signal", as_dict=True).items()}
    early = pytest.approx(2, rel=0.1)  # the score is half way at 2
    assert curves.proxy_checks(rows).select("signal", "demos", "n_c", "rank_correlation", "log_error").rows() == [
        ("accuracy", 16, 8, None, None),
        ("agreement", 16, 8, pytest.approx(1), 0),
        ("margin", 16, 8, pytest.approx(1), 0),
        ("format", 8, early, pytest.approx(spearmanr(chi["format"], chi["accuracy"])[0]), pytest.approx(-1.4, abs=0.1)),
    ]


def test_proxies_without_labels_or_variation_have_no_correlation():
    rows = voting([1, 1, 2, 5, 8, 9, 9])
    for given in (rows.drop("correct"), rows.with_columns(correct=True)):
        checks = curves.proxy_checks(given)
        assert checks["rank_correlation"].is_null().all() and checks["log_error"].is_null().all()
        assert checks.filter(signal="margin")["demos"].item() == 16
    assert curves.proxy_checks(rows.filter(seed=0))["signal"].to_list() == ["accuracy", "format"]
    with pytest.raises(AnalysisError, match="several splits"):
        curves.proxy_checks(rows.with_columns(split=pl.col("seed").cast(pl.String)))


def planted(family="t", c=1.5, k0=800, depths=(3, 4, 6), budgets=BUDGETS, overflow="shorten"):
    return pl.concat(
        prompted(sigmoid(c * d / -np.expm1(-k / k0)), "cot", task=f"{family}(depth={d})", k=k, overflow=overflow)
        for d, k in product(depths, budgets)
    )


def test_the_law_is_recovered_from_exact_values():
    depth, budget = np.array(list(product((2, 5), (300, 1000, np.inf)))).T
    law = fit_law(depth, budget, 2.5 * depth / (1 - np.exp(-budget / 640)), shortened=True)
    assert (law.c, law.k0) == pytest.approx((2.5, 640), rel=1e-4)
    assert fit_law(depth, budget, 2.5 * depth, shortened=True)[:2] == (pytest.approx(2.5), None)
    assert "only the product" in fit_law(depth[:2], budget[:2], budget[:2] ** -2, shortened=True).note


def test_the_scaling_fit_recovers_planted_values_and_predicts_what_is_held_out():
    (fit,) = curves.scaling_fits(planted()).to_dicts()
    assert (fit["configuration"], fit["family"], fit["curves"]) == ("baseline cot answer=256", "t", 12)
    assert (fit["c"], fit["k0"]) == pytest.approx((1.5, 800), rel=0.05)
    assert fit["error"] < max(fit["error_depths"], fit["error_budgets"]) < 0.06 < 0.2 < fit["error_constant"]
    assert fit["error_tasks"] is None


def test_a_held_out_task_shows_that_c_differs():
    both = pl.concat([planted("a", c=1.2, depths=(3, 4)), planted("b", c=1.8, depths=(3, 4))])
    pooled, *apart = curves.scaling_fits(both).to_dicts()
    assert (pooled["family"], pooled["error_tasks"]) == ("all", pytest.approx(np.log(1.5), abs=0.03))
    assert [fit["c"] for fit in apart] == pytest.approx([1.2, 1.8], rel=0.05)


def test_c_is_fitted_alone_where_no_budget_changed_a_prompt():
    rows = planted(k0=1, budgets=(2048, 4096)).with_columns(overflow=None)
    flat = prompted(np.full(7, 0.5), "cot", task="t(depth=9)", k=2048, overflow="shorten").with_columns(overflow=None)
    (fit,) = curves.scaling_fits(pl.concat([rows, flat])).to_dicts()
    assert (fit["curves"], fit["c"], fit["k0"]) == (6, pytest.approx(1.5, rel=0.05), None)
    assert "no budget shortened" in fit["reason"]
    (fit,) = curves.scaling_fits(pl.concat([rows.filter(task="t(depth=3)", prompt_budget=2048), flat])).to_dicts()
    assert (fit["c"], fit["reason"][-9:]) == (None, "1 of 2 do")


def test_curves_that_depend_only_on_tau_collapse(tmp_path):
    rows = []
    for depth, k in product((2, 4), (100, 700, 1300)):
        tau = max(k - 100 - 50 * depth, 0) / (depth * np.log(3))
        own = prompted([tau / 1000], "cot", 1000, grid=[8], task=f"t(depth={depth})", k=k)
        rows.append(own.with_columns(meta=pl.lit(json.dumps({"depth": depth, "branching": 3}))))
    distractors = 50 * pl.col("task").str.extract(r"(\d)").cast(int)
    results = read_results(
        write_run(tmp_path / "run", pl.concat(rows), template_tokens=100, distractor_tokens=distractors)
    )
    points = curves.collapse_points(results)
    assert points["budget"].to_list() == [0, 500, 1100, 0, 400, 1000]
    assert points["tau"].to_list() == pytest.approx(1000 * points["accuracy"].to_numpy(), abs=0.5)
    (found,) = curves.collapse_deviations(results).to_dicts()
    # Two lines through 0 lie half their difference from their mean, and on average as they do at B = 500.
    assert (found["mad_budget"], found["mad_tau"]) == pytest.approx((1 / 16 / np.log(3), 0), abs=1e-3)


def test_depths_that_share_no_range_say_so():
    rows = pl.concat(at(8, 0.5, task=f"t(depth={depth})", k=k) for depth, k in product((1, 9), (500, 600)))
    (found,) = curves.collapse_deviations(rows).to_dicts()
    assert (found["mad_budget"], found["mad_tau"]) == (0, None)
    assert "no range of τ" in found["reason"]
