"""Excel workbooks. A cell gives its stored value, and for a formula the value that was last computed."""

import datetime
import re
import warnings
import zipfile
from decimal import Decimal
from typing import Any

from acts_analysis.io.files.grid import HEADER_LINES, Grid, block
from acts_analysis.io.files.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from acts_analysis.io.files.table_file import TableFile
from acts_analysis.support.errors import FileError
from acts_analysis.support.names import column_key, fit

DATE_MARK = "\ufdd0"  # starts the text of a date's cell; Unicode keeps this character for a program's own use

_ESCAPED = re.compile(r"_x(00[01][0-9A-F])_")  # how a workbook spells a control character
_ISO_FORMAT = re.compile(r"yyyy\\?-mm\\?-dd", re.IGNORECASE)


def workbook_grid(file: TableFile) -> Grid:
    book = _load(file)
    sheet = _choose(book, file)
    source = f"{file.path}, sheet {sheet.title!r}"
    rows = _rows(sheet, source)
    if file.columns:
        header, skipped = list(file.columns), 0
    else:
        above = max(range(min(len(rows), HEADER_LINES)), key=lambda index: fit(rows[index], file.expected), default=0)
        header, skipped = rows[above] if rows else [], above + 1
    hint = ""
    if file.has_keys and not fit(header, file.expected)[0]:
        hint = "; if the sheet has no header, name its columns in `columns`"
        hint += f"; `sheet` can name another of {_titles(book.worksheets)}" if len(book.worksheets) > 1 else ""
    blocks = [block(range(skipped + 1, len(rows) + 1), rows[skipped:])]
    return Grid(source=source, header=header, blocks=blocks, hint=hint)


def _load(file: TableFile) -> Any:
    import openpyxl

    with file.binary() as handle, warnings.catch_warnings(action="ignore"):  # about styles and charts that it skips
        try:
            size = sum(part.file_size for part in zipfile.ZipFile(handle).infolist())
            if size <= MAX_WORKBOOK_BYTES:
                return openpyxl.load_workbook(handle, data_only=True, keep_links=False)
        except Exception as error:  # a damaged archive or part raises one of many unrelated types
            cause = f"{error!s:.200}; it may be damaged or have a password"
            raise FileError(f"cannot read {file.path} as a workbook: {cause}") from None
    raise FileError(f"{file.path} unpacks to {size:,} bytes; the limit is {MAX_WORKBOOK_BYTES:,}, so save it as CSV")


def _choose(book: Any, file: TableFile) -> Any:
    """Give the named sheet, or else the first visible one that has the expected columns."""
    if file.sheet is not None:
        for sheet in book.worksheets:
            if column_key(sheet.title) == column_key(file.sheet):
                return sheet
        raise FileError(f"{file.path} has no `sheet` {file.sheet!r:.80}; it has {_titles(book.worksheets)}")
    if not (visible := [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]):
        raise FileError(f"{file.path} has no visible sheet")
    fits = [0 if file.columns else _best_fit(sheet, file) for sheet in visible]
    best = [sheet for sheet, found in zip(visible, fits, strict=True) if found == max(fits)]
    if len(best) > 1 and max(fits) and not file.has_keys:
        raise FileError(f"{file.path}: the sheets {_titles(best)} all have the columns; put the rows on one sheet")
    return best[0]


def _best_fit(sheet: Any, file: TableFile) -> int:
    head = sheet.iter_rows(max_row=min(sheet.max_row, HEADER_LINES), values_only=True)
    return max((fit((str(value) for value in row if value), file.expected)[0] for row in head), default=0)


def _rows(sheet: Any, source: str) -> list[list[str]]:
    if (count := sheet.max_row * sheet.max_column) > MAX_WORKBOOK_CELLS:
        raise FileError(f"{source} spans {count:,} cells; the limit is {MAX_WORKBOOK_CELLS:,}, so save it as CSV")
    rows = [list(map(_text, row)) for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:  # a value that spans rows, such as a passage, belongs to each of them
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        # Only in this format does the cell show what we give. Any other may be a guess at 1/2 or 3:4.
        mark = "" if _ISO_FORMAT.match(cell.number_format) else DATE_MARK
        return mark + str(value).removesuffix(" 00:00:00")
    number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # a spreadsheet keeps 15 digits
    if cell.number_format.endswith("%"):
        return f"{(number * 100).normalize():f}%"
    return f"{number:f}".zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets[:30])
