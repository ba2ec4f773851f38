"""The state variables of a user's task, which structured prompts show."""

import re
from collections.abc import Iterable, Mapping, Sequence

from acts_analysis.support.names import column_key
from acts_ray.tasks.readers.row import Row

MAX_NAMES = 32
_PLAIN = re.compile(r"[^\W\d]\w{0,30}")


def name_fault(names: Sequence[object]) -> str | None:
    """Why these cannot name a task's state. A prompt shows them as `name=value; name=value`."""
    if not 1 <= len(names) <= MAX_NAMES:
        return f"a state has 1 to {MAX_NAMES} variables, got {len(names)}"
    seen = set()
    for name in names:
        if not isinstance(name, str) or not _PLAIN.fullmatch(name):
            return f"the state variable {name!r:.80} should be one short, plain word, such as running_total"
        if column_key(name) in seen:
            return f"the state variable {name!r} is named twice"
        seen.add(column_key(name))
    return None


def state_of(row: Row, names: Iterable[str]) -> dict[str, str]:
    """The values in these columns, each on one line. A variable may be empty, or hold a list."""
    state = {}
    for name in names:
        is_list = row.has(name) and isinstance(row.get(name), list | tuple)
        text = f"[{', '.join(row.texts(name))}]" if is_list else row.optional(name)
        state[name] = " ".join(text.split())
    return state


def declared_names(rows: Iterable[Row]) -> tuple[str, ...]:
    """Give the state variables of the first row that has a `state` mapping."""
    return next((tuple(given) for given in map(_mapping, rows) if given), ())


def mapped_state(row: Row, names: Sequence[str]) -> dict[str, str]:
    """The values in a row's `state` mapping, which must have the task's names."""
    if not (given := _mapping(row)):
        return {}
    if set(given) != set(names):
        raise row.fault(f"'state' has {', '.join(given)}, but an earlier row's has {', '.join(names)}")
    return state_of(row.inner(given), names)


def _mapping(row: Row) -> Mapping[str, object]:
    given = row.get("state") if row.has("state") else None
    if given in (None, "", {}):
        return {}
    if not isinstance(given, Mapping):
        raise row.fault(f"'state' should be a mapping of names to values, got {given!r:.80}")
    if fault := name_fault(list(given)):
        raise row.fault(fault)
    return given
