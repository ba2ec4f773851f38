"""Hands a model's files to transformers and vLLM, which read only folders and the Hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from acts_ray.engines.download import downloaded
from acts_ray.engines.spec import EngineSpec, Origin


@contextmanager
def readable(origin: Origin, *, weights: bool = False) -> Iterator[Origin]:
    """Within the block, a copy on this machine stands in for a folder in an object store."""
    if not origin.files:
        yield origin
        return
    with downloaded(origin, weights=weights) as folder:
        yield Origin(id=str(folder))


@contextmanager
def local_spec(spec: EngineSpec) -> Iterator[EngineSpec]:
    """Give the spec from which to load the weights within the block."""
    with readable(spec.origin, weights=True) as model, readable(spec.tokenizer_origin) as tokenizer:
        yield replace(spec, id=model.id, files=(), tokenizer=spec.tokenizer and tokenizer)


def read_config(origin: Origin, *, trust_remote_code: bool) -> Any:
    from transformers import AutoConfig

    with readable(origin) as here:
        return AutoConfig.from_pretrained(here.id, revision=here.revision, trust_remote_code=trust_remote_code)


def read_tokenizer(origin: Origin, *, trust_remote_code: bool) -> Any:
    from transformers import AutoTokenizer

    with readable(origin) as here:
        return AutoTokenizer.from_pretrained(
            here.id,
            revision=here.revision,
            trust_remote_code=trust_remote_code,
            mistral_format=False,  # Mistral's own backend, which vLLM installs, has no chat template
        )


def read_tokenizer_file(origin: Origin) -> Any:
    """Read tokenizer.json as it is. `AutoTokenizer` would take seconds to import torch, which a client never uses."""
    from transformers import PreTrainedTokenizerFast

    with readable(origin) as here:
        return PreTrainedTokenizerFast.from_pretrained(here.id, revision=here.revision)


def read_json(origin: Origin, name: str) -> dict[str, Any]:
    """A file that is not there reads as empty."""
    from transformers.utils import cached_file

    with readable(origin) as here:
        lenient = {f"_raise_exceptions_for_{each}": False for each in ("missing_entries", "connection_errors")}
        file = cached_file(here.id, name, revision=here.revision, **lenient)
        return json.loads(Path(file).read_bytes()) if file else {}
