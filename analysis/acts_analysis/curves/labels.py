"""What a label says, for a file of samples that has no columns of settings, such as another harness's."""

import re
from typing import NamedTuple

STYLES = ("cot", "direct", "phasepilot", "raw")  # in the order in which they serve as a baseline

_WORD = re.compile(r"(?:\([^)]*\)|\S)+")  # a space in brackets does not end one


class Label(NamedTuple):
    method: str
    style: str | None
    prompt_params: dict[str, str]
    settings: dict[str, str]  # each word such as `answer=256`, by its key


def read_label(text: str) -> Label:
    words = _WORD.findall(text)
    prompt = next((word for word in words if word.partition("(")[0] in STYLES), "")
    style, _, inside = prompt.partition("(")
    settings = {key: word for word in words if "=" in word and (key := word.partition("=")[0]).isidentifier()}
    return Label(
        method=" ".join(word for word in words if word != prompt and word not in settings.values()),
        style=style or None,
        prompt_params=dict(re.findall(r"(\w+)=([^,)]*)", inside)),
        settings=settings,
    )
