"""Finds a user's `module:function`, and packs its source for machines that do not have it."""

import ast
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from acts_ray.support.errors import InputError, describe, unknown

_OURS = ("acts_ray", "acts_analysis")
_UP = "__up__"  # stands for `..` where files are unpacked, so that none lands outside their folder


def is_plugin(name: str) -> bool:
    return ":" in name


def load(name: str, folder: Path | None = None) -> Callable[..., Any]:
    """Import `module:function` from the job's folder, or from the installed packages."""
    module_name, _, function_name = name.partition(":")
    if folder is not None:
        _look_in(folder, name)
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        where = f" from {folder} or the installed packages" if folder else ""
        raise InputError(f"cannot import {module_name!r}{where}: {describe(error)}") from None
    function = getattr(module, function_name, None)
    if not inspect.isfunction(function):
        names = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise InputError(f"{module_name}: {unknown('function', function_name, names)}")
    return function


def sources(name: str, folder: Path) -> dict[str, bytes]:
    """Read the function's module and all that it imports from the job's folder, by path. An installed one has none."""
    packed: dict[str, bytes] = {}
    pending = [name.partition(":")[0].split(".")]
    while pending:
        parts = pending.pop()
        if parts[0] in _OURS:  # a job file may lie at the top of a checkout
            continue
        stems = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
        for path in (f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")):
            if path not in packed and (folder / path).is_file():
                packed[path] = (folder / path).read_bytes()
                pending += _imports(path, packed[path])
    return dict(sorted(packed.items()))


def source_text(name: str, folder: Path) -> list[str]:
    """Give what identifies a user's code, so that an edit to it is never mistaken for the old code."""
    packed = sources(name, folder).values() or [installed_source(name)]
    return [source.replace(b"\r\n", b"\n").decode(errors="replace") for source in packed]


def installed_source(name: str) -> bytes:
    return Path(inspect.getfile(load(name))).read_bytes()


def unpack(packed: Mapping[str, bytes], folder: Path) -> None:
    for relative, source in packed.items():
        (path := _inside(relative, folder)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)


def located(relative: str, folder: Path) -> Path:
    """Find a path from the job's folder, or from the folder into which its code was unpacked."""
    return _inside(relative, folder) if (folder / _UP).exists() else folder.resolve() / relative


def _inside(relative: str, folder: Path) -> Path:
    return folder.joinpath(*(_UP if part == ".." else part for part in relative.split("/")))


def _look_in(folder: Path, name: str) -> None:
    path = str(folder.resolve())
    sys.path[:] = [path, *(entry for entry in sys.path if entry != path)]
    # A notebook may have edited a file since its last run, or imported one of that name from another folder.
    for file in sources(name, folder):
        module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        sys.modules.pop(module, None)
    importlib.invalidate_caches()


def _imports(path: str, source: bytes) -> Iterator[list[str]]:
    """Give every module that a file may import, inside functions too."""
    try:
        tree = ast.parse(source, path)
    except SyntaxError as error:
        raise InputError(describe(error)) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            module = package + (node.module.split(".") if node.module else [])
            yield from ([*module, alias.name] for alias in node.names)
