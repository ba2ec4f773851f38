"""Rows of a data set on the Hugging Face Hub, or of a folder laid out like one. No remote code is ever run."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acts_analysis.io.files.limits import MAX_ROWS, too_many
from acts_ray.support.errors import InputError, describe, unknown
from acts_ray.tasks.readers.files import file_rows
from acts_ray.tasks.readers.row import Row

_PARQUET_BRANCH = "refs/convert/parquet"
_HUB_URL = re.compile(r"hf://datasets/([^@]+)@([^/]+)/(.+)")  # repository, commit, file
_COMMIT = re.compile(r"[0-9a-f]{40}")

Commits = dict[str, str]  # of the repositories that have been read, by id


@dataclass(frozen=True)
class Hub:
    id: str
    config: str | None = None
    split: str = "test"
    file: str | None = None  # read this file of the repository, in place of a split
    revision: str | None = None  # a commit, a tag or a branch


def hub_rows(hub: Hub, commits: Commits, folder: Path | None = None) -> Iterator[Row]:
    """One split, from the Hub or else from `folder`, a copy of the repository. Its commit is added to `commits`."""
    from acts_analysis.io.files.parquet import arrow_rows

    source = str(folder or hub.id)
    with explained(source, local=folder is not None):
        dataset = _load(source, hub, local=folder is not None)
    record_commit(dataset, hub, commits)
    if len(dataset) > MAX_ROWS:
        raise InputError(str(too_many(source)))
    # Arrow batches leave images and audio undecoded.
    records = (record for batch in dataset.with_format("arrow").iter(1024) for record in arrow_rows(batch))
    for number, record in enumerate(records, 1):
        yield Row(record.items(), f"{source} ({hub.split}), row {number}")


def rows_as_typed(hub: Hub, commits: Commits, folder: Path | None, columns: Sequence[str]) -> Iterator[Row]:
    """Like `hub_rows`, but a split kept as CSV or JSON goes through our reader: `datasets` would make 025 a number."""
    import datasets

    source = str(folder or hub.id)
    with explained(source, local=folder is not None):
        try:
            splits = datasets.load_dataset_builder(source, hub.config, revision=hub.revision).config.data_files or {}
        except RuntimeError:  # a loading script, which `hub_rows` works around or explains
            splits = {}
    if splits and hub.split not in splits:
        raise InputError(f"{source}: {unknown('split', hub.split, map(str, splits))}")
    files = splits.get(hub.split, [])
    if not files or not all(file.lower().endswith((".csv", ".tsv", ".json", ".jsonl")) for file in files):
        yield from hub_rows(hub, commits, folder)
        return
    for file in files:
        remote = _HUB_URL.fullmatch(file)
        path = hub_file(Hub(remote[1], file=remote[3], revision=remote[2]), commits) if remote else Path(file)
        yield from file_rows(path, columns)


def hub_file(hub: Hub, commits: Commits) -> Path:
    from huggingface_hub import hf_hub_download

    assert hub.file
    with explained(hub.id, local=False):
        path = Path(hf_hub_download(hub.id, hub.file, repo_type="dataset", revision=hub.revision))
    commits[hub.id] = path.parents[hub.file.count("/")].name
    return path


def record_commit(dataset: Any, hub: Hub, commits: Commits) -> None:
    """When the Hub is out of reach, `datasets` gives its latest download, whichever revision was asked for."""
    from huggingface_hub import try_to_load_from_cache

    folders = (Path(file["filename"]).parent.name for file in dataset.cache_files)
    if (commit := next(filter(_COMMIT.fullmatch, folders), None)) is None:  # it came from a folder
        return
    if hub.revision and not commit.startswith(hub.revision):
        card = try_to_load_from_cache(hub.id, "README.md", revision=hub.revision, repo_type="dataset")
        # The download of the card shows where a tag or a branch pointed. A repository may be known to have none.
        may_be_it = Path(card).parent.name == commit if isinstance(card, str) else card is not None
        if not may_be_it or _COMMIT.fullmatch(hub.revision):
            raise InputError(
                f"cannot load {hub.id} at {hub.revision}: what could be had is {commit}; check the network and "
                "HF_HUB_OFFLINE, or use a local copy, with --data-dir or `path:`"
            )
    commits[hub.id] = commit


def _load(source: str, hub: Hub, *, local: bool) -> Any:
    import datasets

    try:
        return datasets.load_dataset(source, hub.config, split=hub.split, revision=hub.revision)
    except RuntimeError as error:
        if local or hub.revision or "scripts are no longer supported" not in str(error):
            raise
    # `datasets` refuses a repository with a loading script, but the Hub keeps a Parquet copy of many on a branch.
    files = {hub.split: f"{hub.config or 'default'}/{hub.split}/*.parquet"}
    return datasets.load_dataset(source, revision=_PARQUET_BRANCH, data_files=files, split=hub.split)


@contextmanager
def explained(source: str, *, local: bool) -> Iterator[None]:
    """Turn whatever goes wrong in loading a data set into one message with advice."""
    try:
        yield
    except Exception as error:  # `datasets` and the Hub's client raise many unrelated types
        cause = describe(error)
        own_copy = "or use a local copy, with --data-dir or `path:`"
        if local:
            advice = "check that the folder is a whole copy of the data set, or name one file with `path:`"
        elif "is a gated dataset" in cause or type(error).__name__ == "GatedRepoError":
            advice = (
                f"it is gated: accept its terms at https://huggingface.co/datasets/{source}, "
                f"then run `hf auth login` or set HF_TOKEN; {own_copy}"
            )
        elif "Revision" in cause:
            advice = "check the `revision`"
        elif type(error).__name__.startswith("DatasetGeneration"):
            advice, cause = f"its files could not be read; {own_copy}", describe(error.__cause__ or error)
        elif isinstance(error, ValueError) and "find cache" not in cause:
            advice = "check the data set's id, config and split"
        else:
            advice = f"check the id, the network and HF_HUB_OFFLINE, and set HF_TOKEN if it is private; {own_copy}"
        raise InputError(f"cannot load {source}: {advice} ({cause:.300})") from None
