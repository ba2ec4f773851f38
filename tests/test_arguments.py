"""A wrong argument to the Python API raises our own error, which names it, what it should be and what it was."""

import inspect
import re
from math import nan
from typing import Annotated, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl
import pytest

import acts_analysis as aa
import acts_ray
from acts_analysis import AnalysisError, curves, heads, signals
from acts_ray import Bound, InputError
from acts_ray.runs.plan import make_plan
from analysis.made_samples import cell, first, stack
from running import SIM
from stored_runs import RELEASE

PUBLIC = [
    pytest.param(value, InputError if package is acts_ray else AnalysisError, id=name)
    for package in (aa, curves, signals, heads, acts_ray)
    for name in package.__all__
    if inspect.isfunction(value := getattr(package, name)) or value is Bound
]

RUN = RELEASE / "run"
SAMPLES = stack(cell(first(30, 40), "new"), cell(first(20, 40), "old one"), cell(first(10, 40), "old two"))
RESULTS = aa.read_results(SAMPLES)
TWO_TASKS = aa.read_results(stack(SAMPLES, SAMPLES.with_columns(task=pl.lit("u"))))
ROWS = SAMPLES.with_columns(model=pl.lit("m"), demos=1)
OWN = pl.DataFrame({"model": "m", "task": "t", "signal": [[0.25, 0.75]], "end": 1.0})


async def stops(think, *, n: int = 1):
    return await think.answer()


@pytest.mark.parametrize(("function", "error"), PUBLIC)
def test_every_argument_of_every_public_function_is_checked(function, error):
    for name, parameter in inspect.signature(function).parameters.items():
        for wrong in (object(), nan) if parameter.kind != parameter.VAR_KEYWORD else ():
            with pytest.raises(error, match=rf"^`{name}` should be [^\n]+, got (an object|nan)$") as raised:
                function(**{name: wrong})
            assert raised.value.__context__ is None


