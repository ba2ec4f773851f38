"""What `manifest.json` must hold. Everything that reads or writes one checks it here."""

import json
import shlex
from collections import Counter
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, ValidationError, model_validator

from acts_analysis.io.errors import using
from acts_analysis.io.layout import CHECKSUMS, FORMAT_VERSION, MANIFEST
from acts_analysis.io.locations import Location
from acts_analysis.io.migrations import from_format_1
from acts_analysis.io.night_folders import holds_nights, night_folders
from acts_analysis.io.tuning import Contest
from acts_analysis.support.errors import AnalysisError

_AGAIN = "run the job again, which writes it anew and decodes nothing twice"


class _Entry(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")  # a key may be added without a new format


class ModelEntry(_Entry):
    name: str
    identity: str
    id: str
    revision: str | None
    engine: str
    dtype: str
    simulated: bool
    profile: dict[str, Any]
    price: dict[str, float] | None = None  # of a million tokens: input, cached and output
    pools: dict[str, dict[str, Any]] = {}  # by task, where its traces were recorded earlier: `path` and `probe_every`


class TaskEntry(_Entry):
    name: str
    split: str
    suite: str | None
    revision: str
    commits: dict[str, str] = {}  # of the Hub's repositories that it was read from, by id
    grader: str
    metric: str
    judge: str | None
    grader_identity: str | None = None  # of a judge, or of the source of a user's grader
    instances: list[str]  # their hashes
    clusters: list[str | None] | None = None  # none if every instance stands alone
    gaps: list[str] = []  # how it differs from the benchmark of its name

    @model_validator(mode="after")
    def _has_a_cluster_for_each(self) -> Self:
        if self.clusters is not None and len(self.clusters) != len(self.instances):
            raise ValueError(f"it has {len(self.instances)} instances and {len(self.clusters)} clusters")
        return self


class TraitsEntry(_Entry):
    """What a configuration's method declares. Analysis reads this, and never a method's name."""

    needs: list[str]
    trigger: str | None  # what it waits for in order to stop or fork early
    forks: bool


class IdentitiesEntry(_Entry):
    tasks: dict[str, str]
    methods: dict[str, str]


class ConfigEntry(_Entry):
    config_id: str
    current: bool
    model: str
    model_identity: str
    task: str
    split: str
    label: str
    prompt: str
    prompt_params: dict[str, Any]
    prompt_budget: int | None
    demos: NonNegativeInt
    demo_seed: int
    orderings: PositiveInt
    seeds: PositiveInt
    fresh_seeds: PositiveInt | None = None  # on a pool, the first seeds, of which no two read the same trace
    method: str
    params: dict[str, Any]
    think_budget: NonNegativeInt
    answer_budget: NonNegativeInt
    sampling: dict[str, Any]
    template_tokens: float | None
    distractor_tokens: float | None
    skipped: NonNegativeInt
    traits: TraitsEntry


class ChoiceEntry(_Entry):
    model: str
    task: str
    label: str
    demos: NonNegativeInt


class StudyEntry(_Entry):
    id: str
    model: str
    task: str
    prompt: str
    split: str
    conditions: list[dict[str, Any]]
    most_later_trials: NonNegativeInt


class HeadsEntry(_Entry):
    k: int
    splits: int
    seed: int
    studies: list[StudyEntry]


class ManifestFile(_Entry):
    format_version: PositiveInt
    name: str
    job: dict[str, Any]
    identities: IdentitiesEntry
    samples_planned: NonNegativeInt
    grading_version: int | None  # that all current verdicts follow; none until a check of older ones has finished
    libraries: dict[str, str]
    libraries_before: list[dict[str, str]]
    models: list[ModelEntry]
    models_before: list[ModelEntry]
    tasks: list[TaskEntry]
    choices: list[ChoiceEntry]
    heads: HeadsEntry | None
    configs: list[ConfigEntry]
    wordings: dict[str, dict[str, Any]] = {}  # what goes around each question, by a configuration's `wording`
    tuning: list[Contest] = []  # only in a run of `acts tune`

    @model_validator(mode="before")
    @classmethod
    def _from_any_format(cls, given: Any) -> Any:
        version = given.get("format_version") if isinstance(given, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise AnalysisError(
                f"a newer acts-ray wrote this run, in format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade acts-ray"
            )
        return from_format_1(given) if version == 1 else given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        current = [config for config in self.configs if config.current]
        if twice := [name for name, count in Counter(config.config_id for config in current).items() if count > 1]:
            raise ValueError(f"configuration {twice[0]} is listed twice, so its rows would count twice")
        tasks = {(task.name, task.split) for task in self.tasks}
        if astray := [config for config in current if (config.task, config.split) not in tasks]:
            raise ValueError(
                f"configuration {astray[0].config_id} has the task {astray[0].task!r}, which is not listed"
            )
        return self


def parse_manifest(run: Location, content: bytes) -> dict[str, Any]:
    """Read a manifest of any format that this release knows, and give it every key of the newest."""
    with using(run / MANIFEST):
        try:
            return ManifestFile.model_validate(json.loads(content)).model_dump()
        except ValueError as error:
            remedy = f". Restore it, or move it out of the run and {_AGAIN}" if _can_be_made_again(run) else ""
            raise AnalysisError(f"not a run's manifest{_cause(error)}{remedy}") from None


def read_manifest_file(run: Location) -> dict[str, Any]:
    with using(run / MANIFEST):
        try:
            content = (run / MANIFEST).read_bytes()
        except FileNotFoundError:
            content = None
    if content is None:
        raise no_manifest(run)
    return parse_manifest(run, content)


def no_manifest(run: Location) -> AnalysisError:
    """Give the error for a folder that has none."""
    if _can_be_made_again(run):
        return AnalysisError(f"{run / MANIFEST} is missing. Restore it, or {_AGAIN}")
    if holds_nights(run):
        return AnalysisError(
            f"{run}: not a run, but a folder of nights; `acts history {shlex.quote(str(run))}` shows them, and each "
            f"is a run, such as {night_folders(run)[-1]}"
        )
    return AnalysisError(f"{run}: not a run, since it has no {MANIFEST}")


def _can_be_made_again(run: Location) -> bool:
    """The checksums show which parts are the run's, and the job says the rest."""
    with using(run):
        return (run / CHECKSUMS).is_file()


def _cause(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return f": {error}"
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f", since it has no {place!r}"
    cause = "it is not a JSON object" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
    return f": {place}: {cause}" if place else f": {cause}"
