"""Finds the tokenizer that a model's entry names, and refuses one that plainly belongs to another model."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from acts_ray.engines.pretrained import read_tokenizer
from acts_ray.engines.spec import Origin
from acts_ray.job import model_files, origins
from acts_ray.job.checkpoint import Checkpoint
from acts_ray.job.schema import ModelEntry
from acts_ray.support.errors import ActsError, InputError, at, describe

_LEAST_SHARE = 0.9  # of the model's embeddings that have a token; makers pad them by a few percent


def choose_tokenizer(entry: ModelEntry, found: Checkpoint, home: Path) -> tuple[Origin, str] | None:
    """Give the entry's tokenizer and its revision, or None if the model has its own."""
    if entry.tokenizer is None:
        if entry.tokenizer_revision:
            raise InputError("has no effect without `tokenizer`", "tokenizer_revision")
        # Transformers would make up a tokenizer with an empty vocabulary.
        if found.names is not None and not _has_vocabulary(found.names):
            raise InputError(
                f"{found.origin.id} has no tokenizer files; set `tokenizer` to the Hub id or the folder of the model "
                "that it was trained from",
                "id",
            )
        return None
    with at("tokenizer"):
        origin, revision = find_tokenizer(entry.tokenizer, entry.tokenizer_revision, home)
        try:
            tokenizer = read_tokenizer(origin, trust_remote_code=entry.trust_remote_code)
        except ActsError:
            raise
        except Exception as error:  # tokenizers raise whatever they like
            raise InputError(f"cannot read the tokenizer {entry.tokenizer}: {describe(error):.400}") from None
        if misfit := _misfit(tokenizer, found):
            raise InputError(f"{entry.tokenizer} is not the tokenizer of {entry.id}: {misfit}")
    return origin, revision


def find_tokenizer(given: str, revision: str | None, home: Path) -> tuple[Origin, str]:
    """A folder's revision hashes its tokenizer files alone, so weights beside them may change."""
    if not (folder := origins.find_folder(given, home)):
        origin = origins.hub_origin(given, revision, home, kind="tokenizer", file="tokenizer_config.json")
        return origin, str(origin.revision)
    with origins.reading(folder):
        sizes = model_files.file_sizes(folder)
        if not _has_vocabulary(sizes):
            raise InputError(f"{folder} has no tokenizer files")
        origin = origins.folder_origin(folder, sizes)
        return origin, origins.folder_revision(origin, model_files.matching(sizes, model_files.TOKENIZER))


def _has_vocabulary(names: Collection[str]) -> bool:
    return bool(model_files.matching(names, model_files.VOCABULARIES))


def _misfit(tokenizer: Any, found: Checkpoint) -> str | None:
    embeddings, added = getattr(found.config.get_text_config(), "vocab_size", None), tokenizer.added_tokens_decoder
    # Added tokens may lie past the embeddings, as Gemma's for images do, unless prompts or replies would hold them.
    template = str(tokenizer.chat_template or "")
    used = [index for index, token in added.items() if token.content in template or index == tokenizer.eos_token_id]
    if embeddings and (tokenizer.vocab_size > embeddings or len(tokenizer) < _LEAST_SHARE * embeddings):
        return f"it has {len(tokenizer):,} tokens, and the model has {embeddings:,}"
    if embeddings and (beyond := [index for index in used if index >= embeddings]):
        return f"it has {added[beyond[0]].content!r} as token {beyond[0]:,}, and the model has {embeddings:,} tokens"
    if found.advice.eos and added.keys().isdisjoint(found.advice.eos):
        return f"the model ends its replies with token {found.advice.eos[0]:,}, which is not one of its special tokens"
    return None
