"""What ids hash of a task and of a user's method. A run remembers this, so that some edits keep its samples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acts_ray.support import plugins
from acts_ray.support.fingerprint import fingerprint
from acts_ray.support.hashing import digest


@dataclass(frozen=True, kw_only=True)
class Identities:
    tasks: Mapping[str, str] = field(default_factory=dict)  # a task's name -> the name that it was first run under
    methods: Mapping[str, str] = field(default_factory=dict)  # a method's fingerprint -> the hash of its first source

    def __or__(self, other: "Identities") -> "Identities":
        return Identities(tasks={**self.tasks, **other.tasks}, methods={**self.methods, **other.methods})

    def of_tasks(self, names: Sequence[str]) -> dict[str, str]:
        """A task takes over from one that differs only in `size`, unless another task of the job has that identity."""
        by_series = {_series(name): identity for name, identity in self.tasks.items()}
        found: dict[str, str] = {}
        for name in sorted(names, key=lambda name: name not in self.tasks):
            earlier = self.tasks.get(name) or by_series.get(_series(name), name)
            found[name] = name if earlier in names or earlier in found.values() else earlier
        return found

    def of_methods(self, fresh: Mapping[str, str]) -> dict[str, str]:
        """A method keeps the hash of its first source for as long as its fingerprint stays the same."""
        return {key: self.methods.get(key, source) for key, source in fresh.items()}


def user_method(name: str, folder: Path) -> tuple[str, str]:
    """Give a method's fingerprint, and the hash of all its source."""
    return f"{name} {fingerprint(name, folder)}", digest(plugins.source_text(name, folder))


def _series(task: str) -> str:
    """Take `size` out of a task's name. Samples are kept by what the model reads, so no wrong one can be reused."""
    name, _, settings = task.removesuffix(")").partition("(")
    return " ".join([name, *(each for each in settings.split(", ") if each and not re.fullmatch(r"size=\d+", each))])
