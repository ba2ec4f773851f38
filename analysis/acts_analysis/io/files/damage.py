"""Recognises values that a spreadsheet or an unescaped backslash changed before they reached us."""

import re

from acts_analysis.io.files.record import SheetDate

# A command whose backslash and first letter were read as an escape. Tabs and line breaks also occur on purpose, so
# they count only before the rest of a command that is no word.
_ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v", "\t": "t", "\r": "r", "\n": "n"}
_LOST_COMMAND = re.compile(
    r"[\a\x08][a-z]+|\f(?:rac|orall|box|lat(?![a-z]))|\v(?:ec|ar[a-z]+|dots|ert)"
    r"|\t(?:imes(?![a-z])|heta(?![a-z])|riangle|(?:ext(?:bf|it|rm)?|frac|ilde)(?=\{)|an(?=[\\^{]))"
    r"|\r(?:ight(?:arrow|(?=[])}|\\.]))|(?:ho|angle|floor|ceil)(?![a-z]))"
    r"|\n(?:abla|otin)(?![a-z])"
    # These are words too, so they count only where a formula is open: an odd number of dollar signs follows.
    r"|(?:\n(?:eq|e|eg|u)|\t(?:o|au|an))(?= (?:[^\n$]*+\$[^\n$]*+\$)*+[^\n$]*+(?<! )\$(?![\w.,]?\d))"
)
_ERROR = re.compile(r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|NV|WERT!|#{3,})|Err:5\d\d")
_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
# How a spreadsheet shows what it made of 1/2 or 3-4.
_SHORT_DATE = re.compile(rf"\d\d?(?:-|\. ?){_MONTH}|{_MONTH}-\d\d", re.IGNORECASE)
_DATE = re.compile(
    rf"(?:\d\d?([-/.])\d\d?\1(?:19|20)\d\d|(?:19|20)\d\d([-/.])\d\d?\2\d\d?|\d\d?/\d\d?/\d\d|\d\d?-{_MONTH}-\d{{2,4}}"
    rf"|{_MONTH}[a-z]* \d\d?, \d{{4}}|\d\d? {_MONTH}[a-z]* \d{{4}}|\d\d?月\d\d?日)(?:[ T]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d:00 [AP]M",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"-?\d[.,]\d{4,5}E\+(?:1[1-9]|[2-9]\d)")  # as it shows a number of twelve digits or more
_ACCOUNTING = re.compile(r"\(\$?\d[\d.]*\)|\d[\d.,]*-")
_AS_TEXT = "format the column as text, and enter its values again"


def lost_backslash(text: str) -> str | None:
    """Give the cause, if a LaTeX command in this text has turned into a control character."""
    if not (found := _LOST_COMMAND.search(text)):
        return None
    letter = _ESCAPES[found[0][0]]
    command = f"\\{letter}{found[0][1:]}"
    return f"the \\{letter} of {command} has become a control character; double each backslash, as in \\{command}"


def spreadsheet_damage(text: str, *, numeric: bool = False) -> str | None:
    """Give the cause, if a spreadsheet has replaced this value. Where it should be a number, more forms show that."""
    is_date, text = isinstance(text, SheetDate), text.strip()
    if _ERROR.fullmatch(text):
        return f"{text!r} is a spreadsheet's error; {_AS_TEXT}"
    if is_date or _SHORT_DATE.fullmatch(text) or (numeric and _DATE.fullmatch(text)):
        return f"{text!r:.80} is a date or a time, as a spreadsheet makes of 1/2 or 3:4; {_AS_TEXT}"
    if numeric and _ROUNDED.fullmatch(text):
        return f"{text!r} is how a spreadsheet rounds a long number; {_AS_TEXT}, or write it with a small e"
    if numeric and _ACCOUNTING.fullmatch(text):
        return f"{text!r:.80} may be a negative number as accounts show one; write it with a minus sign first, or none"
    return None
