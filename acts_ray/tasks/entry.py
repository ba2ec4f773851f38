"""What all entries of a job's `tasks` have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from acts_ray.support.settings import Settings
from acts_ray.tasks.readers.hub import Commits
from acts_ray.tasks.task import Task, TaskInfo

Text = Annotated[str, Field(min_length=1)]
# A label, a column or a sheet may be called True or 2024, which YAML does not read as text.
Name = Annotated[Text, BeforeValidator(lambda given: str(given) if isinstance(given, int) else given)]

PATH_KEYS = ("path", "pool", "difficulty")  # of any entry: those that name files


class Entry(Settings):
    name: Text
    limit: int | None = Field(None, ge=1)

    def changed(self, keys: Iterable[str]) -> dict[str, object]:
        """Give those of the settings that differ from their defaults."""
        fields = type(self).model_fields
        return {key: getattr(self, key) for key in keys if getattr(self, key) != fields[key].default}


@dataclass(frozen=True)
class Places:
    folder: Path  # of the job file
    data_dir: Path | None
    commits: Commits = field(default_factory=dict)  # filled in as the entry reads from the Hub

    def resolve(self, path: str) -> Path:
        return self.folder / Path(path).expanduser()


@dataclass(frozen=True)
class Builtin:
    """A task that users name in a job: its description, its settings and its loader."""

    info: TaskInfo
    schema: type[Entry]
    load: Callable[[Any, Places], list[Task]]
    folders: tuple[str, ...] = ()  # that it reads in a data folder


def task_name(name: str, settings: Mapping[str, object]) -> str:
    shown = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}({shown})" if shown else name
