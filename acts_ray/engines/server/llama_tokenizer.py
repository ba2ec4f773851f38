"""The tokenizer of a model that is only a GGUF file: its server encodes, and this decodes from its vocabulary."""

import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from acts_ray.engines.base import Halted
from acts_ray.engines.server.connection import Trouble
from acts_ray.engines.server.discovery import open_api
from acts_ray.engines.server.llama_api import LlamaApi
from acts_ray.engines.server.loop import Loop
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.messages import Message
from acts_ray.formats.tokenizer import any_of, dated, is_markup, template_reads

T = TypeVar("T")

_RETRY_S = 1.0


class Vocabulary(NamedTuple):
    pieces: dict[int, bytes]
    added: dict[str, int]
    properties: dict[str, Any]
    bos: tuple[int, ...]


class LlamaTokenizer:
    def __init__(self, spec: EngineSpec) -> None:
        assert spec.server
        self._patience = spec.patience
        self.variables: Mapping[str, Any] = spec.template
        apis = (open_api(spec.server, spec.id, url) for url in spec.server.urls)
        self._apis = [api for api in apis if isinstance(api, LlamaApi)]
        if (key := (spec.server.urls, spec.server.weights)) not in _VOCABULARIES:
            _VOCABULARIES[key] = self._ask(_read_vocabulary)
        self._pieces, added, properties, self.bos = _VOCABULARIES[key]
        self._names = {name: properties.get(name) or "" for name in ("bos_token", "eos_token")}
        self.template = dated(properties.get("chat_template") or "")
        self.added: Sequence[str] = list(added)
        self.special = any_of(added)
        self.eos = tuple(
            sorted({added[name] for name in (self._names["eos_token"], self._turn_end()) if name in added})
        )

    def encode(self, text: str, *, literal: bool = False) -> list[int]:
        # The server takes some names for their tokens even when it is told not to, so each is sent in two parts.
        cuts = [0, *(name.start() + 1 for name in self.special.finditer(text) if literal), len(text)]

        async def tokenize(api: LlamaApi) -> list[int]:
            parts = (text[start:end] for start, end in pairwise(cuts))
            return [token for part in parts for token in await api.tokenize(part, special=not literal)]

        return self._ask(tokenize) if text else []

    def decode(self, tokens: Sequence[int]) -> str:
        return b"".join(self._pieces.get(token, b"") for token in tokens).decode(errors="replace")

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any], *, is_open: bool = True) -> str:
        from transformers.utils.chat_template_utils import render_jinja_template

        chats, variables = [[message._asdict() for message in messages]], {**self._names, **self.variables, **variables}
        return render_jinja_template(chats, chat_template=self.template, add_generation_prompt=is_open, **variables)[0][
            0
        ]

    def reads(self, variable: str) -> bool:
        return template_reads(self.template, variable)

    def _turn_end(self) -> str | None:
        """The server names one end token, which need not be the one with which the template ends a reply."""
        if not self.template:
            return None
        after = self.render([Message("user", "?"), Message("assistant", "\0")], {}, is_open=False).partition("\0")[2]
        return (name := self.special.search(after)) and name[0]

    def _ask(self, question: Callable[[LlamaApi], Coroutine[Any, Any, T]]) -> T:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return _loop().run(question(self._apis[0]))
            except Trouble as trouble:
                if time.monotonic() >= deadline:
                    url = self._apis[0].connection.endpoint.url
                    raise Halted(f"{url} did not tokenize for {self._patience:g} s ({trouble})") from None
                self._apis.append(self._apis.pop(0))
                time.sleep(_RETRY_S / len(self._apis))


_VOCABULARIES: dict[object, Vocabulary] = {}  # each thread has a tokenizer, and a vocabulary is megabytes of JSON


@lru_cache(1)
def _loop() -> Loop:
    """Tokenizers are never closed, so they share one."""
    return Loop()


async def _read_vocabulary(api: LlamaApi) -> Vocabulary:
    properties, pieces = await api.properties(), await api.vocabulary()
    newline = next(token for token, piece in pieces.items() if piece == b"\n")
    control = [token for token, piece in pieces.items() if not piece]
    names = (await api.detokenize([each for token in control for each in (token, newline)])).split("\n")
    added = {name: token for token, name in zip(control, names, strict=False) if name}
    template = properties.get("chat_template") or ""
    for token, piece in pieces.items():
        if is_markup(name := piece.decode(errors="replace"), template) and len(name) > 4:
            added[name] = token
    plain, with_bos = await api.tokenize("a"), await api.tokenize("a", bos=True)
    bos = tuple(with_bos[:1]) if with_bos[:1] != plain[:1] else ()
    return Vocabulary(pieces | {token: name.encode() for name, token in added.items()}, added, properties, bos)
