"""Finds out whether this machine can get the files of a model or a tokenizer, without downloading them."""

from pathlib import Path

from acts_ray.engines import download
from acts_ray.engines.spec import Origin
from acts_ray.job import model_files
from acts_ray.support.errors import ActsError, describe

_NEEDED = {"model": ("*.safetensors", "*.bin"), "tokenizer": model_files.VOCABULARIES}
_SETTINGS = {"model": "config.json", "tokenizer": "tokenizer_config.json"}


def look_for(origin: Origin, kind: str) -> str:
    """Say where they will come from, or raise why they will not."""
    if origin.files:
        return _in_store(origin)
    if origin.revision:
        return _on_hub(origin, kind)
    if not _holds(Path(origin.id), kind):
        raise ActsError(f"no such {kind} folder")
    return "a folder"


def _in_store(origin: Origin) -> str:
    if download.is_cached(origin):
        return "its files are in the local cache"
    try:
        download.check_unchanged(origin)
    except OSError as error:
        raise ActsError(f"cannot download it; every node needs read access ({describe(error):.200})") from None
    return f"the store will serve its {sum(file.size for file in origin.files) / 1e9:,.1f} GB"


def _on_hub(origin: Origin, kind: str) -> str:
    from huggingface_hub import auth_check, try_to_load_from_cache

    cached = try_to_load_from_cache(origin.id, _SETTINGS[kind], revision=origin.revision)
    if isinstance(cached, str) and _holds(Path(cached).parent, kind):
        return "its files are in the local cache"
    try:
        auth_check(origin.id)
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        cause = f"a gated {kind} needs HF_TOKEN on every node ({describe(error):.200})"
        raise ActsError(f"cannot download it; {cause}") from None
    return "the Hub will serve its files"


def _holds(folder: Path, kind: str) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _NEEDED[kind])
