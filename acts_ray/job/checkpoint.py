"""What can be known of a model without loading its weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from acts_ray.engines.pretrained import read_config, readable
from acts_ray.engines.spec import Origin
from acts_ray.formats.sampling import Sampling
from acts_ray.job import model_files, origins
from acts_ray.support.errors import InputError, describe

# Of a local folder. Stored runs depend on this list.
_HASHED = ("*.safetensors", "pytorch_model*.bin", "config.json", "generation_config.json", "tokenizer*", "*.py")


class Advice(NamedTuple):
    """What a model's maker says in generation_config.json."""

    eos: tuple[int, ...] = ()
    sampling: Mapping[str, float] = {}


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    origin: Origin
    revision: str  # the commit, or a hash of the folder's content
    names: list[str] | None  # of a folder's files
    stray_tensors: list[str]  # files beside the weights that look like them
    config: Any
    advice: Advice

    @property
    def context(self) -> int | None:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None)


def inspect(
    model_id: str, revision: str | None, home: Path, trust_remote_code: bool, *, hashed: bool = True
) -> Checkpoint:
    """Unless it is `hashed`, a folder needs no weights, and gets no revision."""
    names, stray = None, []
    if folder := origins.find_folder(model_id, home):
        with origins.reading(folder):
            sizes = model_files.file_sizes(folder)
            weights = model_files.weight_files(folder, sizes) if hashed or "config.json" not in sizes else []
            origin, names = origins.folder_origin(folder, sizes, weights), sorted(sizes)
            deciding = names if origin.files else model_files.matching(names, _HASHED)
            revision = origins.folder_revision(origin, deciding) if hashed else ""
        stray = [] if origin.files else model_files.stray_tensors(names, weights)
    else:
        origin = origins.hub_origin(model_id, revision, home, kind="model", file="config.json")
        revision = str(origin.revision)
    try:
        config = read_config(origin, trust_remote_code=trust_remote_code)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the configuration of {origin.id}: {describe(error):.400}") from None
    return Checkpoint(
        origin=origin,
        revision=revision,
        names=names,
        stray_tensors=stray,
        config=config,
        advice=advice_in(_generation_config(origin, config)),
    )


def advice_in(generation_config: Mapping[str, Any]) -> Advice:
    eos = generation_config.get("eos_token_id")
    sampling = {key: generation_config[key] for key in Sampling._fields if generation_config.get(key) is not None}
    return Advice(eos=(eos,) if isinstance(eos, int) else tuple(eos or ()), sampling=sampling)


def _generation_config(origin: Origin, config: Any) -> dict[str, Any]:
    from transformers import GenerationConfig

    with readable(origin) as here:
        try:
            return GenerationConfig.from_pretrained(here.id, revision=here.revision).to_dict()
        except OSError:  # many models have no such file
            return {"eos_token_id": getattr(config.get_text_config(), "eos_token_id", None)}
