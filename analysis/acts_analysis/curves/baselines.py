"""Which curve each other curve's N_c is set against."""

from collections.abc import Sequence

from acts_analysis.curves.labels import STYLES
from acts_analysis.curves.records import Record
from acts_analysis.curves.settings import PROMPT

# The things that a shift can vary, and the settings that make up each.
_THINGS = {
    "prompt": PROMPT,
    "method": ["method", "params"],
    "budget": ["prompt_budget", "think_budget", "answer_budget"],
    "sampling": ["sampling"],
}
_SWITCHES = ["set_ablation", "set_query_state", "set_audit", "set_scaffold"]


def differences(one: Record, other: Record) -> list[str]:
    """The things in which two described cells differ."""
    found = [thing for thing, names in _THINGS.items() if any(one[name] != other[name] for name in names)]
    if "method" in found and not one["method_known"] and None in (one["style"], other["style"]):
        return [thing for thing in found if thing != "prompt"]  # such a label is only a name
    return found


def named_baseline(curve: Record, named: Sequence[Record]) -> Record | None:
    """Of the curves that the user named, the closest that differs in at most one thing."""
    near = [other for other in named if len(differences(curve, other)) <= 1]
    order = list(_THINGS)
    return min(near, key=lambda other: [order.index(thing) for thing in differences(curve, other)], default=None)


def usual_baseline(curve: Record, curves: Sequence[Record]) -> Record | None:
    """The same without a switch; or else in a plainer style; or else with a plainer method."""
    others = [other for other in curves if other is not curve]
    others.sort(key=lambda other: (other["overflow"] != curve["overflow"], _rank(other)))
    alike = [other for other in others if differences(curve, other) == ["prompt"]]
    plainer = [other for other in others if _rank(other) < _rank(curve)]
    candidates = [
        *(other for name in _SWITCHES for other in alike if other[name] is None and _only(name, curve, other)),
        *(other for other in plainer if other in alike and _only("style", curve, other)),
        *(other for other in plainer if differences(curve, other) in (["method"], [])),
    ]
    return candidates[0] if candidates else None


def _only(setting: str, one: Record, other: Record) -> bool:
    return [name for name in PROMPT if one[name] != other[name]] == [setting]


def _rank(curve: Record) -> tuple[int, bool, str]:
    """Lower for a curve that serves better as a baseline."""
    return [*STYLES, None].index(curve["style"]), curve["method"] not in ("baseline", ""), curve["label"]
