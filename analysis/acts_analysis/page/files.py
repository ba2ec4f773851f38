"""Writes a report's files, and removes those that an earlier report left."""

import hashlib
import json
import re
from collections.abc import Mapping

import polars as pl

from acts_analysis.errors import using
from acts_analysis.locations import Location

LEDGER = ".report.json"

_OURS = re.compile(r"(figures/)?[a-z0-9][a-z0-9_-]*\.(csv|svg)")


def csv_bytes(table: pl.DataFrame) -> bytes:
    nested = [name for name, dtype in table.schema.items() if dtype.base_type() == pl.List]
    table = table.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join(" ") for name in nested)
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    # A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text.
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")).write_csv().encode()


def slug(text: str) -> str:
    """Part of a file's name: safe in any folder, shell and link."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:80].strip("-")


def write_files(files: Mapping[str, bytes], out: Location) -> None:
    with using(out):
        out.mkdir(parents=True, exist_ok=True)
        # An earlier job's table would pass for this one's. A file that the user has changed since is theirs.
        for name, digest in _read_ledger(out).items():
            path = out / name
            if name not in files and _OURS.fullmatch(name) and path.is_file() and _digest(path.read_bytes()) == digest:
                path.unlink()
        ledger = json.dumps({name: _digest(content) for name, content in files.items()}, indent=1).encode()
        for name, content in {LEDGER: ledger, **files}.items():
            (out / name).parent.mkdir(exist_ok=True)
            (out / name).write_bytes(content)


def _read_ledger(out: Location) -> dict[str, str]:
    try:
        return dict(json.loads((out / LEDGER).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
