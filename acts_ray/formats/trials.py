"""Reads a trial: the short answer that a model gives when it is asked for one in the middle of its thinking."""

import re
from collections.abc import Sequence
from itertools import accumulate
from math import exp
from statistics import fmean
from typing import NamedTuple

# The brace is left to the model, since tokenizers join it to a minus sign or a backslash. Without the sentence and
# the dollar sign, small models copy the empty box of the prompt, or reason on inside the box.
TRIAL_CUE = "\n\nSo the final answer is $\\boxed"
TRIAL_TOKENS = 20

_BRACE = re.compile(r"\\.|[{}\n]")  # an escaped brace is passed over
_AS_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\s*\{([^{}]*)\}")


class Trial(NamedTuple):
    answer: str | None  # what is in the box; None if it is empty or was not closed
    confidence: float  # the geometric mean of the probabilities of the answer's tokens; 0 with no answer


NO_ANSWER = Trial(None, 0.0)


def as_reply(answer: str) -> str:
    """Give the text that is graded where a trial's answer is the last word of its trace."""
    return f"{TRIAL_CUE.strip()}{{{answer}}}$"


def in_reply(text: str) -> str:
    """Give back the answer that `as_reply` was given."""
    return text.removeprefix(f"{TRIAL_CUE.strip()}{{").removesuffix("}$")


def read_trial(pieces: Sequence[str], logprobs: Sequence[float]) -> Trial | None:
    """What these tokens after the cue say. None if the box is still open."""
    text, depth = "".join(pieces), 0
    if not text.lstrip(" ").startswith("{"):
        return NO_ANSWER
    for match in _BRACE.finditer(text):
        if match[0] == "\n":
            return NO_ANSWER
        depth += (match[0] == "{") - (match[0] == "}")
        if not depth:
            return _trial(text, text.index("{") + 1, match.start(), pieces, logprobs)
    return None


def _trial(text: str, start: int, end: int, pieces: Sequence[str], logprobs: Sequence[float]) -> Trial:
    # Doubt about how to write an answer, as `B` or as `\text{B}`, is no doubt about the answer.
    if wrapped := _AS_TEXT.fullmatch(text, start, end):
        start, end = wrapped.span(1)
    if not (answer := text[start:end].strip()):
        return NO_ANSWER
    spans = zip(accumulate(map(len, pieces)), pieces, logprobs, strict=True)
    return Trial(answer, exp(fmean(logprob for to, piece, logprob in spans if to > start and to - len(piece) < end)))
