"""A verdict as Markdown, short enough for a CI job's summary or a comment on a pull request."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from acts_analysis.decide.gate import name_test
from acts_analysis.decide.nights import StoredCheck, StoredVerdict
from acts_analysis.decide.verdict_text import ACCEPTED, conclusion, findings, in_points, visible
from acts_analysis.support.labels import clip

_ROWS, _LINES, _LONGEST = 40, 10, 400  # of a table; of a list; characters of a name or a message
_MARKUP = re.compile(r"[\\`*_\[\]|~$#!{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_HEADERS = ["Test", "Verdict", "n", "Old", "New", "Change in points [95%]", "p (Holm)", "Tokens", "Change"]


def to_markdown(verdict: StoredVerdict | None, title: str, errors: Sequence[str] = ()) -> str:
    """`errors` are the command's own, such as the one that kept it from reaching a verdict."""
    outcome = "error" if errors or verdict is None else "accepted" if verdict.accepted else verdict.outcome
    blocks = [f"## Gate on {_text(title)}: {outcome}", _list([f"Error: {error}" for error in errors])]
    if verdict:
        blocks.append(f"**{ACCEPTED if verdict.accepted else conclusion(verdict)}**")
        blocks += map(_list, findings(verdict))
        blocks += (block for check in verdict.checks for block in _check(check))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _check(check: StoredCheck) -> Iterator[str]:
    yield f"### Against {_text(check.old)}" + (f", {_text(check.role)}" if check.role else "")
    rows = [*check.pooled, *check.comparisons]
    rows.sort(key=lambda row: (not row.get("findings"), "task" in row, row["delta"]))
    if rows:
        lines = [_HEADERS, ["---", "---", *["--:"] * (len(_HEADERS) - 2)], *map(_cells, rows[:_ROWS])]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if len(rows) > _ROWS:
        yield f"And {len(rows) - _ROWS:,} more tests, which the JUnit file lists."
    yield _list([f"Not compared: {name_test(cell)}, since {cell['reason']}." for cell in check.unpaired])
    yield _list([f"Note: {note}" for note in check.notes])


def _cells(row: dict[str, Any]) -> list[str]:
    values = [f"{row[name]:.1%}" for name in ("baseline_value", "value")]
    tokens = ["", ""] if row["tokens"] is None else [f"{row['tokens']:,.0f}", f"{row['token_change']:+.0%}"]
    verdict = f"**{row['verdict']}**" if row.get("findings") else row["verdict"]
    return [_text(name_test(row)), verdict, f"{row['n']:,}", *values, in_points(row), f"{row['p_holm']:.2g}", *tokens]


def _list(lines: Sequence[str]) -> str:
    """Each line must start with words of ours, since much more is markup at the start of a line."""
    more = [f"And {len(lines) - _LINES:,} more."] if len(lines) > _LINES else []
    return "\n".join(f"- {_text(line)}" for line in [*lines[:_LINES], *more])


def _text(text: str) -> str:
    escaped = html.escape(_MARKUP.sub(r"\\\g<0>", clip(visible(text), _LONGEST)), quote=False)
    return escaped.replace("@", "@&#8203;")  # no backslash keeps a forge from notifying that user
