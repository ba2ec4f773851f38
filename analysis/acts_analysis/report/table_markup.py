"""Writes tables as Markdown and as LaTeX, where no text is taken for markup. The page escapes by the same rules."""

from collections.abc import Iterator, Sequence

from acts_analysis.report.table_text import ShownColumn

_SPACES = dict.fromkeys([*map(chr, range(32)), "\x7f", "\x85", "\u2028", "\u2029"], " ")
_SYMBOLS = {"<": "<", ">": ">", "|": "|", "−": "-", "·": r"\cdot", "×": r"\times", "≤": r"\le", "→": r"\to"}
_SYMBOLS |= {"²": "^2", "₀": "_0", "Δ": r"\Delta", "η": r"\eta", "σ": r"\sigma", "τ": r"\tau", "χ": r"\chi"}

ESCAPES = {
    "markdown": _SPACES | {each: f"\\{each}" for each in "\\`*_[]|~$#!"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"},
    "latex": _SPACES
    | {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"${symbol}$" for each, symbol in _SYMBOLS.items()}
    | {each: f"{{{each}}}" for each in "[]*"}  # after the end of a row, these would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--", "…": r"\ldots{}"},
}
_TABLES = {name: str.maketrans(escapes) for name, escapes in ESCAPES.items()}


def to_markdown(title: str, columns: Sequence[ShownColumn]) -> str:
    header, *rows = _rows(columns, "markdown")
    lines = [header, ["--:" if column["numbers"] else "---" for column in columns], *rows]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    heading, *notes = (text.translate(_TABLES["markdown"]) for text in (title, *_meanings(columns)))
    return "\n\n".join([f"### {heading}", table, *notes]) + "\n"


def to_latex(title: str, columns: Sequence[ShownColumn]) -> str:
    """It needs the package `booktabs`. The title and the notes are comments, to make a caption from."""
    header, *rows = (" & ".join(line) + r" \\" for line in _rows(columns, "latex"))
    comments = [f"% {text.translate(_TABLES['latex'])}" for text in (title, *_meanings(columns))]
    sides = "".join("r" if column["numbers"] else "l" for column in columns)
    start, end = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule"], [r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*comments, *start, header, r"\midrule", *rows, *end]) + "\n"


def _rows(columns: Sequence[ShownColumn], language: str) -> Iterator[list[str]]:
    escapes = _TABLES[language]

    def cell(column: ShownColumn, row: int) -> str:
        interval = column["intervals"] and column["intervals"][row]
        return column["texts"][row].translate(escapes) + (f" [{interval.translate(escapes)}]" if interval else "")

    yield [column["header"].translate(escapes) for column in columns]
    yield from ([cell(column, row) for column in columns] for row in range(len(columns[0]["texts"])))


def _meanings(columns: Sequence[ShownColumn]) -> list[str]:
    return list(dict.fromkeys(column["meaning"] for column in columns if column["meaning"]))
