"""Tells a model's files from all else that a trainer leaves in a folder, and a whole checkpoint from half of one."""

import json
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from acts_analysis.io.locations import Location, ObjectPath
from acts_ray.support.errors import InputError

VOCABULARIES = ("tokenizer.json", "tokenizer.model*", "*.model", "*.tiktoken", "*vocab*", "tekken.json")
TOKENIZER = (*VOCABULARIES, "tokenizer*", "merges.txt", "*_tokens*.json", "chat_template.*", "*.py")
SETTINGS = ("config.json", "generation_config.json", "*processor_config.json", "*quant*_config.json")
_FORMATS = (("model", ".safetensors"), ("pytorch_model", ".bin"))  # in the order in which engines prefer them
_NOT_WEIGHTS = re.compile(r"optim|schedul|adapter|rng_state|train|scaler")
_MOST_HEADER_BYTES = 100_000_000  # the format's own limit
_UNFINISHED = "it may still be being written"


def file_sizes(folder: Location) -> dict[str, int]:
    if isinstance(folder, ObjectPath):
        return folder.sizes("[!.]*")
    return {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}


def matching(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))


def weight_files(folder: Location, names: Collection[str]) -> list[str]:
    """Give the weights, with their index if they have one. Refuse a folder that is not a whole model."""
    weights = _weights(folder, names)
    if "adapter_config.json" in names and not weights:
        raise InputError(f"{folder} holds only an adapter; merge it into its base model, and give that folder")
    if not weights or "config.json" not in names:
        raise InputError(f"{folder} is not a model: it needs config.json and weights{_hint(folder, names)}")
    if isinstance(folder, Path):  # an object appears only when it is whole
        for name in matching(weights, ["*.safetensors"]):
            if _is_cut_short(folder / name):
                raise InputError(f"{folder / name} is shorter than its header says; {_UNFINISHED}")
    return weights


def stray_tensors(names: Collection[str], weights: Collection[str]) -> list[str]:
    """Give the training state that would pass for weights, as it does where no index names them."""
    if "model.safetensors.index.json" in names:
        return []
    return [name for name in matching(names, ["*.safetensors"]) if name not in weights and _NOT_WEIGHTS.search(name)]


def _weights(folder: Location, names: Collection[str]) -> list[str]:
    for stem, suffix in _FORMATS:
        if stem + suffix in names:
            return [stem + suffix]
        if (index := f"{stem}{suffix}.index.json") in names:
            shards = _indexed(folder / index)
            if missing := [shard for shard in shards if shard not in names]:
                raise InputError(f"{folder} lacks {missing[0]}, which its index names; {_UNFINISHED}")
            return [index, *shards]
        if numbered := [found for name in names if (found := re.fullmatch(rf"{stem}-\d+-of-(\d+)\{suffix}", name))]:
            if len(numbered) != (count := int(numbered[0][1])):
                raise InputError(f"{folder} has {len(numbered)} of {count} shards, and no index; {_UNFINISHED}")
            return sorted(found[0] for found in numbered)
    return [name for name in matching(names, ["*.safetensors"]) if not _NOT_WEIGHTS.search(name)]


def _indexed(index: Location) -> list[str]:
    try:
        return sorted({*json.loads(index.read_bytes())["weight_map"].values()})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{index} is not an index of weights; {_UNFINISHED}") from None


def _is_cut_short(file: Path) -> bool:
    """A file with no readable header is left to the engine, which says what is wrong with it."""
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        header = stream.read(length) if length <= _MOST_HEADER_BYTES else b""
    try:
        ends = [tensor["data_offsets"][1] for name, tensor in json.loads(header).items() if name != "__metadata__"]
    except (ValueError, LookupError, TypeError, AttributeError):
        return header.startswith(b"{") and len(header) < length
    return file.stat().st_size < 8 + length + max(ends, default=0)


def _hint(folder: Location, names: Collection[str]) -> str:
    if matching(names, ["*.distcp", "*_rank_*.pt", "zero_to_fp32.py"]):
        return "; convert the trainer's sharded state to transformers' format"
    inner = sorted(path.name for path in folder.glob("[!.]*") if path.name not in names)
    models = (name for name in inner[:20] if (folder / name / "config.json").is_file())
    return next((f"; there is a config.json in its folder {name}" for name in models), "")
