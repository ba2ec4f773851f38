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


@dataclass(frozen=True)
class Hub:
    id: str
    config: str | None = None
    split: str = "test"
    file: str | None = None  # read this file of the repository, in place of a split


def hub_rows(hub: Hub, folder: Path | None = None) -> Iterator[Row]:
    """One split, from the Hub or else from `folder`, a copy of the repository."""
    from acts_analysis.io.files.parquet import arrow_rows

    source = str(folder or hub.id)
    with _explained(source, local=folder is not None):
        dataset = _load(source, hub, local=folder is not None)
    if len(dataset) > MAX_ROWS:
        raise InputError(str(too_many(source)))
    # Arrow batches leave images and audio undecoded.
    records = (record for batch in dataset.with_format("arrow").iter(1024) for record in arrow_rows(batch))
    for number, record in enumerate(records, 1):
        yield Row(record.items(), f"{source} ({hub.split}), row {number}")


def rows_as_typed(hub: Hub, folder: Path | None, columns: Sequence[str]) -> Iterator[Row]:
    """Like `hub_rows`, but a split kept as CSV or JSON goes through our reader: `datasets` would make 025 a number."""
    import datasets

    source = str(folder or hub.id)
    with _explained(source, local=folder is not None):
        try:
            splits = datasets.load_dataset_builder(source, hub.config).config.data_files or {}
        except RuntimeError:  # a loading script, which `hub_rows` works around or explains
            splits = {}
    if splits and hub.split not in splits:
        raise InputError(f"{source}: {unknown('split', hub.split, map(str, splits))}")
    files = splits.get(hub.split, [])
    if not files or not all(file.lower().endswith((".csv", ".tsv", ".json", ".jsonl")) for file in files):
        yield from hub_rows(hub, folder)
        return
    for file in files:
        remote = _HUB_URL.fullmatch(file)
        yield from file_rows(hub_file(remote[1], remote[3], remote[2]) if remote else Path(file), columns)


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    with _explained(repository, local=False):
        return Path(hf_hub_download(repository, name, repo_type="dataset", revision=revision))


def _load(source: str, hub: Hub, *, local: bool) -> Any:
    import datasets

    try:
        return datasets.load_dataset(source, hub.config, split=hub.split)
    except RuntimeError as error:
        if local or "scripts are no longer supported" not in str(error):
            raise
    # `datasets` refuses a repository with a loading script, but the Hub keeps a Parquet copy of many on a branch.
    files = {hub.split: f"{hub.config or 'default'}/{hub.split}/*.parquet"}
    return datasets.load_dataset(source, revision=_PARQUET_BRANCH, data_files=files, split=hub.split)


@contextmanager
def _explained(source: str, *, local: bool) -> Iterator[None]:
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
        elif type(error).__name__.startswith("DatasetGeneration"):
            advice, cause = f"its files could not be read; {own_copy}", describe(error.__cause__ or error)
        elif isinstance(error, ValueError) and "find cache" not in cause:
            advice = "check the data set's id, config and split"
        else:
            advice = f"check the id, the network and HF_HUB_OFFLINE, and set HF_TOKEN if it is private; {own_copy}"
        raise InputError(f"cannot load {source}: {advice} ({cause:.300})") from None
