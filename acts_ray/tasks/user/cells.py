"""Takes a value from a user's row only if it arrived undamaged."""

from acts_analysis.io.files.damage import lost_backslash, spreadsheet_damage
from acts_ray.tasks.readers.row import Row


def intact(row: Row, value: object, name: str) -> object:
    """Give the value back. It must not be trimmed yet, since the damage may be a control character at its start."""
    if isinstance(value, str):
        cause = lost_backslash(value) or (spreadsheet_damage(value) if row.origin.flat else None)
        if cause:
            raise row.fault(f"in {name!r}, {cause}")
    return value


def intact_text(row: Row, value: object, name: str) -> str:
    return row.as_text(intact(row, value, name), name)


def optional_text(row: Row, name: str | None) -> str:
    return intact_text(row, row.get(name), name) if name and row.has(name) else ""
