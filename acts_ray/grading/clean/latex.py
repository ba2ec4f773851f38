"""Reads LaTeX token by token, and rewrites it by a table of macros."""

import re


def _each(names: str, meaning: str) -> dict[str, str]:
    return {f"\\{name}": meaning for name in names.split()}


_BOXES = _each("boxed fbox framebox", "⟦⟧")
# What takes the place of the braces around a macro's argument.
_WRAPPERS = {
    **_BOXES,
    **_each("text textbf textit textrm texttt textsf textnormal textup mathrm mbox hbox emph", "‹›"),
    **_each("mathbf mathit mathsf mathtt boldsymbol bm pmb bold underline textcolor colorbox ensuremath", ""),
}
_SPELLINGS = {
    **_each("left right left. right. middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr !", ""),
    **_each("displaystyle textstyle scriptstyle small large Large LARGE huge Huge bf rm it color phantom tag", ""),
    **_each(", ; : > quad qquad enspace thinspace hspace", " "),
    **_each("dfrac tfrac cfrac", r"\frac"),
    **_each("dbinom tbinom", r"\binom"),
    **_each("leq leqslant", r"\le"),
    **_each("geq geqslant", r"\ge"),
    **_each("vert lvert rvert mid", "|"),
    **_each("( [", "⟪"),
    **_each(") ]", "⟫"),
    **{f"\\{sign}": sign for sign in " $%&#_"},
}
_SPELLINGS |= {r"\lt": "<", r"\gt": ">", r"\neq": r"\ne", r"\varnothing": r"\emptyset", r"\degree": "°", r"\colon": ":"}
_SPELLINGS |= {r"\langle": "(", r"\rangle": ")", r"\lbrace": r"\{", r"\rbrace": r"\}"}
# A dollar sign before a digit may open a price. It opens a formula only if another hugs that formula's end.
_FORMULA = re.compile(
    r"\\[\\$]|\$\$([^$]{1,2000})\$\$|\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]"
    r"|\$(?:(?!\d)((?:\\.|[^$\\\n]){1,600})|((?:\\.|[^$\\\n]){1,600})(?<![\s(*]))\$(?!\d)",
    re.S,
)
_BARE_BOX = re.compile(r"\\boxed ([^\s{}⟫]{1,40}(?=⟫)|-?\d{1,40})")
_TOKEN = re.compile(
    r"(\\(?:(?:text)?color(?:box)?|phantom|hspace|tag)(?=\{)|\\(?:left|right)\.|\\[a-zA-Z]+|\\.|[{}])"
    r"(?:(?:(?<=color)|(?<=colorbox)|(?<=phantom)|(?<=hspace)|(?<=\\tag))\{[^{}]{0,40}\})?"
)
_THOUSANDS = re.compile(r"(?:,\\! ?|\{,\}|\\,)(?<=\d,\\!|\d\{,\}|.\d\\,|,\\! )(?=\d{3}(?!\d))")
_MARKS = str.maketrans("", "", "⟦⟧⟪⟫‹›")


def marked(text: str) -> str:
    """With marks for boxes, formulas and words, and without spacing, sizes, colours and styles."""
    if "\\" not in text and "$" not in text and "{,}" not in text:
        return text
    if "\\!" in text or "{,}" in text or "\\," in text:
        text = _THOUSANDS.sub("", text)
    text = _FORMULA.sub(_formula, text)
    return _rewritten(_BARE_BOX.sub(r"⟦\1⟧", text), _WRAPPERS, _SPELLINGS)


def boxes_marked(text: str) -> str:
    """With marks for boxes, and otherwise as it was written."""
    return _rewritten(text, _BOXES, {}) if "box" in text else text


def boxes_restored(text: str) -> str:
    return text.replace("⟦", r"\boxed{").replace("⟧", "}")


def unmarked(text: str) -> str:
    return text if text.isascii() else text.translate(_MARKS)


def _formula(match: re.Match[str]) -> str:
    return f"⟪{' '.join(match[match.lastindex].split())}⟫" if match.lastindex else match[0]


def _rewritten(text: str, wrappers: dict[str, str], spellings: dict[str, str]) -> str:
    """A wrapper whose brace never closes stays as it was written."""
    pieces = _TOKEN.split(text)  # text and tokens in turn
    opened: list[int] = []
    for index in range(1, len(pieces), 2):
        token = pieces[index]
        if token == "{":
            opened.append(index)
        elif token == "}":
            if (
                opened
                and (brace := opened.pop()) > 2
                and pieces[brace - 2] in wrappers
                and not pieces[brace - 1].strip()
            ):
                marks = wrappers[pieces[brace - 2]]
                after_macro = brace > 4 and not pieces[brace - 3] and pieces[brace - 4][-1:].isalpha()
                pieces[brace - 2 : brace + 1] = marks[:1] or " " * after_macro, "", ""
                pieces[index] = marks[1:]
        elif token in spellings:
            joins_macro = index > 2 and not pieces[index - 1] and pieces[index - 2][-1:].isalpha()
            pieces[index] = spellings[token] or " " * joins_macro
    return "".join(pieces)
