import polars as pl
import pytest
from hypothesis import given, settings, strategies as st

from acts_analysis import AnalysisError
from acts_analysis.curves import choose_demos

CELL = {"model": "m", "task": "t", "label": "cot", "ordering": 0, "overflow": None, "error": None}
TYPES = {"overflow": pl.String, "error": pl.String, "answer": pl.String}


def labelled(right, n=100):
    """`right[demos]` of n instances are correct."""
    rows = [
        CELL | {"demos": demos, "demos_used": demos, "instance_id": str(i), "seed": 0, "correct": i < count}
        for demos, count in right.items()
        for i in range(n)
    ]
    return pl.DataFrame(rows, schema_overrides=TYPES)


def answered(answers):
    """One instance, with no label, and a letter for each seed's answer; a dash is no answer."""
    rows = [
        CELL | {"demos": demos, "instance_id": "0", "seed": seed, "answer": None if letter == "-" else letter}
        for demos, letters in answers.items()
        for seed, letter in enumerate(letters)
    ]
    return pl.DataFrame(rows, schema_overrides=TYPES)


def choice(rows, proxy=None):
    return choose_demos(rows, proxy).row(0, named=True)


def where(rows, demos, **changes):
    at = pl.col("demos") == demos
    return rows.with_columns(pl.when(at).then(pl.lit(new)).otherwise(name).alias(name) for name, new in changes.items())


@pytest.mark.parametrize(
    ("right", "demos", "n_c", "reason"),
    [
        ({1: 10, 2: 10, 4: 10, 8: 90, 16: 90, 32: 90}, 8, 32**0.5, "at or above N_c = 5.66"),
        ({1: 10, 2: 10, 4: 50, 8: 90, 16: 90}, 8, 4, "reaches 80%"),
        ({1: 0, 2: 0, 4: 40, 8: 70, 16: 75, 32: 80, 64: 100}, 32, 2 ** (2 - 2.5 / 65), "reaches 80%"),
        ({1: 10, 2: 10, 4: 10, 8: 90}, 8, pytest.approx(6, rel=0.1), "more may help"),
        ({1: 10, 2: 90, 4: 90, 8: 90}, 2, pytest.approx(1.4, rel=0.1), "at or above N_c"),
        ({0: 99, 1: 10, 2: 10, 4: 50, 8: 90, 16: 90}, 8, 4, "reaches 80%"),
        ({1: 50, 2: 50, 4: 50}, 1, None, "the same at every count"),
        ({1: 90, 2: 50, 4: 10}, 1, None, "nowhere above zero"),
        ({1: 90, 2: 10, 4: 10, 8: 30}, 1, None, "N_c could lie on either side"),
        ({2: 10, 8: 50}, 8, None, "needs 3 usable counts"),
        ({0: 10, 4: 50}, 4, None, "the only usable count"),
        ({0: 10}, 0, None, "the smallest on the grid"),
    ],
)
def test_the_rule_and_its_fallbacks(right, demos, n_c, reason):
    chosen = choice(labelled(right))
    assert (chosen["demos"], chosen["n_c"]) == (demos, pytest.approx(n_c) if isinstance(n_c, int | float) else n_c)
    assert reason in chosen["reason"]


def test_counts_that_overflowed_or_failed_are_never_chosen():
    rows = labelled({1: 10, 2: 10, 4: 30, 8: 100})
    skipped = rows.filter((pl.col("demos") < 8) | (pl.col("instance_id") != "7"))
    spoilt = [skipped, where(rows, 8, demos_used=5), where(rows, 8, overflow="drop_demos"), where(rows, 8, error="oom")]
    for chosen in map(choice, spoilt):
        assert chosen["demos"] == 4
        assert "left out for" in chosen["reason"]
    assert choice(where(rows, 8, overflow="shorten"))["demos"] == 8


def test_proxies_need_no_labels_and_differ():
    rows = answered({1: "abcdef", 2: "aaabbb", 4: "aaabcd"})
    assert choice(rows, "agreement")["demos"] == 2
    assert choice(rows, "margin")["demos"] == 4
    assert choice(rows.with_columns(format_score=1 / pl.col("demos")), "format")["demos"] == 1


@pytest.mark.parametrize("proxy", ["agreement", "margin"])
def test_no_answer_is_never_agreement(proxy):
    assert choice(answered({1: "----", 2: "a---", 4: "aaab", 8: "aaab"}), proxy)["demos"] == 4
    assert choice(answered({1: "--", 2: "--"}), proxy)["demos"] == 1
    assert "add seeds" in choice(answered({1: "-", 2: "a"}), proxy)["reason"]


def test_each_curve_gets_a_row():
    early, late = labelled({1: 0, 2: 90, 4: 90}), labelled({1: 0, 2: 0, 4: 90}).with_columns(label=pl.lit("a"))
    assert choose_demos(pl.concat([early, late])).select("label", "demos").rows() == [("a", 4), ("cot", 2)]
    assert choose_demos(early.clear()).is_empty()


def test_bad_input_is_named():
    with pytest.raises(AnalysisError, match="one of 'agreement', 'margin', 'format', got 'vote'"):
        choose_demos(labelled({1: 1}), "vote")
    with pytest.raises(AnalysisError, match="no column 'format_score'"):
        choose_demos(labelled({1: 1}), "format")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(0, 70), st.integers(0, 5), min_size=1, max_size=7))
def test_any_curve_gives_a_count_on_its_grid_whatever_the_row_order(right):
    rows = labelled(right, n=5)
    chosen = choice(rows)
    assert chosen == choice(rows.sample(fraction=1, shuffle=True, seed=1))
    if curve := [count for demos, count in right.items() if demos]:
        assert right[chosen["demos"]] >= min(curve) + 0.8 * (max(curve) - min(curve)) - 1e-9
