"""Hands a model's files to transformers and vLLM, which read only folders and the Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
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
