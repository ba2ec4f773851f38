"""Reads the choices of users' rows: from columns, from a list or a mapping in one, or out of the question."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from acts_analysis.io.files.literals import splits_numbers
from acts_ray.tasks.instances import MAX_CHOICES, lettered
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.user.cells import intact, intact_text

_KEY_FIELDS = ("label", "key", "letter")
_TEXT_FIELDS = ("text", "value", "content")
_PREFIX = re.compile(r"(?:[(\[（]([A-Za-z])[)\]）][.:]?|([A-Za-z]) ?(?:[)）、．]|[.:](?=\s)))\s*(?=\S)")
# In a question, options start lines. Failing that, they may follow each other in one.
_ON_LINES = r"^[ \t]*(?:[-*] )?(?:[(\[（]{0}[)\]）][.:]?|{0} ?[.):）、．：])[ \t]*"
_IN_LINE = r"(?:^|(?<=[\s,;|]))(?:\({0}\)|{0} ?\)|{0}[.:](?=\s))[ \t]*"
_SEPARATORS = "\n|;,"
_AS_LIST = 'write them as a list, such as ["Paris", "Rome"]'


class Choices(NamedTuple):
    options: dict[str, str]  # by letter
    own_keys: Sequence[str] = ()  # the numbers that the file gives them, if it does


class _Given(NamedTuple):
    texts: list[str]
    own_keys: Sequence[str] = ()
    separator: str = ""  # at which a cell's plain text was split


def choices_of(rows: Sequence[Row], columns: Sequence[str]) -> list[Choices]:
    """Read all rows at once, since the other rows tell a separator or a letter from a part of the text."""
    given = [_in_cell(row, columns[0]) if len(columns) == 1 else _in_columns(row, columns) for row in rows]
    _check_splits(rows, given, columns[0])
    bare = [_without_letters(each.texts) for each in given]
    mostly_lettered = 2 * sum(map(bool, bare)) > len(bare)
    choices = []
    for row, each, texts in zip(rows, given, bare, strict=True):
        # "A. thaliana", "B. subtilis" may be names.
        is_lettered = texts and (mostly_lettered or each.texts[0][1] != ".")
        choices.append(Choices(options=_checked(row, texts if is_lettered else each.texts), own_keys=each.own_keys))
    return choices


def choices_within(question: str) -> dict[str, str]:
    """Give the options that a question lists itself, or none."""
    for pattern in _ON_LINES, _IN_LINE:
        for letters in ascii_uppercase, ascii_uppercase.lower():
            starts = reversed(list(re.finditer(pattern.format(letters[0]), question, re.MULTILINE))[-MAX_CHOICES:])
            if texts := next(filter(None, (_listed(question, start, pattern, letters) for start in starts)), None):
                return lettered(texts)
    return {}


def _listed(question: str, first: re.Match[str], pattern: str, letters: str) -> list[str]:
    texts, position = [], first.end()
    for letter in letters[1:]:
        if not (found := re.compile(pattern.format(letter), re.MULTILINE).search(question, position)):
            break
        texts.append(question[position : found.start()].strip().rstrip(",;|").rstrip())
        position = found.end()
    texts.append(question[position:].partition("\n")[0].strip())  # what follows may be an instruction
    return texts if len(texts) > 1 and all(texts) else []


def _in_columns(row: Row, columns: Sequence[str]) -> _Given:
    return _Given([intact_text(row, row.get(name), name) for name in columns])


def _in_cell(row: Row, name: str) -> _Given:
    value = row.get(name)
    if isinstance(value, str):
        text = row.as_text(value, name)
        if not text.startswith(("[", "{", "('", '("', "array(")):
            return _split(row, intact_text(row, value, name), name)
        value = row.literal(text, name)
    if isinstance(value, Mapping) and not any(isinstance(item, list) for item in value.values()):
        return _keyed(row, list(value.items()), name)
    if isinstance(value, Mapping):
        value = row.records_in(value, name)
    elif not isinstance(value, list | tuple):
        raise row.fault(f"{name!r} should be a list of choices, got {value!r:.80}")
    elif value and all(isinstance(item, Mapping) for item in value):
        value = list(map(row.inner, value))
    else:
        return _Given([intact_text(row, item, name) for item in value])
    if not all(any(map(item.has, _KEY_FIELDS)) for item in value):
        return _Given([intact_text(row, item.get(*_TEXT_FIELDS), name) for item in value])
    return _keyed(row, [(item.get(*_KEY_FIELDS), item.get(*_TEXT_FIELDS)) for item in value], name)


def _keyed(row: Row, pairs: Sequence[tuple[Any, Any]], name: str) -> _Given:
    """Put them in the order of their keys, whatever the file's order."""
    texts = {str(key).strip("(). ").upper(): intact_text(row, text, name) for key, text in pairs}
    numbers = [list(map(str, range(first, first + len(pairs)))) for first in (0, 1)]
    for keys in [list(ascii_uppercase[: len(pairs)]), *numbers]:
        if len(keys) == len(pairs) and set(keys) == set(texts):
            return _Given([texts[key] for key in keys], own_keys=keys if keys in numbers else ())
    found = ", ".join(f"{key!r:.30}" for key, _ in pairs[:MAX_CHOICES])
    raise row.fault(f"the keys of {name!r} should run A, B, C or 1, 2, 3 with none left out, got {found}")


