import polars as pl
import pytest

from acts_analysis import AnalysisError, compare_runs, load_samples
from analysis.made_samples import cell, first, stack


def test_the_correction_is_over_all_that_is_tested():
    old = stack(*(cell(first(50, 100), task=task) for task in "tuv"))
    new = stack(cell(first(44, 100)), old.filter(pl.col("task") != "t"))
    assert len(compare_runs(old.filter(task="t"), new).drops) == 1
    changes = compare_runs(old, new)
    assert changes.comparisons["p_holm"].to_list() == pytest.approx([3 * 2 / 2**6, 1, 1])
    assert changes.pooled.select("n", "p_holm").rows() == [(300, pytest.approx(2 * 2 / 2**6))]
    assert changes.drops.is_empty()


def test_a_renamed_model_with_a_new_revision_pairs(run, other_run):
    other_run.config |= {"model": "nightly", "label": "baseline #2"}
    for each, revision in ((run, "abc"), (other_run, "def")):
        each.manifest["models"] = [{"name": each.config["model"], "revision": revision}]
        each.save()
    run.write(run.all_rows())
    other_run.write([*other_run.all_rows()[:6], other_run.row(3, correct=None)])
    changes = compare_runs(run.path, other_run.path)
    pair = changes.comparisons.select("model", "baseline_model", "n", "n_old", "n_new", "delta")
    assert pair.rows() == [("nightly", "tiny", 3, 4, 3, 0)]
    for words in (
        "'nightly' is compared with 'tiny'",
        "from abc to def",
        "1 missing, 1 ungraded",
        "differ",
        "too few",
    ):
        assert any(words in note for note in changes.notes)


def test_another_harnesss_file_pairs_with_a_run_by_id(run):
    run.write(run.all_rows())
    theirs = load_samples(run.path, ["task", "instance_id", "label", "correct"])
    assert compare_runs(theirs.reverse(), run.path).comparisons.select("n", "delta").rows() == [(4, 0)]


def test_a_changed_question_does_not_pair():
    old, new = (cell([1, 1, 1], instance_hash=["x", "y", last]) for last in "pq")
    assert compare_runs(old, new).comparisons["n"].item() == 2


def test_a_chosen_demo_count_may_change():
    old, new = (cell([1, 0], demos=n, prompt_params='{"demos": "auto"}') for n in (4, 8))
    assert compare_runs(old, new).comparisons.select("baseline_demos", "demos").rows() == [(4, 8)]


def test_what_did_not_pair_is_listed():
    old = stack(cell([1]), cell([1], "gone"), cell([1], "moved"))
    new = stack(cell([1]), cell([1], "added"), cell([1], "moved", instance_id=[5]))
    changes = compare_runs(old, new)
    assert changes.comparisons["label"].to_list() == ["a"]
    assert changes.unpaired.select("label", "run").rows() == [("added", "new"), ("gone", "old"), ("moved", "both")]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (cell([1], task="u"), "the old one has task 't', and the new one 'u'"),
        (stack(cell([1], "x"), cell([1], "y")), "label 'a', and the new one 'x', 'y'"),
        (stack(cell([1], model="x"), cell([1], model="y")), "model 'unknown', and the new one 'x', 'y'"),
        (cell([1], demos=2), "demos 0, and the new one 2"),
        (cell([1], instance_id=[9]), "no instance"),
        (cell([1]).with_columns(correct=None), "the new run has no test sample"),
    ],
)
def test_nothing_in_common_is_an_error(new, message):
    with pytest.raises(AnalysisError, match=message):
        compare_runs(cell([1]), new)
