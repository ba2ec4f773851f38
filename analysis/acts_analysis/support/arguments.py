"""Checks the arguments of a public function against its annotations. It loads no heavy library."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from acts_analysis.support.errors import AnalysisError
from acts_analysis.support.labels import clip, counted, some
from acts_analysis.support.names import no_such

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """In `Annotated`, this says what an argument should be, and narrows its type."""

    words: str  # they follow "should be"
    holds: Callable[[Any], object] | None = None
    columns: tuple[str, ...] = ()  # that a frame must have


def one_of(names: Collection[str]) -> Wanted:
    """What a text should be that is one of a few names."""
    return Wanted(words=f"one of {', '.join(map(repr, names))}", holds=names.__contains__)


class _Rule(NamedTuple):
    words: str
    take: Callable[[Any], Any]  # gives the value as the annotated type, or raises _Refused


class _Refused(Exception):
    """A value breaks a rule. `got` describes it, where that takes more than to show it."""

    def __init__(self, got: str | None = None) -> None:
        self.got = got


def checker(error: type[Exception]) -> Callable[[F], F]:
    """Make a decorator by which a function, or a class's constructor, raises `error` for a wrong argument.

    The function gets its arguments as the annotated types, so a NumPy integer as an `int`, and an array as a list.
    """

    def decorate(target: Any) -> Any:
        if isinstance(target, type):
            target.__init__ = _guarded(target.__init__, target.__name__, error)  # type: ignore[misc]
            return target
        return _guarded(target, target.__name__, error)

    return cast(Callable[[F], F], decorate)


checked = checker(AnalysisError)


def plain(value: Any) -> Any:
    """Give a NumPy scalar as Python's own, and anything else as it is."""
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0 else value


def shown(value: object) -> str:
    """Describe a value in a few words, on one line."""
    value = plain(value)
    if value is None or isinstance(value, str | bytes | int | float):
        return clip(repr(value), 80)
    if isinstance(value, PathLike):
        return f"the path {clip(repr(str(value)), 80)}"
    if inspect.isroutine(value) or isinstance(value, type):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    is_small = isinstance(value, list | tuple | set | dict) and len(value) < 10
    if is_small and len(text := repr(value)) <= 80 and "\n" not in text:
        return text
    library = {"polars": "Polars ", "pandas": "pandas ", "numpy": "NumPy ", "pyarrow": "PyArrow "}
    name = library.get(type(value).__module__.partition(".")[0], "") + type(value).__name__
    return f"{'an' if name[0].lower() in 'aeio' else 'a'} {name}"


def _guarded(function: Callable[..., Any], title: str, error: type[Exception]) -> Callable[..., Any]:
    # At the first call, so that importing a function costs nothing more.
    parameters = cache(lambda: _Parameters(function, title, error))

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return function(*parameters().take(args, kwargs), **kwargs)

    return guarded


