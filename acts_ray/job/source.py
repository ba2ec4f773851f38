"""Reads a job file, applies `--set`, and puts the file and line into input errors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode, YAMLError

from acts_analysis.support.arguments import plain
from acts_ray.job.section import SHORTHAND, Place
from acts_ray.support.errors import InputError, unknown

MAX_BYTES = 256 * 1024
MAX_VALUES = 100_000  # once aliases are expanded
MAX_DEPTH = 20


@dataclass(kw_only=True)
class Source:
    name: str  # for messages
    data: dict[str, Any]
    folder: Path  # what paths in the job are relative to
    default_name: str = "job"
    lines: dict[Place, int] = field(default_factory=dict)
    overridden: list[Place] = field(default_factory=list)

    def set(self, key: str, value: Any) -> None:
        """Set `a.b.0.c`. A name applied to a list applies to each of its entries."""
        path = tuple(
            int(part) if part.isdecimal() else part for part in key.replace("[", ".").replace("]", "").split(".")
        )
        self._set(self.data, path, _copy(value), ())

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            place = error.place
            where = self.name
            if any(place[: len(path)] == path for path in self.overridden):
                where += " with --set"
            elif known := [place[:n] for n in range(len(place), 0, -1) if place[:n] in self.lines]:
                where += f":{self.lines[known[0]]}"
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
            raise InputError(": ".join(filter(None, (where, path, str(error))))) from None

    def _set(self, node: Any, path: Place, value: Any, done: Place) -> None:
        part: Any = path[0]
        rest = path[1:]
        if isinstance(node, list) and isinstance(part, str):
            for index in range(len(node)):
                self._set(node, (index, *path), value, done)
            return
        if not isinstance(node, dict) and not (isinstance(node, list) and int(part) < len(node)):
            raise InputError(f"--set: the job has no {'.'.join(map(str, (*done, part)))}")
        if not rest:
            node[part] = value
            self.overridden.append((*done, part))
            return
        if isinstance(node, dict) and node.get(part) is None:
            node[part] = {}
        elif isinstance(node[part], str) and len(done) <= 1:  # an entry written as just its name
            node[part] = {SHORTHAND.get(str((*done, part)[0]), "name"): node[part]}
        self._set(node[part], rest, value, (*done, part))


def shipped_jobs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "shipped_jobs" if (package / "shipped_jobs").is_dir() else package.parent / "jobs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read(job: str | Path | Mapping[str, Any]) -> Source:
    """`job` is a file, a shipped job's name, or a job file's content."""
    if isinstance(job, Mapping):
        return Source(name="job", data=_copy(job), folder=Path.cwd())
    path, folder = Path(job), Path(job).parent
    if not path.is_file():
        if path.suffix or path.name != str(job):
            raise InputError(f"{job}: no such job file")
        if str(job) not in shipped_jobs():
            raise InputError(f"no such file, and {unknown('shipped job', str(job), shipped_jobs())}")
        path, folder = shipped_jobs()[str(job)], Path.cwd()
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{job}: a job file may have at most {MAX_BYTES // 1024} KiB")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{job}: {error.strerror}") from None
    data, lines = parse_yaml(content, str(job))
    if not isinstance(data, dict):
        raise InputError(f"{job}: a job file is a mapping with at least `models` and `tasks`; `acts init` writes one")
    return Source(name=str(job), data=data, folder=folder.resolve(), default_name=path.stem, lines=lines)


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not key.strip() or not equals:
            raise InputError(f"--set takes key=value, got {assignment!r}")
        overrides[key.strip()] = parse_yaml(value.encode(errors="replace"), f"--set {key}")[0]
    return overrides


def parse_yaml(content: bytes, name: str) -> tuple[Any, dict[Place, int]]:
    """Read YAML 1.2, in which `1e-5` is a number and `no` is text."""
    lines: dict[Place, int] = {}
    try:
        # Measure the document before building it: building is what expands merged aliases.
        root = YAML(typ="safe", pure=True).compose(content)
        pending: list[tuple[Place, Any]] = [((), root)]
        for _ in range(MAX_VALUES):
            if not pending:
                return root and _copy(YAML(typ="safe", pure=True).constructor.construct_document(root)), lines
            place, node = pending.pop()
            if len(place) > MAX_DEPTH:
                raise RecursionError
            children: list[Any] = []
            if isinstance(node, MappingNode):
                children = [(str(key.value), key, value) for key, value in node.value if _is_scalar(key, name)]
            elif isinstance(node, SequenceNode):
                children = [(index, value, value) for index, value in enumerate(node.value)]
                if place[:1] == ("tasks",) and place[-1] == "labels":
                    _keep_as_typed(node)
                else:
                    _refuse_split_numbers(node, name)
            for part, marked, child in children:
                lines[(*place, part)] = marked.start_mark.line + 1
                pending.append(((*place, part), child))
            if len(lines) + len(pending) > 2 * MAX_VALUES:
                break
    except RecursionError:
        raise InputError(f"{name}: nested more than {MAX_DEPTH} levels deep") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "'\\t'" in cause:
            cause = "a tab where YAML allows only spaces"
        elif hasattr(error, "encoding"):
            cause += "; save the file as UTF-8"
        elif "\N{NO-BREAK SPACE}".encode() in content:
            cause += "; the file has non-breaking spaces, as text pasted from a web page may, and YAML needs plain ones"
        raise InputError(f"{name}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {cause}") from None
    raise InputError(f"{name}: more than {MAX_VALUES:,} values once its aliases are expanded")


def _keep_as_typed(labels: SequenceNode) -> None:
    """The model is shown the labels, so `TRUE` and `1.0` stay as they are."""
    for label in labels.value:
        if isinstance(label, ScalarNode):
            label.tag = "tag:yaml.org,2002:str"


def _refuse_split_numbers(items: SequenceNode, name: str) -> None:
    """YAML reads `[1,024, 2,048]` as four numbers, and `[16,384, 32,768]` too."""
    numbers = [
        (first, second)
        for first, second in pairwise(items.value)
        if all(isinstance(each, ScalarNode) and not each.style and each.value.isdecimal() for each in (first, second))
    ]
    tight = [second.start_mark.index - first.end_mark.index == 1 for first, second in numbers]
    for (first, second), is_tight in zip(numbers, tight, strict=True):
        has_zero = second.value.startswith("0") and len(second.value) > 1
        is_group = is_tight and not all(tight) and len(first.value) <= len(second.value) == 3
        if (has_zero or is_group) and not first.value.startswith("0"):
            whole = first.value + second.value
            raise InputError(
                f"{name}:{second.start_mark.line + 1}: {second.value:.20} looks like half of a larger number, since a "
                f"comma separates the items of a list; write {whole:.40} with no comma, or a space after each comma"
                + (" and no leading zero" if has_zero else "")
            )


def _is_scalar(key: Any, name: str) -> bool:
    if isinstance(key, MappingNode | SequenceNode):
        raise InputError(f"{name}:{key.start_mark.line + 1}: a key must be a plain name")
    return True


def _copy(value: Any) -> Any:
    """Copy JSON values with nothing shared, so that `--set` on one use of an alias leaves the others alone."""
    if isinstance(value, Mapping):
        return {str(key): _copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_copy(item) for item in value]
    value = plain(value)
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
