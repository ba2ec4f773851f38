"""Ids, samples and demonstration pools, the same for every source of instances."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from string import ascii_uppercase

from acts_ray.support.errors import InputError
from acts_ray.support.hashing import digest, shuffled
from acts_ray.tasks.task import Instance

MAX_CHOICES = len(ascii_uppercase)


def lettered(texts: Iterable[str]) -> dict[str, str]:
    return dict(zip(ascii_uppercase, texts, strict=False))


def with_options(stem: str, options: Mapping[str, str]) -> str:
    return stem + _option_lines(options)


def laid_out(question: str, *, passages: Iterable[str] = (), options: Mapping[str, str] | None = None) -> list[str]:
    """The parts of a question under their labels, for `Instance.layout`."""
    parts = [*(f"PASSAGE={passage}" for passage in passages), f"QUESTION={question}"]
    return [*parts, listed_options(options)] if options else parts


def listed_options(options: Mapping[str, str]) -> str:
    return f"OPTIONS=[{', '.join(f'({key}) {text}' for key, text in options.items())}]"


def fingerprint(instance: Instance) -> str:
    """Equal for two copies of a question, whatever their spacing, letter case or order of options."""
    stem = instance.question.removesuffix(_option_lines(instance.options))
    options = sorted(fold(text) for text in instance.options.values() if text)
    return digest(fold(stem), options, *(fold(turn.content) for turn in instance.history))[:16]


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def cluster_of(passage: str) -> str | None:
    """The cluster of the questions on this passage."""
    return digest(fold(passage))[:16] if passage else None


def identified(instances: Iterable[Instance]) -> list[Instance]:
    """Give instances that have no id one from their question, so that it survives reordering and added rows."""
    seen: Counter[str] = Counter()
    result = []
    for instance in instances:
        base = instance.id or fingerprint(instance)
        seen[base] += 1
        # Benchmarks do repeat questions, and their published figures count each copy.
        result.append(replace(instance, id=base if seen[base] == 1 else f"{base}#{seen[base]}"))
    return result


def sample(instances: Sequence[Instance], limit: int | None) -> list[Instance]:
    """A seeded sample, in the source's order. A larger limit contains a smaller one."""
    if limit is None:
        return list(instances)
    chosen = set(shuffled((instance.id for instance in instances), "limit")[:limit])
    return [instance for instance in instances if instance.id in chosen]


def revision_of(instances: Iterable[Instance]) -> str:
    return digest(sorted(digest(i.id, i.question, i.gold, i.accepted, *i.history) for i in instances))


def lazy_pool(load: Callable[[], Iterable[Instance]], test: Sequence[Instance]) -> Callable[[], list[Instance]]:
    """Load demonstrations on first use, without repeats or any question of the whole test set."""

    @cache
    def pool() -> list[Instance]:
        taken = set(map(fingerprint, test))
        kept = []
        for instance in load():
            if (mark := fingerprint(instance)) not in taken:
                taken.add(mark)
                kept.append(instance)
        if not kept:
            raise InputError("no demonstration is left once the test questions are taken out of the pool", "pool")
        # A user's two files may both number their rows from 1.
        test_ids = {instance.id for instance in test}
        return identified(replace(i, id=f"pool/{i.id}") if i.id in test_ids else i for i in kept)

    return pool


def _option_lines(options: Mapping[str, str]) -> str:
    return "".join(f"\n({key}) {text}" for key, text in options.items())