class _Parameters:
    """The rules of one function, and its own words for a call that does not fit its signature."""

    def __init__(self, function: Callable[..., Any], title: str, error: type[Exception]) -> None:
        hints, own = get_type_hints(function, include_extras=True), inspect.signature(function).parameters.values()
        named = [each for each in own if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self._title, self._error = title, error
        self._rules = {each.name: _rule(hints.get(each.name, Any)) for each in named}
        self._positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
        self._required = [each.name for each in named if each.default is each.empty]
        self._is_open = any(each.kind == each.VAR_KEYWORD for each in own)

    def take(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """Give the positional arguments as their types, and convert the others in place."""
        filled = self._positional[: len(args)]
        if len(args) > len(filled):
            most, got = (count - ("self" in filled) for count in (len(filled), len(args)))
            limit = f"at most {counted(most, 'argument')}" if most else "no argument"
            names = some([name for name in self._rules if name not in filled], 20)
            raise self._error(
                f"{self._title}() takes {limit} by position, got {got}"
                + (f"; give these by name: {names}" if names else "")
            )
        taken = list(map(self._one, filled, args))
        for name, value in kwargs.items():
            if name in filled:
                raise self._error(f"`{name}` should be given once, got it by position and by name")
            if name in self._rules:
                kwargs[name] = self._one(name, value)
            elif not self._is_open:
                known = [each for each in self._rules if each != "self"]
                raise self._error(no_such("a keyword", f"an argument of {self._title}()", name, known))
        for name in self._required:
            if name not in filled and name not in kwargs:
                raise self._error(f"`{name}` should be {self._rules[name].words}, got nothing")
        return taken

    def _one(self, name: str, value: Any) -> Any:
        words, take = self._rules[name]
        try:
            return take(value)
        except _Refused as refused:
            got = refused.got or shown(value)
        raise self._error(f"`{name}` should be {words}, got {got}")


def _rule(annotation: Any) -> _Rule:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return _Rule("anything", lambda value: value)
    if isinstance(annotation, TypeVar):
        return _rule(annotation.__bound__ or Any)
    if origin is Annotated:
        rule = _rule(arguments[0])
        for wanted in (each for each in arguments[1:] if isinstance(each, Wanted)):
            rule = _narrowed(rule, wanted)
        return rule
    if origin in (Union, UnionType):
        return _either([_rule(each) for each in arguments if each is not NoneType], optional=NoneType in arguments)
    if origin is Literal:
        return _narrowed(_rule(str), one_of(arguments))
    if origin in (Sequence, Collection):
        return _list(_rule(arguments[0]))
    if origin is type:
        return _tested(arguments[0].__name__, lambda value: value is arguments[0])
    kind = origin or annotation
    return _PLAIN.get(kind) or _tested(_NOUNS.get(kind, f"a {kind.__name__}"), lambda value: isinstance(value, kind))


def _tested(words: str, holds: Callable[[Any], bool]) -> _Rule:
    def take(value: Any) -> Any:
        if not holds(value):
            raise _Refused
        return value

    return _Rule(words, take)


def _narrowed(rule: _Rule, wanted: Wanted) -> _Rule:
    def take(value: Any) -> Any:
        value = rule.take(value)
        if wanted.holds and not wanted.holds(value):
            raise _Refused
        if wanted.columns and hasattr(value, "columns"):
            present = value.columns
            if absent := [repr(name) for name in wanted.columns if name not in present]:
                others = f"; its columns are {some([*map(repr, present)], 8)}" if present else ""
                raise _Refused(f"a frame with no column {' or '.join(absent[:3])}{others}")
        return value

    return _Rule(wanted.words, take)


def _either(rules: list[_Rule], *, optional: bool) -> _Rule:
    def take(value: Any) -> Any:
        if value is None and optional:
            return None
        got = None
        for rule in rules:
            try:
                return rule.take(value)
            except _Refused as refused:
                got = got or refused.got
        raise _Refused(got)

    return _Rule(" or ".join(rule.words for rule in rules), take)


def _list(item: _Rule) -> _Rule:
    def take(value: Any) -> list[Any]:
        # A text, a mapping and a table can be iterated too, but none is meant as a list.
        is_whole = isinstance(value, str | bytes | Mapping) or len(getattr(value, "shape", "1")) != 1
        if is_whole or not isinstance(value, Iterable):
            raise _Refused
        taken = []
        for each in value:
            try:
                taken.append(item.take(each))
            except _Refused as refused:
                raise _Refused(f"a list that holds {refused.got or shown(each)}") from None
        return taken

    return _Rule(f"a list in which each is {item.words}", take)


def _number(value: Any) -> Any:
    if type(value) not in (int, float):
        if isinstance(value, bool) or not isinstance(value, Real):
            raise _Refused
        value = int(value) if isinstance(value, Integral) else float(value)
    if value != value:  # NaN
        raise _Refused
    return value


def _whole(value: Any) -> int:
    if (value := _number(value)) % 1:  # 1e4 passes, and infinity does not
        raise _Refused
    return int(value)


def _flag(value: Any) -> bool:
    if not isinstance(value := plain(value), int) or value not in (0, 1):
        raise _Refused
    return bool(value)


def _path(value: Any) -> Path:
    if not isinstance(value, PathLike):
        raise _Refused
    return Path(value)


_PLAIN: dict[Any, _Rule] = {
    float: _Rule("a number", _number),
    int: _Rule("a whole number", _whole),
    bool: _Rule("True or False", _flag),
    Path: _Rule("a path", _path),
}
_NOUNS: dict[Any, str] = {str: "a text", Mapping: "a mapping", Iterable: "a list", Callable: "a function"}
