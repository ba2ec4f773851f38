"""Finds the answers in a row's target: a value, a list, or the end of a worked solution."""

import re
from typing import NamedTuple

from acts_analysis.io.files.damage import spreadsheet_damage
from acts_analysis.io.files.literals import QUOTED_LIST, read_literal
from acts_ray.support import plugins
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.solutions import unbox, without_calculator
from acts_ray.tasks.user.cells import intact_text

_NUMERIC = ("number", "math")
_SHORT = (*_NUMERIC, "choice", "label", "span")  # graders whose gold is never a whole solution

_MARKED = re.compile(r"(.*?)(?:^|\s)####\s*([^\n#][^\n]*?)(?:\nThe answer is:? [^\n]*)?", re.DOTALL)
_CONCLUDED = re.compile(r"(.*?)(?:the (?:final )?answer is:?|\nanswer:) ([^\n]+?)\.?", re.DOTALL | re.IGNORECASE)
_NOT_PROSE = re.compile(r"\\(?:text|mbox|mathrm|begin|end)\w*\s*\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = re.compile(r"[^\W\d_]{2,}")
_MOST_WORDS = 5  # of a number or an expression, as in "18 dollars per hour"
_ABSENT = ("nan", "n/a", "<na>", "null", "inf", "-inf")
# The assertions of promptfoo, which its test files hold where others have the answer.
_ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains(?:-\w+)?|equals|starts-with|regex|similar|levenshtein|llm-rubric|factuality|grade|fn"
    r"|javascript|python|model-graded-\w+)(?:\([\d.]+\))?:|(?:not-)?(?:is|contains)-(?:json|xml|sql|html)$"
)


class Target(NamedTuple):
    answers: list[str]  # the gold, and then others that are right
    working: str = ""  # where the target was a solution


def target_of(row: Row, name: str, grader: str, target_is: str | None) -> Target:
    """With `target_is: text` and no choices, a text is the answer just as it is."""
    value = row.get(name)
    if target_is == "text" and grader != "choice":
        return Target([row.text(name)])
    if isinstance(value, str):
        value = _written_list(row, value, name, grader, target_is) or value
    values = value if isinstance(value, list | tuple) else [value]
    texts = list(dict.fromkeys(filter(None, (intact_text(row, item, name) for item in values))))
    if not texts:
        raise row.fault(f"{name!r} is empty")
    if len(texts) > 1 and grader in ("choice", "label"):
        raise row.fault(f"{name!r} should be a single value for the {grader} grader, got {texts!r:.80}")
    if len(texts) > 1 and grader in _NUMERIC and target_is != "any":
        raise row.fault(
            f"{name!r} should be a single value, got {texts!r:.80}; set `target_is: any` if each alone is right, "
            "or write the parts of one answer as one text"
        )
    found = [_concluded(row, text, name, grader) for text in texts]
    for answer, _ in found:
        _check(row, answer, name, grader)
    return Target([answer for answer, _ in found], working=found[0][1])


def _written_list(row: Row, text: str, name: str, grader: str, target_is: str | None) -> list[object] | None:
    """Only quotes tell a list of answers from an answer such as the interval [0, 1]."""
    text = text.strip()
    if text == "[]" and grader in (*_NUMERIC, "span") and row.origin.flat:
        raise row.fault(f"{name!r} is an empty list; set `target_is: text` if that is the answer")
    is_list = QUOTED_LIST.fullmatch(text) or (text.startswith("[") and (grader == "number" or target_is == "any"))
    if not is_list or (target_is != "any" and grader not in _SHORT):
        return None
    if grader == "span" and target_is != "any" and not row.origin.flat:
        raise row.fault(
            f"{name!r} is a text that spells a list, {text!r:.80}; set `target_is:` to any if each item is a right "
            "answer, or to text if the whole is the answer"
        )
    if grader in ("choice", "label"):  # an option or a label may itself look like a list
        try:
            items = read_literal(text)
        except ValueError:
            return None
        return items if len(items) == 1 and (grader == "label" or len(str(items[0])) == 1) else None
    return list(row.literal(text, name))


def _concluded(row: Row, text: str, name: str, grader: str) -> tuple[str, str]:
    """Give the answer of a worked solution, and its working. Any other text is all answer."""
    if grader not in _SHORT:
        return text, ""
    if "####" in text and (found := _MARKED.fullmatch(text)) and not unbox(found[2])[1]:
        return found[2].strip(), without_calculator(found[1])
    prose, boxed = unbox(text)
    if len(set(boxed)) > 1:
        raise row.fault(f"{name!r} boxes several answers, such as {boxed[0]!r:.40} and {boxed[-1]!r:.40}; give one")
    if boxed and boxed[0]:
        return boxed[0], prose if _WORD.search(_NOT_PROSE.sub("", prose.replace(boxed[0], ""))) else ""
    if grader in _NUMERIC and "answer" in text.lower() and (found := _CONCLUDED.fullmatch(text)):
        return found[2].strip(), found[1].strip()
    return text, ""


def _check(row: Row, answer: str, name: str, grader: str) -> None:
    as_typed = "; `target_is: text` takes the targets as they are"
    if plugins.is_plugin(grader):
        return
    if _ASSERTION.match(answer) and (name.startswith("__expected") or answer.partition(":")[2][:1] != " "):
        raise row.fault(f"{answer!r:.80} is an assertion of promptfoo, and not an answer; keep only the answer")
    if grader not in _NUMERIC:
        return
    if cause := spreadsheet_damage(answer, numeric=True):
        raise row.fault(f"in {name!r}, {cause}{as_typed}")
    if answer.lower() in _ABSENT:
        raise row.fault(f"{name!r} is {answer!r}, which is how a program writes a missing or overflowed number")
    if len(_WORD.findall(_NOT_PROSE.sub("", answer))) > _MOST_WORDS:
        raise row.fault(
            f"{name!r} is prose with no marked answer, {answer!r:.80}; end it with \\boxed{{ANSWER}} or "
            f"'#### ANSWER', or name the answer's column in `target`{as_typed}"
        )
