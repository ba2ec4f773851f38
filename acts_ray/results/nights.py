"""A folder of runs that are named by their date, each stored with the gate's verdict on it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from pydantic import BaseModel, ConfigDict, ValidationError

from acts_analysis.decide.gate import Outcome
from acts_analysis.io.errors import using
from acts_analysis.io.layout import MANIFEST, VERDICT
from acts_analysis.io.locations import Location, locate
from acts_ray.job.plan import Plan
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.support.errors import InputError

_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:\.(\d+))?")


class StoredVerdict(BaseModel):
    """References are numbered, and not named, so that a night's folder can be moved or renamed."""

    model_config = ConfigDict(extra="allow")

    outcome: Outcome
    accepted: bool = False
    reference_number: int  # of the reference that held after this night; 0 before the first
    is_reference: bool  # this night is that reference


@dataclass
class Night:
    folder: RunFolder
    verdict: StoredVerdict | None

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def passed(self) -> bool:
        return self.verdict is not None and (self.verdict.accepted or self.verdict.outcome == "passed")

    def store(self, verdict: StoredVerdict) -> None:
        self.folder.write(VERDICT, json.dumps(verdict.model_dump(), indent=1).encode())
        self.verdict = verdict


def read_nights(out: str | Location) -> list[Night]:
    """The nights that have begun, from the earliest."""
    folders = (RunFolder(path) for path in _dated(locate(out)))
    return [Night(folder, _read_verdict(folder)) for folder in folders if folder.read(MANIFEST) is not None]


def folder_for_tonight(out: str, plan: Plan) -> RunFolder:
    """Today's first folder that holds no other model than the plan's, so that no checkpoint displaces another."""
    today, own = datetime.now(UTC).date().isoformat(), {(model.name, model.identity) for model in plan.models}

    def is_free(folder: RunFolder) -> bool:
        stored = manifest.read_if_any(folder)
        return stored is None or {(model["name"], model["identity"]) for model in stored["models"]} <= own

    names = (today if number == 1 else f"{today}.{number}" for number in count(1))
    return next(filter(is_free, (RunFolder(locate(out) / name) for name in names)))


def reference_number(nights: Sequence[Night]) -> int:
    return max((night.verdict.reference_number for night in nights if night.verdict), default=0)


def reference(nights: Sequence[Night]) -> Night | None:
    """The night that is the reference after these, if it is among them."""
    number = reference_number(nights)
    for night in reversed(nights):
        if night.verdict and night.verdict.is_reference and night.verdict.reference_number == number:
            return night
    return None


def _dated(out: Location) -> list[Location]:
    with using(out):
        found = [(match, path) for path in out.glob("[0-9]*") if (match := _NAME.fullmatch(path.name))]
    return [path for _, path in sorted(found, key=lambda each: (each[0][1], int(each[0][2] or 1)))]


def _read_verdict(folder: RunFolder) -> StoredVerdict | None:
    content = folder.read(VERDICT)
    try:
        return None if content is None else StoredVerdict.model_validate_json(content)
    except ValidationError:
        raise InputError(f"{folder.path / VERDICT} is damaged; delete it, and that night is judged again") from None