@pytest.mark.parametrize(("function", "error"), PUBLIC)
def test_every_number_has_a_range_and_every_frame_has_columns(function, error):
    def bare(hint):
        if get_origin(hint) is Annotated or "Callable" in str(get_origin(hint)):
            return False
        return hint in (int, float, pl.DataFrame) or any(map(bare, get_args(hint)))

    hints = get_type_hints(function, include_extras=True)
    assert [name for name, hint in hints.items() if name != "return" and bare(hint)] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: aa.summarize(["runs/a"]), "`samples` should be a Polars DataFrame of samples, what read_results"),
        (lambda: aa.summarize(SAMPLES.lazy()), "got a Polars LazyFrame"),
        (lambda: aa.summarize(SAMPLES.drop("correct")), "got a frame with no column 'correct'; its columns are 'task'"),
        (lambda: aa.summarize(), "or a path, got nothing"),
        (lambda: aa.summarize(RESULTS, 95), "`resamples` should be a whole number from 100 to 100,000, got 95"),
        (lambda: aa.summarize(RESULTS, 100, resamples=100), "`resamples` should be given once"),
        (lambda: aa.summarize(RESULTS, seed=True), "`seed` should be a whole number from 0, got True"),
        (lambda: aa.summarize(RESULTS, resample=100), "of summarize(), got 'resample'; try 'resamples'"),
        (lambda: aa.recommend(RESULTS, 600), "at most 1 argument by position, got 2; give these by name: max_tokens"),
        (lambda: aa.recommend(RESULTS, max_loss=5), "`max_loss` should be a share from 0 to 1, such as 0.02"),
        (lambda: aa.model_comparisons(RESULTS, pooled="no"), "`pooled` should be True or False, got 'no'"),
        (lambda: aa.comparisons(RESULTS, "best"), "got 'best'; there are 'new', 'old one', 'old two'"),
        (lambda: aa.read_results([]), "or a list of those, got []"),
        (lambda: aa.read_results([RUN, None]), "got a list that holds None"),
        (lambda: aa.compare_runs(RESULTS, RESULTS), "`old` should be the path of a run folder or a file"),
        (lambda: aa.load_samples(RUN, "correct"), "`columns` should be a list of one or more column names"),
        (lambda: aa.load_samples(RUN, ["corect"]), "got 'corect'; try 'correct'"),
        (lambda: aa.compare_cells(RESULTS, ("new", "old one")), "got a list that holds 'new'"),
        (lambda: aa.compare_cells(RESULTS, [("nev", "old one")]), "got 'nev'; try 'new'"),
        (lambda: aa.compare_cells(RESULTS, [("new", "old")]), "pass a whole label, such as 'old one'"),
        (lambda: aa.compare_cells(TWO_TASKS, [("new", "old one")]), "differ in task; pass results.where(task='t')"),
        (lambda: aa.compare_cells(RESULTS, [(0, 3)]), "or numbers from results.cells['cell'], got 3"),
        (lambda: aa.compare_cells(RESULTS, [(0, 1)], family=["tasks"]), "got a list that holds 'tasks'"),
        (lambda: RESULTS.where(task="gsm8k"), "`task` should name a value that some cell has, got 'gsm8k'; there is"),
        (lambda: RESULTS.where(task=["t"]), "`task` should be one value"),
        (lambda: RESULTS.where(pl.col("lable") == "new"), "got 'lable'; try 'label'"),
        (lambda: RESULTS.where("demos > 0"), "such as pl.col('demos') > 0, got 'demos > 0'"),
        (lambda: curves.choose_demos(RESULTS), "as load_samples gives, got a Results"),
        (lambda: curves.choose_demos(ROWS.with_columns(correct=pl.lit("yes"))), "in 'correct', got 'yes'"),
        (lambda: signals.spike_counts(OWN, 0.1), "`thresholds` should be a list of one or more probabilities"),
        (lambda: signals.spike_counts(OWN, [95]), "got a list that holds 95"),
        (lambda: signals.early_stops(ROWS), "`samples` should be the first frame that load_trees gives"),
        (lambda: heads.select_heads(ROWS), "`trials` should be the frame that load_heads gives"),
    ],
)
def test_the_analysis_names_the_cause(call, message):
    with pytest.raises(AnalysisError, match=re.escape(message)):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: acts_ray.run(SIM, limit="5"), "`limit` should be a whole number from 1, got '5'"),
        (lambda: acts_ray.run(SIM, out=""), "`out` should be the path of a run folder, got ''"),
        (lambda: acts_ray.run(SIM, overrides=["seeds=2"]), "`overrides` should be a mapping such as"),
        (lambda: acts_ray.generate("sim", ["a"], method=stops), "'module:function', or a mapping with its `name`"),
        (lambda: acts_ray.method(stops), "method() takes no argument by position"),
        (lambda: acts_ray.method(needs="signal"), "`needs` should be a list in which each is one of 'thinking'"),
        (lambda: acts_ray.method(pick="best"), "`pick` should be one of 'last'"),
        (lambda: acts_ray.check_method("n_spike"), "`method` should be a function, got 'n_spike'"),
        (lambda: acts_ray.check_method(stops, n="1"), "n: should be a valid integer, got '1'"),
        (lambda: Bound(answers=0), "`answers` should be a whole number from 1, got 0"),
    ],
)
def test_acts_ray_names_the_cause(call, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call()


def test_other_forms_of_a_right_value_pass():
    assert aa.answers(RESULTS, 0, resamples=2e2, seed=np.int32(1)).equals(
        aa.answers(RESULTS, 0.0, resamples=200, seed=1)
    )
    for thresholds in (0.5, 1), {0.5, 1}, np.float32([0.5, 1]), pl.Series([0.5, 1]):
        assert signals.spike_counts(OWN, thresholds).equals(signals.spike_counts(OWN, [0.5, 1.0]))
    for paths in str(RUN), (RUN,), RELEASE.glob("run"):
        assert len(aa.read_results(paths).cells) == 14
    assert len(TWO_TASKS.where(pl.col("n") > 0, task=np.str_("u"), demos=np.int64(0)).cells) == 3
    assert type(Bound(traces=np.int64(2)).traces) is int
    assert make_plan(SIM | {"seeds": np.int64(2)}, overrides={"budget.think": np.int64(9)}).samples


@pytest.mark.parametrize(
    "pairs",
    [[("new", "old one")], [["new", np.uint32(1)]], pl.DataFrame({"cell": ["new"], "baseline_cell": ["old one"]})],
)
def test_a_label_stands_for_its_only_cell(pairs):
    expected = aa.compare_cells(RESULTS, pl.DataFrame({"cell": [0], "baseline_cell": [1]}))
    assert expected.select("label", "baseline", "delta").rows() == [("new", "old one", 0.25)]
    for samples in RESULTS, SAMPLES, TWO_TASKS.where(task="t"):
        assert aa.compare_cells(samples, pairs).equals(expected)
