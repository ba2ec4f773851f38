"""The sections of the page, in order."""

from collections.abc import Callable, Iterable

from acts_analysis.report.blocks import Block
from acts_analysis.report.data import Data
from acts_analysis.report.sections import (
    about,
    accuracy,
    agreement,
    answer,
    cost,
    demo_choices,
    demonstrations,
    differences,
    errors,
    frontiers,
    heads,
    models,
    prompt_variants,
    rivals,
    scaling,
    signal,
    threshold_checks,
    tokens,
    variation,
    viewer,
)

SECTIONS: list[tuple[str, Callable[[Data], Iterable[Block]]]] = [
    (answer.TITLE, answer.blocks),
    (agreement.TITLE, agreement.blocks),
    (models.TITLE, models.blocks),
    (accuracy.TITLE, accuracy.blocks),
    ("Win rates", accuracy.win_rate_blocks),
    (differences.TITLE, differences.blocks),
    (frontiers.TITLE, frontiers.blocks),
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
    (viewer.TITLE, viewer.blocks),
    (cost.TITLE, cost.blocks),
    (about.TITLE, about.blocks),
]
