"""Finds the runs of a folder of nights, which are named by their date."""

import re

from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, MANIFEST
from acts_analysis.io.locations import Location

_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:\.(\d+))?")


def night_folders(out: Location) -> list[Location]:
    """Give them from the earliest, whether or not they hold a run yet."""
    with using(out):
        found = [(match, path) for path in out.glob("[0-9]*") if (match := _NAME.fullmatch(path.name))]
    return [path for _, path in sorted(found, key=lambda each: (each[0][1], int(each[0][2] or 1)))]


def holds_nights(folder: Location) -> bool:
    """Say whether this is a folder of nights, and not itself a run."""
    with using(folder):
        if not folder.is_dir() or (folder / MANIFEST).is_file() or (folder / CHECKSUMS).is_file():
            return False
    return bool(night_folders(folder))