def _split(row: Row, text: str, name: str) -> _Given:
    if _PREFIX.match(text) and (listed := choices_within(text)) and text.endswith(list(listed.values())[-1]):
        return _Given(list(listed.values()))
    if not (separator := next((mark for mark in _SEPARATORS if mark in text), "")):
        raise row.fault(f"{name!r} should hold several choices, got {text!r:.80}; {_AS_LIST}")
    pieces = text.split(separator)
    uneven = separator == "," and len({piece.startswith(" ") for piece in pieces[1:]}) > 1
    inside_brackets = any(sum(map(piece.count, "([{")) > sum(map(piece.count, ")]}")) for piece in pieces)
    if separator != "\n" and (uneven or inside_brackets or (separator == "," and splits_numbers(text))):
        raise row.fault(f"a choice in {text!r:.80} may itself contain {separator!r}; {_AS_LIST}")
    return _Given([row.as_text(intact(row, piece, name), name) for piece in pieces], separator=separator)


def _check_splits(rows: Sequence[Row], given: Sequence[_Given], name: str) -> None:
    """A row that splits unlike the others has a choice that contains a separator."""
    ways = [(each.separator, 0 if each.separator == "\n" else len(each.texts)) for each in given]
    for usual, _ in Counter(way for way in ways if way[0]).most_common(1):
        for row, each, way in zip(rows, given, ways, strict=True):
            if each.separator and way != usual:
                raise row.fault(
                    f"{name!r} splits into {len(each.texts)} choices at {each.separator!r}, unlike the other rows, so "
                    f"a choice may contain a separator; {_AS_LIST}"
                )


def _without_letters(texts: Sequence[str]) -> list[str]:
    """Give the texts less the letters A, B, C that start them, or nothing if they do not."""
    bare = []
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        found = _PREFIX.match(text)
        if text and not (found and (found[1] or found[2]).upper() == letter):
            return []
        bare.append(text[found.end() :] if found else "")
    return bare if len(bare) == len(texts) and bare and bare[0] else []


def _checked(row: Row, texts: Sequence[str]) -> dict[str, str]:
    """A row may have fewer choices than the others, but a gap would shift the letters after it."""
    filled = [text for text in texts if text]
    if filled != list(texts[: len(filled)]):
        raise row.fault(f"choice {texts.index('') + 1} is empty, but a later one is not")
    if not 2 <= len(filled) <= MAX_CHOICES:
        raise row.fault(f"a question needs 2 to {MAX_CHOICES} choices, got {len(filled)}")
    own = [found[1] or found[2] for text in filled if (found := _PREFIX.match(text)) and text[1] != "."]
    if own != sorted(own) and "".join(sorted(own)).upper() == ascii_uppercase[: len(filled)]:
        raise row.fault(f"the choices have letters of their own in the order {', '.join(own)}; put them in order")
    return lettered(filled)
