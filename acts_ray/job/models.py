"""Resolves a model of a job: engine, data type, profile and identity. Loads tokenizers, never weights."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from acts_ray.engines.base import Capabilities
from acts_ray.engines.registry import capabilities, load_tokenizer
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.spec import EngineSpec
from acts_ray.engines.wallet import Price
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.messages import Message
from acts_ray.formats.profiles import Profile
from acts_ray.formats.sampling import Sampling
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.job import checkpoint
from acts_ray.job.engine_choice import check_engine, choose_engine, deciding_options, vllm_build
from acts_ray.job.model_entries import Listed
from acts_ray.job.profile_choice import choose_profile, read_advice, with_sampling
from acts_ray.job.schema import ModelEntry, SamplingEntry
from acts_ray.job.section import Place
from acts_ray.job.served import resolve_served
from acts_ray.job.tokenizer_choice import choose_tokenizer
from acts_ray.pools.trace_pool import TracePool
from acts_ray.support.errors import ActsError, InputError, at, describe
from acts_ray.support.hashing import digest
from acts_ray.support.settings import check

SIM_CONTEXT = 131_072
_CHAT = Profile("chat", sampling=Sampling())  # many endpoints take no other sampling


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    revision: str
    spec: EngineSpec  # its `context` is the model's own
    chat_format: ChatFormat
    identity: str  # hashes all that decides what it generates
    evaluate: bool
    price: Price | None
    place: Place
    engine_fault: str | None  # why its engine cannot run it here; such a model is only looked at
    pattern: str | None = None  # that matched it
    warnings: tuple[str, ...] = ()
    entry: Mapping[str, Any] = field(default_factory=dict)  # names it in any job, from any folder
    pools: Mapping[str, TracePool] = field(default_factory=dict)  # by task, if all it has is recorded traces

    @property
    def simulated(self) -> bool:
        return self.spec.engine == "sim"

    @property
    def capabilities(self) -> Capabilities:
        return capabilities(self.spec)


def resolve_all(listed: Iterable[Listed], folder: Path) -> list[Model]:
    resolved: list[Model] = []
    for each in listed:
        with at(*each.place):
            model = resolve(each.entry, each.place, folder)
            model = replace(model, pattern=each.pattern, warnings=(*each.warnings, *model.warnings))
            twin = next((other for other in resolved if other.identity == model.identity and other.evaluate), None)
            if not twin or not model.evaluate:
                resolved.append(model)
            elif model.pattern and model.pattern == twin.pattern and model.spec.id != twin.spec.id:
                resolved[resolved.index(twin)] = _one_of(twin, model)
            else:
                hint = "; list replicas under one `url`, or tell them apart by `revision`" if model.spec.server else ""
                raise InputError(f"{model.name!r} is the same model as {twin.name!r}, with the same settings{hint}")
    return resolved


def resolve(entry: ModelEntry, place: Place, folder: Path, *, to_run: bool = True) -> Model:
    """A model that is only to be looked at needs no weights, and no engine that can run it."""
    if entry.is_served:
        return _served(entry, place, folder)
    engine_fault, warnings = None, []
    tokenizer_revision = []  # empty for a model's own, so that its identity stays what stored runs know
    if entry.engine == "sim" or entry.id == "sim":
        spec, revision, model_type, advice = _simulated(entry), entry.id, "qwen3", SamplingEntry()
    else:
        with at("id"):
            found = checkpoint.inspect(entry.id, entry.revision, folder, entry.trust_remote_code, hashed=to_run)
        build = vllm_build()
        spec, revision, model_type = choose_engine(entry, found, build), found.revision, found.config.model_type
        advice = read_advice(found.advice)
        try:
            check_engine(entry, found, spec, build)
        except InputError as error:
            if to_run:
                raise
            engine_fault = str(error)
        if chosen := choose_tokenizer(entry, found, folder):
            spec, tokenizer_revision = replace(spec, tokenizer=chosen[0]), [chosen[1]]
        if "adapter_config.json" in (found.names or ()):
            warnings.append(f"{entry.id} has an adapter beside its weights; make sure that it is merged into them")
    spec = replace(spec, max_batch=entry.max_batch)
    if spec.gpus > 1 and spec.gpus % 1:
        raise InputError(f"more than one GPU must be a whole number, got {spec.gpus}", "gpus")
    tokenizer = _usable_tokenizer(entry, spec)
    with at("profile"):
        chat_format = ChatFormat(
            with_sampling(choose_profile(entry, entry.id, model_type, tokenizer), advice), tokenizer
        )
    settings = (spec.engine, spec.dtype, deciding_options(spec), *_wording(chat_format))
    return Model(
        name=entry.name or entry.id,
        revision=revision,
        spec=spec,
        chat_format=chat_format,
        identity=digest(revision, *settings, *tokenizer_revision),
        evaluate=entry.evaluate,
        price=entry.price,
        place=place,
        engine_fault=engine_fault,
        entry=_portable(entry, spec),
        warnings=tuple(warnings),
    )


def _served(entry: ModelEntry, place: Place, folder: Path) -> Model:
    """Its URL is no part of its identity. What the server says of its weights is, unless `revision` names them."""
    served = resolve_served(entry, folder)
    spec, tokenizer, server = served.spec, served.tokenizer, served.spec.server
    assert server
    offered, profile = server.capabilities, _CHAT
    with _tokenizer_faults(entry), at("profile"):
        if offered.tokens:
            profile = with_sampling(
                choose_profile(entry, served.name, served.model_type, tokenizer), read_advice(served.advice)
            )
        chat_format = ChatFormat(profile, tokenizer)
    revision = entry.revision or server.weights
    settings = (spec.engine, server.api, offered.top_k, offered.tempered, server.extra_body, tokenizer.template)
    return Model(
        name=entry.name or entry.id,
        revision=revision,
        spec=spec,
        chat_format=chat_format,
        identity=digest(entry.id, revision, *settings, *_wording(chat_format)),
        evaluate=entry.evaluate,
        price=entry.price,
        place=place,
        engine_fault=None,
        entry=_portable(entry, spec),
        warnings=tuple(served.warnings),
    )


def _portable(entry: ModelEntry, spec: EngineSpec) -> dict[str, Any]:
    """Leave out what is the job's own, and the consent to run a model's code, which only its user can give."""
    given = entry.model_dump(exclude_defaults=True, exclude={"name", "evaluate", "price", "trust_remote_code"})
    found = {"id": spec.id, "revision": spec.revision, "tokenizer": entry.tokenizer and spec.tokenizer_origin.id}
    return given | {key: value for key, value in found.items() if value}


def _wording(chat_format: ChatFormat) -> tuple[object, ...]:
    markers = {key: value for key, value in chat_format.profile.markers().items() if value}
    return markers, chat_format.prompt("?"), chat_format.tokenizer.eos


def _simulated(entry: ModelEntry) -> EngineSpec:
    if entry.engine not in ("auto", "sim"):
        raise InputError("`sim` runs only on the sim engine", "engine")
    with at("options"):
        options = check(SimOptions, entry.options).described()
    return EngineSpec(
        engine="sim",
        id=entry.id,
        dtype="none",
        context=entry.context or SIM_CONTEXT,
        gpus=entry.gpus or 0,
        options=options,
        template=entry.template,
    )


def _usable_tokenizer(entry: ModelEntry, spec: EngineSpec) -> Tokenizer:
    with _tokenizer_faults(entry):
        tokenizer = load_tokenizer(spec)
        if tokenizer.template:
            tokenizer.render([Message("user", "?")], {})
    return tokenizer


@contextmanager
def _tokenizer_faults(entry: ModelEntry) -> Iterator[None]:
    try:
        yield
    except ActsError:
        raise
    except Exception as error:  # tokenizers and chat templates raise whatever they like
        message = f"cannot use the tokenizer of {entry.tokenizer or entry.id}: {describe(error):.400}"
        raise InputError(message, "tokenizer" if entry.tokenizer else "id") from None


def _one_of(first: Model, second: Model) -> Model:
    """Trainers copy a checkpoint to `final` or `best`. Of two equal matches, keep the one that has a step's number."""
    kept, copy = sorted((first, second), key=lambda model: not any(map(str.isdigit, model.name.rpartition("/")[2])))
    warning = f"{copy.name} is a copy of {kept.name}, and runs only under that name"
    return replace(kept, warnings=(*first.warnings, *second.warnings, warning))
