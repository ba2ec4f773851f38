"""Gives the manifest of an earlier format the keys of the newest. What is damaged is left for its check to name."""

from typing import Any

_GRADING_OF_FORMAT_1 = 2

# The methods that format 1 could hold, which recorded nothing but their names.
_ON_SIGNAL = {"n_spike", "accumulated", "last_interval", "peak_threshold", "prophet_lookback", "phase_shift"}
_NEEDS = {
    **{name: set() for name in (*_ON_SIGNAL, "baseline")},
    **{name: {"thinking", "signal"} for name in ("self_critique", "n_critique")},
    "self_consistency": {"answers"},
    "rerank": {"answers", "logprobs"},
    "wait": {"thinking"},
    "fork": {"thinking", "answers"},
    "answer_confidence": {"thinking", "logprobs"},
    "answer_agreement": {"thinking"},
    "best_of_n": {"signal"},
    "tree_of_thought": {"logprobs"},
}
_OF_USER_METHODS = {"signal", "logprobs", "answers"}


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    try:
        added = {
            "identities": {"tasks": {task["name"]: task["name"] for task in manifest["tasks"]}, "methods": {}},
            "models": list(map(_model, manifest["models"])),
            "models_before": list(map(_model, manifest["models_before"])),
            "configs": [
                config | {"traits": _traits(config["method"], config["params"])} for config in manifest["configs"]
            ],
        }
    except (KeyError, TypeError, AttributeError):
        added = {"identities": {"tasks": {}, "methods": {}}}
    return manifest | added | {"grading_version": _GRADING_OF_FORMAT_1}


def _model(model: dict[str, Any]) -> dict[str, Any]:
    """Name the values of the profile's sampling, which were a list."""
    sampling = zip(("temperature", "top_p", "top_k", "min_p"), model["profile"].get("sampling", ()), strict=False)
    return model | {"profile": model["profile"] | {"sampling": dict(sampling)}}


def _traits(method: str, params: dict[str, Any]) -> dict[str, Any]:
    trigger = None
    if method == "answer_agreement":
        trigger = "position"
    elif method in (*_ON_SIGNAL, "self_critique", "n_critique", "fork", "answer_confidence"):
        trigger = params.get("every") or params.get("signal", "control")
    needs = set(_NEEDS.get(method, _OF_USER_METHODS))
    gated = method == "fork" and (params.get("min_score"), params.get("min_confidence")) != (None, None)
    if gated or trigger in ("control", "boundary"):
        needs.add("signal")
    if trigger not in (None, "control"):
        needs.add("thinking")
    return {"needs": sorted(needs), "trigger": trigger, "forks": method == "fork" and params["max_forks"] > 0}
