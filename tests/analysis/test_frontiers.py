import numpy as np
import polars as pl
import pytest

from acts_analysis import answers, frontiers, read_results
from acts_analysis.tables.frontiers import undominated
from analysis.made_samples import cell, first, stack


def priced(label, right, tokens, n=1000, **columns):
    return cell(first(right, n), label, total_tokens=tokens, **columns)


def answer(*cells, **options):
    return answers(stack(*cells), **options).row(0, named=True)


def test_the_frontier_is_what_its_definition_says():
    rng = np.random.default_rng(0)
    cost, accuracy = rng.integers(0, 5, (2, 300, 8)).astype(float)
    cost[rng.random(cost.shape) < 0.1] = np.nan
    for costs, accuracies, kept in zip(cost, accuracy, undominated(cost, accuracy), strict=True):
        for c, a, on in zip(costs, accuracies, kept, strict=True):
            beaten = (costs <= c) & (accuracies >= a) & ((costs < c) | (accuracies > a))
            assert on == (not beaten.any() and not np.isnan(c))


def test_shares_of_resamples():
    rival = cell(np.roll(first(700, 1000), 300), "rival", total_tokens=200)
    cells = [priced("cheap", 300, 10), priced("good", 700, 100), priced("twin", 700, 100), priced("poor", 200, 50)]
    table = frontiers(stack(*cells, rival))
    assert table["label"].to_list() == ["cheap", "good", "poor", "rival", "twin"]
    assert table["on_frontier"].to_list() == [True, True, False, False, True]
    assert table["frontier_share"].to_list() == [1, 1, 0, pytest.approx(0.5, abs=0.06), 1]


def test_cost_is_resampled_too():
    tokens = np.arange(200)
    table = frontiers(stack(priced("a", 99, tokens, 200), priced("b", 99, tokens[::-1], 200)))
    assert table["frontier_share"].to_list() == pytest.approx([0.5, 0.5], abs=0.06)


def test_all_five_costs():
    a = priced("a", 500, 10, prompt_tokens=900, calls=1, steps=10, latency_s=0.25, demos=8)
    table = frontiers(stack(a, priced("b", 500, 40, prompt_tokens=50, calls=4, steps=10, demos=0)))
    assert table.select("label", "cost", "value", "on_frontier", "default", "accuracy_per_second").rows() == [
        ("a", "tokens", 10, True, False, None),
        ("a", "tokens_with_prompt", 910, False, True, None),
        ("a", "calls", 1, True, False, None),
        ("a", "steps", 10, True, False, None),
        ("a", "latency", 0.25, True, False, 2),
        ("b", "tokens", 40, False, False, None),
        ("b", "tokens_with_prompt", 90, True, True, None),
        ("b", "calls", 4, False, False, None),
        ("b", "steps", 10, True, False, None),
    ]


@pytest.mark.parametrize(("prompt_tokens", "cost"), [(100, "tokens"), (300, "tokens_with_prompt")])
def test_the_prompt_counts_where_prompts_differ(prompt_tokens, cost):
    cells = priced("a", 9, 5, prompt_tokens=100), priced("b", 9, 5, prompt_tokens=prompt_tokens)
    assert answer(*cells)["cost"] == cost


def test_the_cheapest_that_is_shown_to_be_no_worse():
    row = answer(priced("best", 800, 100), priced("near", 798, 60), priced("nearer", 799, 80), priced("bad", 600, 9))
    assert (row["best"], row["cheapest"], row["verdict"], row["tied"]) == ("best", "near", "cheaper", 2)
    assert (row["best_value"], row["delta"], row["saving"]) == pytest.approx((0.8, -0.002, 0.4))


@pytest.mark.parametrize(
    ("cells", "verdict", "cheapest"),
    [
        ([priced("a", 800, 100), priced("b", 600, 9)], "best is cheapest", "a"),
        ([priced("b", 800, 100), priced("a", 800, 200)], "best is cheapest", "b"),
        ([priced("a", 25, 100, 30), priced("b", 24, 9, 30)], "cannot tell", None),
        ([cell([1, 1]), cell([1, 0], "b")], "no cost", None),
        ([priced("a", 1, 1)], "only one", None),
        ([cell([1], error="died")], "no data", None),
    ],
)
def test_other_verdicts(cells, verdict, cheapest):
    row = answer(*cells)
    assert (row["verdict"], row["cheapest"]) == (verdict, cheapest)
    assert row["reason"].endswith(".")


def test_luck_does_not_make_the_others_worse():
    rng = np.random.default_rng(1)
    correct = rng.random((40, 40, 120)) < 0.5
    task, label, instance = np.indices(correct.shape).reshape(3, -1)
    samples = pl.DataFrame({"task": task, "label": label, "instance_id": instance, "correct": correct.ravel()})
    assert (answers(samples)["tied"] < 39).mean() <= 0.1


def test_an_unfinished_cell_does_not_win(run):
    run.manifest["configs"] += [run.config | {"config_id": name, "label": name} for name in ("begun", "waiting")]
    run.save()
    run.write([*run.all_rows(), run.row(0, config_id="begun"), run.row(1, correct=None, config_id="begun", error="x")])
    row = answers(read_results(run.path)).row(0, named=True)
    assert (row["best"], row["unranked"], row["empty_cells"]) == ("baseline", 1, 1)
    assert (row["missing"], row["failed"]) == (14, 1)
