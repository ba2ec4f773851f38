"""Reads a list or a mapping out of one cell, as JSON, Python or NumPy writes it. Nothing is evaluated."""

import ast
import json
import re
import warnings
from typing import Any

from acts_analysis.io.files.json_values import DECODER

QUOTED_LIST = re.compile(r"""\[\s*["'].*["']\s*,?\s*\]""", re.DOTALL)

_TOKEN = re.compile(
    r"""(?P<gap>[\s,]*+)(?:
        (?P<text>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
      | (?P<number>-?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?)
      | (?P<word>[Tt]rue|[Ff]alse|None|null|nan|NaN)
      | (?P<dtype>dtype=(?:\w++|'[^']*+'))
      | (?P<call>(?:array|list|np\.\w++)\()
      | (?P<mark>[][{}():])
    )""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"true": "true", "false": "false"}
_GROUP = re.compile(r"\d,\d{3}(?!\d)")
_SURE_GROUP = re.compile(r"\d,0\d\d(?!\d)")
_SPACED = re.compile(r"\d,\s+\D?\d")


def read_literal(text: str) -> Any:
    """Give the value, with its numbers as text. The `ValueError` for any other text says why it is none.

    Python's own parser will not do, since it would join the items of NumPy's `['a' 'b']` into one.
    """
    pieces: list[str] = []
    closers: list[str] = []  # what each open parenthesis ends with, in JSON
    bare: list[str] = []  # the text outside quotes
    position, after_value = 0, False
    text = text.strip()
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            raise ValueError(f"it cannot be read from {text[position:].lstrip(', ')!r:.40} on")
        kind, position = str(token.lastgroup), token.end()
        piece = token[kind]
        bare.append(token["gap"] + ("''" if kind == "text" else piece))
        if kind == "dtype":
            continue
        if after_value and piece not in ("]", "}", ")", ":"):
            if not token["gap"]:
                raise ValueError(f"a comma is missing before {text[token.start() :]!r:.40}")
            pieces.append(",")
        pieces.append(_as_json(kind, piece, closers))
        after_value = kind != "call" and piece not in ("[", "{", "(", ":")
    if splits_numbers("".join(bare)):
        raise ValueError("its commas may separate thousands or items; put each item in quotes")
    try:
        return DECODER.decode("".join(pieces))
    except (json.JSONDecodeError, RecursionError):
        raise ValueError("its brackets do not form a list or a mapping") from None


def splits_numbers(text: str) -> bool:
    """Whether splitting at commas would cut numbers in two, as in `1,024, 2,048`."""
    return bool(_SURE_GROUP.search(text) or (_GROUP.search(text) and _SPACED.search(text)))


def _as_json(kind: str, piece: str, closers: list[str]) -> str:
    if kind == "text":
        return json.dumps(_unquoted(piece))
    if kind == "number":
        return f'"{piece.removesuffix(".")}"'
    if kind == "word":
        return _WORDS.get(piece.lower(), "null")
    if kind == "call" or piece == "(":
        closers.append("" if kind == "call" else "]")
        return "" if kind == "call" else "["
    return closers.pop() if piece == ")" and closers else piece


def _unquoted(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        return str(json.loads(quoted, strict=False))
    except json.JSONDecodeError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # Python keeps the backslash of an unknown escape, and warns
            return str(ast.literal_eval(quoted.replace("\n", "\\n")))
    except (SyntaxError, ValueError):
        raise ValueError(f"{quoted:.40} has a backslash that should be doubled") from None
