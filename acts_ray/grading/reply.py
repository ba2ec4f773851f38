"""The first stage: the part of a model's text that is its reply, without the thinking or anything after its turn."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acts_ray.formats.profiles import PROFILES

# The thinking of families that have no profile, whose text may still come in a file.
_OTHER_THINKING = {
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_ENDS = (
    *("<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|return|>", "<|end|>"),
    *("<|user|>", "<｜end▁of▁sentence｜>", "<end_of_turn>", "<turn|>", "<eos>", "<seed:eos>", "</s>", "[|endofturn|]"),
)
_BOX = ("<|begin_of_box|>", "<|end_of_box|>")
TOKEN = re.compile(r"<\|\w{1,30}\|>")


class Reply(NamedTuple):
    text: str
    cut_off: bool  # a budget ended it, before the model had ended its turn


def _thinking_markers() -> re.Pattern[str]:
    opens, closes = set(map(re.escape, _OTHER_THINKING)), set(map(re.escape, _OTHER_THINKING.values()))
    for profile in PROFILES.values():
        for control in profile.control:
            opens.add(re.escape(profile.open.strip()))
            tokens, after = TOKEN.findall(control), re.escape(profile.after_control)
            if len(tokens) < 2:
                closes.add(re.escape(control) + after)
                continue
            # A channel may come first, with nothing to end before it, and its header may have more words.
            closes.add(re.escape(control[control.rindex(tokens[-1]) :]) + rf"(?:[^\n]{{0,40}}?{after})?")
            # A server that drops special tokens leaves the channels' names, joined to the text.
            closes.add(re.escape(TOKEN.sub("", control)))
            opens.add(rf"\A{re.escape(TOKEN.sub('', profile.open))}(?-i:(?=[A-Z\d]))")
    return re.compile(f"(?P<close>{'|'.join(sorted(closes))})|{'|'.join(sorted(opens))}", re.I)


_THINKING = _thinking_markers()
# Every marker starts with one of these, which are many times quicker to find than to try the markers everywhere.
_HINTS = {marker[0] for marker in (*_OTHER_THINKING, *_ENDS)} | {
    hint
    for profile in PROFILES.values()
    for marker in (profile.open, *profile.control)
    for hint in (marker[:1], TOKEN.sub("", marker))
    if hint == marker[:1] != "" or hint.isalpha()
}
# An end that another message of the same turn follows is none.
_END = re.compile(rf"(?:{'|'.join(map(re.escape, _ENDS))})(?!\s?<\|(?:start|channel)\|>)")
_MENTIONED = re.compile(r"(?:\w |[`\"'(])(?:[`\"'.,)]| [a-z])")


def reply_of(text: str, cut_off: bool = False) -> Reply | None:
    """None if the thinking never closed. The marker that opens it is often in the prompt, and so not in the text."""
    if not (hints := [hint for hint in _HINTS if hint in text]):
        return Reply(text.strip(), cut_off)
    turn = next((turn for turn in _END.split(text) if turn.strip()), "")
    start, thinking, has_closed = 0, False, False
    for marker in _markers(turn, hints):
        around = turn[max(marker.start() - 2, 0) : marker.start()] + turn[marker.end() : marker.end() + 2]
        is_mentioned = marker.start() > 1 and (_MENTIONED.match(around) or _MENTIONED.match(around, 1))
        if not is_mentioned or (marker["close"] and not has_closed and around[1:3] != "``"):
            start, thinking = marker.end(), not marker["close"]
            has_closed = has_closed or not thinking
    reply = turn[start:].replace(_BOX[0], r"\boxed{").replace(_BOX[1], "}").strip()
    return None if thinking else Reply(reply, cut_off and text.endswith(turn))


def _markers(turn: str, hints: Sequence[str]) -> Iterator[re.Match[str]]:
    end = 0
    for start in sorted(found.start() for hint in hints for found in re.finditer(re.escape(hint), turn)):
        if start >= end and (marker := _THINKING.match(turn, start)):
            end = marker.end()
            yield marker
