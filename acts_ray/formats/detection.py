"""Finds a model's profile from its name, its type, its chat template and its tokens."""

import re

from acts_ray.formats.messages import Message
from acts_ray.formats.profiles import PROFILES, Profile
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.support.errors import InputError

_TAG = re.compile(r"[<\[◁][/|｜▁\w:]*?(?:think|thought|reason|channel|scratchpad)[/|｜▁\w]*[>\]▷]", re.I)
_SWITCH = re.compile(
    r"\b(?:enable_thinking|thinking_budget|reasoning_effort)\b|\bthinking (?:is|==|on|off)\b|/no_think"
)
_CLOSING = re.compile(r"/|end", re.I)


def detect(model_id: str, model_type: str, tokenizer: Tokenizer) -> Profile:
    """Refuse a model that seems to think in a way that no profile knows: `plain` would grade its thinking."""
    name = model_id.rstrip("/").rpartition("/")[2].lower()
    prompt = tokenizer.render([Message("user", "?")], {}) if tokenizer.template else ""
    known = {"template": tokenizer.template, "prompt": prompt, "added": " ".join(tokenizer.added)}
    for profile in PROFILES.values():
        if any(match.holds(name=name, model_type=model_type, **known) for match in profile.matches):
            return profile
    tags = list(dict.fromkeys(_TAG.findall(" ".join(known.values()))))
    if not (signs := tags or _SWITCH.findall(tokenizer.template)):
        return PROFILES["plain"]
    opener = next((tag for tag in tags if not _CLOSING.search(tag)), "<think>")
    closer = next((tag for tag in tags if _CLOSING.search(tag)), "</think>")
    raise InputError(
        f"{model_id} seems to think (it has {', '.join(signs[:4])}), and is of no family that we know. Write its "
        f"markers, as in `profile: {{open: '{opener}', control: '{closer}', close: '{closer}'}}`; or, if it does not "
        "think, `profile: plain`. `acts doctor` shows the prompt that either gives"
    )
