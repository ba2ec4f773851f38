"""The second stage: one spelling for characters and for LaTeX, so that no later stage needs to know of the others.

In clean text a box is ⟦…⟧, a formula ⟪…⟫, and words within a formula ‹…›. A `$` is always a currency.
"""

from acts_ray.grading.clean.latex import marked
from acts_ray.grading.clean.text import plain


def clean(text: str) -> str:
    return marked(plain(text))
