"""`checksums.json`: the parts that a run has written, and what each holds.

A part and this file cannot be replaced in one step. So a writer first lists the new version of a part beside the old
one, and then replaces the part: a reader, or a kill, at any moment finds one of the listed versions.
"""

import hashlib
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS
from acts_analysis.io.locations import Location
from acts_analysis.support.errors import AnalysisError


@dataclass(frozen=True)
class Checksum:
    size: int
    sha256: str


Checksums = dict[str, list[Checksum | None]]  # the versions that each part may have; `None` is no file yet

_FILE = TypeAdapter(Checksums)


def checksum(content: bytes) -> Checksum:
    return Checksum(size=len(content), sha256=hashlib.sha256(content).hexdigest())


def dump_checksums(checksums: Checksums) -> bytes:
    return _FILE.dump_json(dict(sorted(checksums.items())), indent=1)


def read_checksums(run: Location) -> Checksums | None:
    """Gives `None` if the run has no such file."""
    with using(path := run / CHECKSUMS):
        try:
            return _FILE.validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise AnalysisError(
                "it is damaged; restore it, or move it out of the run and run the job again, which takes the parts as "
                "they are"
            ) from None
