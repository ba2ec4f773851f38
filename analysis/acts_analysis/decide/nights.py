"""The gate's stored verdicts on a folder of nights, and which nights they make the ones to test against."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from acts_analysis.decide.gate import Outcome
from acts_analysis.io.errors import using
from acts_analysis.io.layout import MANIFEST, VERDICT
from acts_analysis.io.locations import Location, locate
from acts_analysis.io.night_folders import night_folders
from acts_analysis.support.errors import AnalysisError

REFERENCE, LAST_PASSED = "the reference", "the last night that passed"
_THREADS = 16  # they mostly wait for an object store

T = TypeVar("T")


class StoredCheck(BaseModel):
    """This is `Check.to_dict`, and what the old night was to the new one."""

    model_config = ConfigDict(extra="allow")

    role: str = ""
    old: str
    old_id: str | None = None
    regressions: list[str]
    gaps: list[str]
    comparisons: list[dict[str, Any]]
    pooled: list[dict[str, Any]]
    unpaired: list[dict[str, Any]]
    notes: list[str]


class StoredVerdict(BaseModel):
    """Nights have ids and references have numbers, so that a night's folder can be moved or renamed."""

    model_config = ConfigDict(extra="allow")

    outcome: Outcome
    id: str | None = None
    accepted: bool = False
    reference_number: int = 0  # of the reference that held after this night; 0 before the first
    is_reference: bool = False  # this night is that reference
    limits: dict[str, float | None] = {}
    faults: list[str] = []
    checks: list[StoredCheck] = []

    @property
    def passed(self) -> bool:
        return self.accepted or self.outcome == "passed"


@dataclass
class Night:
    path: Location
    verdict: StoredVerdict | None

    @property
    def name(self) -> str:
        return self.path.name


def read_nights(out: str | Location) -> list[Night]:
    """Give the nights that have begun, from the earliest."""

    def read(path: Location) -> Night | None:
        with using(path):
            has_begun = (path / MANIFEST).is_file()
        return Night(path, read_verdict(path)) if has_begun else None

    return [night for night in for_each_night(out, read) if night]


def for_each_night(out: str | Location, read: Callable[[Location], T]) -> list[T]:
    """Read several folders at a time, and give the results from the earliest."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(read, night_folders(locate(out))))


def no_nights(out: str | Location) -> AnalysisError:
    return AnalysisError(f"{out} holds no night; give the folder that `acts run --nightly` had as --out")


def read_verdict(night: Location) -> StoredVerdict | None:
    with using(path := night / VERDICT):
        try:
            content = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
    try:
        verdict = StoredVerdict.model_validate_json(content)
        if {"reference_number", "is_reference"} <= verdict.model_fields_set:
            return verdict
    except ValidationError:
        pass
    raise AnalysisError(f"{path} is damaged; delete it, and that night is judged again")


def reference_number(nights: Sequence[Night]) -> int:
    return max((night.verdict.reference_number for night in nights if night.verdict), default=0)


def reference(nights: Sequence[Night]) -> Night | None:
    """Give the night that is the reference after these, if it is among them."""
    return _latest(nights, lambda verdict: verdict.is_reference)


def last_passed(nights: Sequence[Night]) -> Night | None:
    """Give the last that passed under today's reference. To accept an older night sets aside those since."""
    return _latest(nights, lambda verdict: verdict.passed)


def _latest(nights: Sequence[Night], holds: Callable[[StoredVerdict], bool]) -> Night | None:
    number = reference_number(nights)
    for night in reversed(nights):
        if night.verdict and night.verdict.reference_number == number and holds(night.verdict):
            return night
    return None
