"""Attention heads: which were selected, how stable that choice is, and what patching and ablating them does."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import polars as pl

from acts_analysis import heads
from acts_analysis.heads.induction import TOP
from acts_analysis.heads.trials import STUDY
from acts_analysis.report.blocks import Block, Column, Csv, Figure, Heading, Note, Table, Text, panels
from acts_analysis.report.data import Data
from acts_analysis.report.sections import heads_charts as charts
from acts_analysis.report.sections.heads_effects import effect_blocks, overview
from acts_analysis.support.labels import counted

TITLE = "Attention heads"

_ONE_ANSWER = 0.8  # the share of equal answers from which a model counts as guessing
_CUT_OFF = 0.2
_SELECTED = [
    *[Column("layer", "layer"), Column("head", "head"), Column("r", "r, selection half", "+.2f")],
    Column("r_held_out", "r, evaluation half", "+.2f"),
]
_JACCARD = "Jaccard index, with its value by chance in brackets; a star marks p ≤ 0.05, uncorrected."


@dataclass(frozen=True)
class _Tables:
    trials: pl.DataFrame
    selection: pl.DataFrame
    effects: pl.DataFrame
    splits: pl.DataFrame
    curves: pl.DataFrame

    def of(self, study: pl.DataFrame) -> "_Tables":
        tables = (getattr(self, each.name) for each in fields(self))
        return _Tables(*(table.join(study, on=STUDY, how="semi", maintain_order="left") for table in tables))


def blocks(data: Data) -> Iterator[Block]:
    trials, warnings = data.head_trials
    yield from (Note(warning, warning=True) for warning in warnings)
    if (overlap := data.head_overlap) is None:
        return
    selection = heads.select_heads(trials)
    effects = heads.head_effects(trials, **data.options.resampling)
    curves = heads.induction_curves(trials, selection, data.options.resamples, data.options.seed)
    tables = _Tables(trials, selection, effects, overlap.filter(kind="split"), curves)
    yield Text(
        "Heads are selected on half of the instances, by how their norm goes with correctness under many "
        "demonstrations. On the other half they are patched into the run with few, and zeroed in the run with many. "
        "Replies are greedy, so accuracy can differ from that of the other sections."
    )
    studies = trials.select(STUDY).unique(maintain_order=True)
    prompt = ["prompt"] if studies["prompt"].n_unique() > 1 else []
    yield from overview(effects, selection, prompt)
    yield from panels(studies, lambda study: _study(tables.of(study)), ["model", "task", *prompt])
    for kind, common, remark in (
        ("task", "model", "The same heads on different tasks."),
        ("model", "task", "Head numbers mean nothing across models, so these compare counts in eight bins of depth."),
    ):
        if len(pairs := overlap.filter(kind=kind)):
            yield Heading(f"Overlap across {kind}s")
            yield Note(remark)
            yield from panels(pairs, _overlap, [common, *prompt])
    yield from (Csv("head_selection", selection), Csv("head_overlap", overlap), Csv("head_effects", effects))
    yield from (Csv("head_induction", heads.induction_scores(trials)), Csv("head_induction_curves", curves))


def _study(own: _Tables) -> Iterator[Block]:
    yield from _cautions(own.trials)
    if reason := own.selection["reason"][0]:
        yield Text(f"No head is selected, since {reason}.")
    else:
        selected = own.selection.filter("selected")
        caption = f"Each head's correlation with correctness on {counted(selected['n'][0], 'instance')}. "
        yield Figure("head-correlation", charts.correlations(own.selection), caption + "Selected heads are outlined.")
        if len(own.splits):
            yield Figure("head-overlap-splits", charts.overlaps(own.splits), _JACCARD + " Effects use split 0.")
        caption = "The selected heads. The largest of many correlations is inflated; that on the other half is not."
        yield Table(selected, _SELECTED, caption)
        yield from effect_blocks(own.effects)
    if len(own.curves):
        caption = (
            "Attention from the query to the token after each token's previous occurrence, with 95% intervals. "
            f"The induction heads are the {TOP} that score highest on repeated random tokens."
        )
        yield Figure("head-induction", charts.induction(own.curves), caption)
    if len(pictures := own.trials.filter(kind="attention").drop_nulls("attention").sort("demos")):
        caption = (
            f"The selected heads' mean attention from the last tokens of instance {pictures['instance_id'][0]}, with "
            "few and with many demonstrations. The query begins at the dashed line. This is one example, and no test."
        )
        yield Figure("head-attention", charts.attention(pictures), caption)


def _cautions(trials: pl.DataFrame) -> Iterator[Block]:
    many = trials.filter(kind="many").drop_nulls("correct")
    answers = many["answer"].drop_nulls().value_counts(sort=True)
    if len(answers) and (share := answers["count"][0] / len(many)) >= _ONE_ANSWER:
        yield Text(
            f"With many demonstrations, {share:.0%} of the answers are “{answers['answer'][0]:.40}”. So correctness "
            "mostly says which questions have that answer, and a head can go with it by merely reading the question."
        )
    for kind in "few", "many":
        cut = trials.filter(kind=kind)["truncated"].drop_nulls()
        if cut.sum() > _CUT_OFF * len(cut):
            yield Note(
                f"With {kind} demonstrations, the answer budget cut off {cut.sum() / len(cut):.0%} of the replies."
            )


def _overlap(pairs: pl.DataFrame) -> Iterator[Block]:
    yield Figure(f"head-overlap-{pairs['kind'][0]}s", charts.overlaps(pairs), _JACCARD)
