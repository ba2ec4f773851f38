"""Puts a policy into a server's own settings, where they can express it."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from acts_ray.formats.messages import Message, with_system
from acts_ray.formats.profiles import PROFILES
from acts_ray.runs.policy.file import Policy
from acts_ray.runs.policy.use import chat_for, settings_of
from acts_ray.support.errors import InputError, unknown

QUESTION = "QUESTION"  # stands for the user's text
_CLOSING_ROOM = 64  # tokens for what ends the thinking, besides a closing sentence's own
_ONLY_HERE = "apply it with acts_ray.generate(policy=…)"


class Exported(NamedTuple):
    flags: list[str]  # of the server's command
    request: dict[str, Any]  # the body of a chat completion


class _Cap(NamedTuple):
    tokens: int
    start: str
    end: str
    sentence: str  # goes before `end`, with the blank line that leads to it


def export(policy: Policy, server: str) -> Exported:
    if server not in _CAPS:
        raise InputError(f"--to: {unknown('server', server, _CAPS)}")
    method, settings = policy.method, settings_of(policy)
    if policy.profile is None or policy.model.entry is None:
        raise InputError("it was measured on a pool, which does not say how its traces were made")
    if method["name"] not in ("baseline", "no_thinking"):
        raise InputError(
            f"a server's settings can give only a cap, a closing sentence or an effort, and {method['name']} "
            f"decides as it decodes; {_ONLY_HERE}"
        )
    budget, profile = policy.budget or {}, policy.profile
    if not method.get("force_answer", True) or "total" in budget or (policy.wording and policy.wording.stop):
        raise InputError(
            f"no server has `force_answer: false`, `budget.total`, or the pattern that ends its replies; {_ONLY_HERE}"
        )
    if policy.wording and not policy.wording.templated:
        raise InputError(f"it was measured with no chat template, and a chat request has one; {_ONLY_HERE}")
    if policy.wording and policy.wording.reordered:
        raise InputError(f"it was measured over several orderings, and a request has one; {_ONLY_HERE}")
    if policy.wording and policy.wording.is_cut:
        raise InputError("its demonstrations were cut to fit each prompt, which no server does; tune fewer of them")
    family, thinks = PROFILES.get(profile["name"]), bool(profile["close"] or profile["ask"])
    switch = {} if family is None else family.off if method["name"] == "no_thinking" else family.on
    if thinks and method["name"] == "no_thinking" and not switch:
        raise InputError(f"this model's chat template has no switch for its thinking; {_ONLY_HERE}")
    variables = {**policy.model.entry.get("template", {}), **(settings["template"] or {})}
    variables = {**variables, **switch} if method["name"] == "no_thinking" else {**switch, **variables}
    request = _request(policy, server) | ({"chat_template_kwargs": variables} if variables else {})
    if not budget.get("think") or method["name"] == "no_thinking" or not thinks:
        if thinks and method["name"] == "baseline" and not variables:
            raise InputError(f"a cap of 0 is no setting of a server; tune `no_thinking` in its place, or {_ONLY_HERE}")
        return Exported([], request | {"max_tokens": budget["answer"]})
    if profile["ask"] or profile["cue"]:
        raise InputError(f"the profile {profile['name']} ends the thinking with words of its own; {_ONLY_HERE}")
    sentence = f"\n\n{method['closing']}" if method.get("closing") else ""
    flags, fields = _CAPS[server](_Cap(budget["think"], profile["open"].strip(), profile["close"].rstrip(), sentence))
    return Exported(
        flags, request | fields | {"max_tokens": budget["think"] + _CLOSING_ROOM + len(sentence) + budget["answer"]}
    )


def _request(policy: Policy, server: str) -> dict[str, Any]:
    assert policy.wording and policy.model.entry
    history, question = chat_for((), QUESTION, policy.wording)
    turns = with_system((*history, Message("user", question)), (policy.prompt or {}).get("system"))
    sampling = dict(policy.sampling or {})
    if server == "llama.cpp":
        sampling["repeat_penalty"] = sampling.pop("repetition_penalty", 1.0)
    else:
        sampling["top_k"] = sampling.get("top_k") or -1
    messages = [turn._asdict() for turn in turns]
    return {"model": policy.model.entry["id"], "messages": messages, **sampling}


def _vllm(cap: _Cap) -> Exported:
    markers = {"reasoning_start_str": cap.start, "reasoning_end_str": cap.sentence + cap.end}
    return Exported(["--reasoning-config", json.dumps(markers)], {"thinking_token_budget": cap.tokens})


def _sglang(cap: _Cap) -> Exported:
    if cap.sentence:
        raise InputError(f"SGLang has no setting for a closing sentence; {_ONLY_HERE}")
    flags = ["--enable-strict-thinking", "--reasoning-parser", "auto"]
    return Exported(flags, {"custom_params": {"thinking_budget": cap.tokens}})


def _llama(cap: _Cap) -> Exported:
    message = ["--reasoning-budget-message", f"{cap.sentence}\n"] if cap.sentence else []
    return Exported(["--jinja", "--reasoning-budget", str(cap.tokens), *message], {})


_CAPS: dict[str, Callable[[_Cap], Exported]] = {"vllm": _vllm, "sglang": _sglang, "llama.cpp": _llama}
