"""Writes a report's files, and removes those that an earlier report left. It touches no other file."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field, TypeAdapter, ValidationError

from acts_analysis.io.errors import using
from acts_analysis.io.layout import LEDGER
from acts_analysis.io.locations import Location, put
from acts_analysis.support.errors import AnalysisError

_OURS = re.compile(r"index\.html|(figures/|tables/)?[a-z0-9][a-z0-9_-]*\.(csv|md|tex|svg|pdf)")
_Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_LEDGER = TypeAdapter(dict[str, _Digest | list[_Digest]])
_ELSEWHERE = "write the report to another folder"


def csv_bytes(table: pl.DataFrame) -> bytes:
    nested = [name for name, dtype in table.schema.items() if dtype.base_type() == pl.List]
    table = table.with_columns(pl.col(name).cast(pl.List(pl.String)).list.join(" ") for name in nested)
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    # A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text.
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")).write_csv().encode()


def slug(text: str) -> str:
    """Part of a file's name: safe in any folder, shell and link."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:80].strip("-")


def write_files(files: Mapping[str, bytes], out: Location, inputs: Sequence[Location]) -> None:
    """Nothing is written if that would replace one of the `inputs`, or a file that is not an earlier report's."""
    with using(out):
        earlier = _read_ledger(out)
        present = {name: _digest(path.read_bytes()) for name in {*earlier, *files} if (path := out / name).is_file()}
        ours = {name: digest for name, digest in present.items() if digest in earlier.get(name, ())}
        new = {name: _digest(content) for name, content in files.items()}
        read = {path.resolve() for path in inputs}
        for name in files:
            if (out / name).resolve() in read:
                raise AnalysisError(f"the report would replace {name}, which it reads; {_ELSEWHERE}")
            if obstacle := _obstacle(out, name):
                raise AnalysisError(f"the report would write {name}, and {obstacle}; {_ELSEWHERE}")
            if name in present and name not in ours and present[name] != new[name]:
                cause = "was changed since the last report" if name in earlier else "no report wrote"
                raise AnalysisError(f"the report would replace {name}, which {cause}; move it, or {_ELSEWHERE}")
        # Both versions are listed meanwhile, so that after a kill either one is known as ours.
        both = {name: [known[name] for known in (ours, new) if name in known] for name in {*ours, *new}}
        put(out / LEDGER, _json(both))
        for name, content in files.items():
            put(out / name, content)
        # An earlier job's table would pass for this one's. A file that the user has changed since is theirs.
        for name in ours.keys() - files.keys():
            if (out / name).resolve() not in read and not _obstacle(out, name):
                (out / name).unlink()
        put(out / LEDGER, _json(new))


def _obstacle(out: Location, name: str) -> str | None:
    path = out / name
    if isinstance(path, Path) and path.is_symlink():
        return "that is a link"
    if path.is_dir():
        return "that is a folder"
    return f"{path.parent.name} is a file" if path.parent.is_file() else None


def _read_ledger(out: Location) -> dict[str, list[str]]:
    """The digests that each file of an earlier report may have."""
    try:
        listed = _LEDGER.validate_json((out / LEDGER).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValidationError:
        raise AnalysisError(f"the report would replace {LEDGER}, which no report wrote; {_ELSEWHERE}") from None
    return {
        name: [known] if isinstance(known, str) else known for name, known in listed.items() if _OURS.fullmatch(name)
    }


def _json(ledger: Mapping[str, object]) -> bytes:
    return json.dumps(ledger, indent=1, sort_keys=True).encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
