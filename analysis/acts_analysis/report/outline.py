"""The sections of the page, in order."""

from collections.abc import Callable, Iterable

from acts_analysis.report.blocks import Block
from acts_analysis.report.data import Data
from acts_analysis.report.sections import (
    about,
    accuracy,
    agreement,
    cost,
    decision,
    demo_choices,
    demonstrations,
    differences,
    errors,
    frontiers,
    heads,
    models,
    prompt_variants,
    rivals,
    samples,
    scaling,
    signal,
    threshold_checks,
    tokens,
    variation,
)

SECTIONS: list[tuple[str, Callable[[Data], Iterable[Block]]]] = [
    (decision.TITLE, decision.blocks),
    (agreement.TITLE, agreement.blocks),
    (models.TITLE, models.blocks),
    (frontiers.TITLE, frontiers.blocks),
    (accuracy.TITLE, accuracy.blocks),
    ("Win rates", accuracy.win_rate_blocks),
    (differences.TITLE, differences.blocks),
    (samples.TITLE, samples.blocks),
    (rivals.TITLE, rivals.blocks),
    (tokens.TITLE, tokens.blocks),
    (errors.TITLE, errors.blocks),
    ("Strata", variation.strata_blocks),
    ("Seeds and orderings", variation.spread_blocks),
    (demonstrations.TITLE, demonstrations.blocks),
    (threshold_checks.TITLE, threshold_checks.blocks),
    (prompt_variants.TITLE, prompt_variants.blocks),
    (demo_choices.TITLE, demo_choices.blocks),
    (scaling.TITLE, scaling.blocks),
    (heads.TITLE, heads.blocks),
    (signal.TITLE, signal.blocks),
    (cost.TITLE, cost.blocks),
    (about.TITLE, about.blocks),
]
