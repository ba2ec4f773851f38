"""What can be known of a model without loading its weights."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acts_ray.formats.sampling import Sampling
from acts_ray.support.errors import InputError, describe
from acts_ray.support.hashing import digest

_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    id: str  # a Hub id or an absolute path
    commit: str | None
    revision: str  # the commit, or a hash of the folder's content
    config: Any
    eos: tuple[int, ...]
    sampling: Mapping[str, float]  # what its maker advises, in generation_config.json

    @property
    def context(self) -> int | None:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None)


def inspect(
    model_id: str, revision: str | None, folder: Path, trust_remote_code: bool, *, hashed: bool = True
) -> Checkpoint:
    """Unless it is `hashed`, a folder needs no weights, and gets no revision."""
    path = folder / os.path.expanduser(model_id)
    commit = None
    if os.path.isdir(path):
        model_id, revision = str(path.resolve()), _hash_folder(path) if hashed else ""
    else:
        commit = revision = _hub_commit(model_id, revision, path)
    from transformers import AutoConfig, GenerationConfig

    try:
        config = AutoConfig.from_pretrained(model_id, revision=commit, trust_remote_code=trust_remote_code)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the configuration of {model_id}: {describe(error):.400}", "id") from None
    try:
        advice = GenerationConfig.from_pretrained(model_id, revision=commit).to_dict()
    except OSError:  # many models have no such file
        advice = {"eos_token_id": getattr(config.get_text_config(), "eos_token_id", None)}
    eos = advice.get("eos_token_id")
    return Checkpoint(
        id=model_id,
        commit=commit,
        revision=revision,
        config=config,
        eos=(eos,) if isinstance(eos, int) else tuple(eos or ()),
        sampling={key: advice[key] for key in Sampling._fields if advice.get(key) is not None},
    )


def _hub_commit(model_id: str, revision: str | None, path: Path) -> str:
    """Pin the revision now, so that every replica loads the same weights."""
    from huggingface_hub import errors, hf_hub_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model_id):
        raise InputError(f"unknown model {model_id!r}: there is no folder {path}, and it is not a Hub id", "id")
    try:
        return Path(hf_hub_download(model_id, "config.json", revision=revision)).parent.name
    except errors.GatedRepoError:
        cause = "it is gated; accept its terms on the Hub, then set HF_TOKEN"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {revision!r}"
    except errors.LocalEntryNotFoundError:
        cause = "it is not a folder here, it is not in the local cache, and the Hub did not serve it"
    except (OSError, ValueError, errors.EntryNotFoundError):
        cause = "it is neither a folder here nor a model on the Hub; if it is private, set HF_TOKEN"
    raise InputError(f"cannot find model {model_id!r}: {cause}", "id")


def _hash_folder(path: Path) -> str:
    """By content, so that a moved folder resumes its run and retrained weights do not."""
    weights = [file for pattern in _WEIGHTS for file in path.glob(pattern)]
    if not weights or not (path / "config.json").is_file():
        raise InputError(f"{path} is not a model: it needs config.json and weights", "id")
    others = [
        file
        for pattern in ("config.json", "generation_config.json", "tokenizer*", "*.py")
        for file in path.glob(pattern)
    ]
    return digest([(file.name, _hash_file(file)) for file in sorted(weights + others) if file.is_file()])


def _hash_file(file: Path) -> str:
    """Weights take seconds a gigabyte to read, so the hashes of large files are remembered."""
    stat = file.stat()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acts-ray"
    note = cache / digest(str(file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if note.is_file() and len(known := note.read_text()) == 64:
        return known
    with file.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > 50_000_000:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
            note.write_text(found)
    return found
