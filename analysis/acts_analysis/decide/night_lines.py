"""Follows each model through the nights, under whatever names the gate pairs it."""

from collections import Counter
from collections.abc import Sequence

from acts_analysis.decide.counterparts import succession


def follow_models(models: Sequence[Sequence[str]], olds: Sequence[Sequence[int]]) -> list[dict[str, str]]:
    """For each night, give the name of each model's line. `olds` are the earlier nights that each was tested against.

    A night that was not tested follows the one before it, by the same rule.
    """
    names: list[list[str]] = []  # of each line's models
    known: dict[str, int] = {}
    nights: list[dict[str, int]] = []
    for own, tested in zip(models, olds, strict=True):
        before = [*(nights[index] for index in tested), next((night for night in reversed(nights) if night), {})]
        offers = [(name, old[name]) for old in before for name in own if name in old]
        offers += [(pair[1], old[pair[0]]) for old in before if (pair := succession(old, own))]
        offers += [(name, known[name]) for name in own if name in known]
        lines: dict[str, int] = {}
        for name, line in offers:
            if name not in lines and line not in lines.values():
                lines[name] = line
        for name in own:
            if name not in lines:
                lines[name] = len(names)
                names.append([])
            names[lines[name]].append(name)
        known |= lines
        nights.append(lines)
    titles = _distinct([own[0] if own[0] == own[-1] else f"{own[0]} → {own[-1]}" for own in names])
    return [{name: titles[line] for name, line in lines.items()} for lines in nights]


def _distinct(titles: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for title in titles:
        seen[title] += 1
        numbered.append(title if seen[title] == 1 else f"{title} #{seen[title]}")
    return numbered
