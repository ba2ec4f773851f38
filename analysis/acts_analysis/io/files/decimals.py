"""Tells a decimal comma from one that separates thousands or items, in a column of answers."""

import re
from collections.abc import Sequence

from acts_analysis.io.files.record import Record

_EITHER_WAY = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?(?![\d.,])")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d+|[1-9]\d{0,2}(?:\.\d{3})+),(\d+)(?![\d.,])")
_DECIMAL_POINT = re.compile(r"(?<![\d.,])\d*\.\d+(?![\d.,])")
_MARK = re.compile(r"\d[.,]\d")
_ONE_NUMBER = re.compile(r"[-−+$€]? ?\d[\d., \xa0\u202f]*(?<![, ]) ?(?:\\?%|€)?")

Answer = tuple[Record, str]


def numbers_with_points(answers: Sequence[Answer]) -> list[str]:
    """Give numbers as typed, except that a decimal comma becomes a point: graders read commas as thousands.

    `1,125` has one only where most numbers with a comma surely do, and none has a point.
    """
    texts = [text for _, text in answers]
    sure = list(filter(_has_decimal_comma, texts))
    others = [text for text in texts if _MARK.search(text) and not _has_decimal_comma(text)]
    if len(sure) > len(others) and all(_EITHER_WAY.search(text) and "." not in text for text in others):
        return list(map(_with_point, texts))
    for record, text in answers:
        _refuse_either_way(record, text, next(iter(sure), None))
    return [_with_point(text) if _has_decimal_comma(text) else text for text in texts]


def refuse_decimal_commas(answers: Sequence[Answer]) -> None:
    """In mathematics `3,5` may be two solutions. It passes as that where other answers have decimal points."""
    numbers = [(record, text) for record, text in answers if _ONE_NUMBER.fullmatch(text)]
    has_points = any(_DECIMAL_POINT.search(text) for _, text in answers)
    for record, text in numbers:
        if _has_decimal_comma(text) and (record.origin.semicolons or not has_points):
            either = f"write {_with_point(text)} or {text.replace(',', ', ')}"
            raise record.fault(f"{text!r:.80} may have a decimal comma, or be two values; {either}")
    for record, text in numbers:
        _refuse_either_way(record, text, None)


def _refuse_either_way(record: Record, text: str, witness: str | None) -> None:
    if (witness or record.origin.semicolons) and (found := _EITHER_WAY.search(text)):
        whole, decimal = re.sub("[.,]", "", found[0]), found[0].replace(",", ".") + "0"
        sign = f"beside the decimal comma of {witness!r:.40}" if witness else "in a file with semicolons"
        raise record.fault(f"{text!r:.80} can be read two ways {sign}; write {whole} or {decimal}")


def _has_decimal_comma(text: str) -> bool:
    return bool(_DECIMAL_COMMA.search(text)) and not _THOUSANDS.search(text)


def _with_point(text: str) -> str:
    return _DECIMAL_COMMA.sub(lambda found: f"{found[1].replace('.', '')}.{found[2]}", text)
