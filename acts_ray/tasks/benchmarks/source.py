"""Finds a split of a benchmark: in the entry's `path`, in the data folder, or on the Hub."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acts_analysis.io.files.limits import SUFFIXES
from acts_ray.support.errors import InputError
from acts_ray.tasks.entry import Places
from acts_ray.tasks.readers.files import file_rows
from acts_ray.tasks.readers.hub import Hub, hub_file, hub_rows
from acts_ray.tasks.readers.row import Row

# Every layout of every benchmark has one of these, which is enough to find a CSV file's header.
COLUMNS = ("question", "problem", "answer", "input", "target", "instruction", "context", "passage", "text", "theory")


@dataclass(frozen=True)
class Source:
    hub: Hub
    folder: str  # in the data folder
    patterns: Sequence[str]  # of file names in that folder; the first that matches anything gives the files

    def rows(self, path: Path | None, places: Places, revision: str | None) -> Iterator[Row]:
        if path is not None and not path.is_dir():
            return file_rows(path, COLUMNS)
        if path is not None:
            return self._folder_rows(path)
        if places.data_dir is not None:
            return self._folder_rows(places.data_dir / self.folder)
        hub = replace(self.hub, revision=revision)
        return file_rows(hub_file(hub, places.commits), COLUMNS) if hub.file else hub_rows(hub, places.commits)

    def files(self, folder: Path) -> list[Path]:
        for pattern in self.patterns:
            if found := sorted(path for path in folder.glob(pattern) if path.suffix.lower() in SUFFIXES):
                if len({path.with_suffix("") for path in found}) < len(found):
                    names = ", ".join(path.name for path in found)
                    raise InputError(f"{folder} holds the same split twice ({names}); keep one, or name it in `path:`")
                return found
        return []

    def _folder_rows(self, folder: Path) -> Iterator[Row]:
        if files := self.files(folder):
            return (row for file in files for row in file_rows(file, COLUMNS))
        if is_hub_copy(folder) and not self.hub.file:
            return hub_rows(self.hub, {}, folder)
        raise InputError(
            f"found no {' or '.join(self.patterns)} in {folder}; put the file or a copy of the Hub's {self.hub.id} "
            "there, name a file in the task's entry, or leave out --data-dir and `path:` to use the Hub"
        )


def is_hub_copy(folder: Path) -> bool:
    return (folder / "README.md").is_file() or any(folder.glob("*/*.parquet"))
