"""`acts compare` on files of samples."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from acts_analysis import compare_runs
from analysis.made_samples import cell, first, stack
from running import acts
from simulated_nights import twelve_cells

INPUTS = Path(__file__).parents[1] / "inputs" / "results"


@pytest.fixture
def compare(tmp_path):
    def command(old, new, *options):
        old.write_csv(tmp_path / "old.csv")
        new.write_csv(tmp_path / "new.csv")
        return acts("compare", tmp_path / "old.csv", tmp_path / "new.csv", *options)

    return command


def failing(samples, count):
    """The same samples, of which the last few failed."""
    failed = pl.int_range(pl.len()) >= len(samples) - count
    return samples.with_columns(correct=pl.when(~failed).then("correct"), error=pl.when(failed).then(pl.lit("OOM")))


def test_a_drop_fails_and_a_gain_passes(compare):
    old, new = cell(first(80, 100), "v1"), cell(np.roll(first(60, 100), 1), "[red]v2")
    drop = compare(old, new)
    assert drop.code == 1
    assert all(words in drop.out for words in ("[red]v2", "worse", "-0.200", "fell from 80.0% to 60.0%"))

    gain = compare(new, old, "--json")
    told = json.loads(gain.out)
    assert (gain.code, told["outcome"], told["drops"], told["comparisons"][0]["verdict"]) == (0, "passed", 0, "better")


def test_runs_with_no_task_in_common_are_bad_input(compare):
    bad = compare(cell([1]), cell([1], task="u"), "--json")
    assert (bad.code, bad.out) == (2, "")
    assert "no configuration in common" in bad.err


def test_a_run_that_nearly_all_failed_does_not_pass():
    ended = acts("compare", INPUTS / "compare-old.csv", INPUTS / "compare-new-99pct-failed.csv")
    assert ended.code == 3
    assert "297 of 300 samples of the new run have no verdict" in ended.out


@pytest.mark.parametrize(
    ("failed", "options", "code"),
    [(3, [], 0), (4, [], 3), (300, [], 3), (4, ["--max-failed", 0.02], 0), (1, ["--max-failed", 0], 3)],
)
def test_the_share_that_may_fail(compare, failed, options, code):
    old = cell(first(200, 300))
    assert compare(old, failing(old, failed), *options).code == code


def test_failures_within_the_limit_count_as_wrong(compare):
    old = cell(first(300, 300))
    assert compare(old, failing(old, 30), "--max-failed", 0.2).code == 1


def test_failures_of_the_old_run_do_not_hide_a_drop(compare):
    old, new = failing(cell(first(300, 300)), 20), cell(np.arange(300) >= 20)
    assert compare(old, new).code == 1


def test_an_old_run_that_mostly_failed_tests_too_little(compare):
    whole = cell(first(200, 300))
    assert compare(failing(whole, 250), whole).code == 3


@pytest.mark.parametrize(("kept", "code"), [(270, 0), (269, 3), (3, 3)])
def test_nine_in_ten_instances_must_pair(compare, kept, code):
    old = cell(first(200, 300))
    assert compare(old, old.head(kept)).code == code


@pytest.mark.parametrize("lost", [{"model": "other"}, {"task": "u"}, {"label": "b"}, {"demos": 4}])
def test_what_the_new_run_lacks_is_untested(compare, lost):
    kept = cell(first(80, 100), model="base", demos=0)
    ended = compare(stack(kept, kept.with_columns(**{key: pl.lit(name) for key, name in lost.items()})), kept)
    assert (ended.code, "only 50.0% of the old run's instances pair" in ended.out) == (3, True)


def test_a_small_task_whose_questions_changed_is_untested(compare):
    large = cell(first(800, 1000), instance_hash=pl.Series(range(1000)).cast(str))
    hashes = ([f"{wording}{index}" for index in range(30)] for wording in ("before", "after"))
    old, new = (stack(large, cell(first(20, 30), task="aime", instance_hash=pl.Series(own))) for own in hashes)
    ended = compare(old, new)
    assert (ended.code, "nothing pairs in a of unknown on aime" in ended.out) == (3, True)


def test_what_the_new_run_adds_passes(compare):
    old = cell(first(80, 100), model="base")
    assert compare(old, stack(old, cell(first(10, 100), model="added"), cell([1], "b", model="base"))).code == 0


def test_a_renamed_checkpoint_pairs_beside_an_unchanged_model(compare):
    base = cell(first(50, 100), model="base")
    old, new = stack(base, cell(first(80, 100), model="step-1")), stack(base, cell(first(13, 100), model="step-2"))
    ended = compare(old, new)
    assert ended.code == 1
    assert "a of step-2 on t fell from 80.0% to 13.0%" in ended.out


def test_several_unpaired_models_on_both_sides_are_untested(compare):
    base = cell(first(3000, 5000), model="base")  # so large that the share which pairs is enough
    old = stack(base, cell(first(80, 100), model="x-1"))
    new = stack(base, cell(first(80, 100), model="x-2"), cell(first(13, 100), model="y-2"))
    ended = compare(old, new)
    assert (ended.code, "'x-2', 'y-2' follows 'x-1'" in ended.out) == (3, True)


def test_a_fall_on_too_few_instances_is_untested(compare):
    assert compare(cell([1] * 4), cell([0] * 4)).code == 3
    assert compare(cell([1] * 4), cell([1] * 4)).code == 0


def test_a_small_drop_in_every_cell_is_found():
    rng = np.random.default_rng(0)
    found = sum(len(compare_runs(*twelve_cells(rng, [0.04] * 12), resamples=200).drops) > 0 for _ in range(20))
    assert found >= 18


def test_unchanged_runs_rarely_fail():
    rng = np.random.default_rng(1)
    found = sum(len(compare_runs(*twelve_cells(rng, [0] * 12), resamples=200).drops) > 0 for _ in range(60))
    assert found <= 3


def test_policies_that_share_their_verdicts_count_once():
    old, new = (stack(*(cell(first(right, 100), f"p{n}") for n in range(12))) for right in (50, 46))
    changes = compare_runs(old, new)
    assert changes.pooled["p"].item() == pytest.approx(2 / 2**4)
    assert changes.drops.is_empty()


@pytest.mark.parametrize(("max_loss", "code"), [(0.02, 1), (0.03, 0)])
def test_a_significant_drop_within_max_loss_passes(compare, max_loss, code):
    assert compare(cell(first(800, 1000)), cell(first(770, 1000)), "--max-loss", max_loss).code == code


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--max-cost-rise", 0.5], 0), (["--max-cost-rise", 0.2], 1)])
def test_the_change_in_tokens_is_shown_and_can_be_limited(compare, options, code):
    old, new = (cell(first(80, 100), total_tokens=tokens) for tokens in (1000, 1500))
    ended = compare(old, new, *options)
    assert (ended.code, "1,500" in ended.out, "+50%" in ended.out) == (code, True, True)


def test_one_dear_policy_fails_though_the_total_is_within_the_limit(compare):
    others = cell(first(80, 100), "long", total_tokens=10_000)
    old, new = (stack(others, cell(first(80, 100), "short", total_tokens=tokens)) for tokens in (100, 200))
    ended = compare(old, new, "--max-cost-rise", 0.2)
    assert (ended.code, "short of unknown on t takes 100% more tokens" in ended.out) == (1, True)


def test_a_limit_on_tokens_that_nobody_counted_is_untested(compare):
    assert compare(cell([1, 0]), cell([1, 0]), "--max-cost-rise", 0.2).code == 3


def test_questions_on_one_passage_are_one_piece_of_evidence(compare):
    old, new = (cell(first(right, 100), passage=np.arange(100) // 10) for right in (80, 60))
    assert (compare(old, new).code, compare(old, new, "--cluster", "passage").code) == (1, 0)


@pytest.mark.parametrize("option", [("--max-loss", 2), ("--max-failed", -0.1), ("--max-cost-rise", "nan")])
def test_a_limit_out_of_range_is_refused(compare, option):
    ended = compare(cell([1]), cell([1]), *option)
    assert (ended.code, option[0] in ended.err) == (2, True)
