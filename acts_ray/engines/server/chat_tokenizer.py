"""Carries a chat through the trace tree to an endpoint that takes no tokens. Its counts are only estimates."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.messages import Message

_SETTINGS = "settings"  # the role of the turn that holds the template's variables


class ChatTokenizer(SimTokenizer):
    template = "the endpoint's own"

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        settings = json.dumps({**self.variables, **variables}, sort_keys=True).replace("<", "\\u003c")
        turns = [*([Message(_SETTINGS, settings)] if settings != "{}" else []), *messages]
        return "".join(f"<|im_start|>{role}\n{content}<|im_end|>" for role, content in turns)


_READER = ChatTokenizer()
_START, END, ANSWER = _READER.encode("<|im_start|><|im_end|>.")


def read_prompt(tokens: Sequence[int]) -> tuple[list[Message], dict[str, Any]]:
    """Give back the chat and the variables that `render` was given."""
    parts = (list(part) for is_mark, part in groupby(tokens, (_START, END).__contains__) if not is_mark)
    turns = [Message(*_READER.decode(part).split("\n", 1)) for part in parts]
    return (turns[1:], json.loads(turns[0].content)) if turns[0].role == _SETTINGS else (turns, {})
