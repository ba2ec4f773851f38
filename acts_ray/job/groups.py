"""A group: the configurations that share their prompts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from acts_ray.formats.chat_format import VERIFY, ChatFormat
from acts_ray.job import budgets
from acts_ray.job.datasets import Dataset
from acts_ray.job.models import Model
from acts_ray.job.ruler import Ruler
from acts_ray.job.schema import JobFile, PromptEntry
from acts_ray.job.variant import Variant
from acts_ray.job.work import Case, Config, PromptPrefix
from acts_ray.prompts import overflow
from acts_ray.prompts.demos import orderings
from acts_ray.prompts.overflow import SKIPPED, WHOLE
from acts_ray.support.errors import at
from acts_ray.support.hashing import digest
from acts_ray.tasks.task import Instance

PARAGRAPH = "\n\n"
_QUESTION = "\N{OBJECT REPLACEMENT CHARACTER}"
_PROBE = Instance("", "?", "", layout=("a", "b", "c"))  # its query stands for the wording of all


@dataclass(eq=False, kw_only=True)
class Group:
    """One model, task, prompt style and set of demonstrations. Its prefixes are their orderings and cuts."""

    job: JobFile
    model: Model
    dataset: Dataset
    prompt: PromptEntry
    chat_format: ChatFormat  # the model's, with this prompt's framing
    models: Mapping[str, Model] = field(default_factory=dict)  # all of the job's, for verifiers
    configs: list[Config] = field(default_factory=list)
    variants: list[Variant] = field(default_factory=list)  # one for each config
    # Set by the length check.
    longest_prompt: int = 0
    mean_prompt: float = 0.0
    context: int = 0  # the longest sequence
    cuts: np.ndarray | None = None  # by ordering, instance and configuration; None if every prompt is whole

    def __post_init__(self) -> None:
        task, count, seed = self.dataset.task, int(self.prompt.demos), self.prompt.demo_seed
        with at(*self.dataset.place):
            self.style = self.dataset.style(self.prompt)
            self.demos = self.dataset.demos(count, seed)
        self.stop = task.borrowed.stop if task.borrowed else self.style.stop(count)
        self.orderings = orderings(count, self.job.orderings, seed)
        wording = self.style.prefix(self.demos), self.style.query(_PROBE), self.stop
        # These act on each query in its own way, so one query does not show them.
        altered = [self.prompt.audit] if self.prompt.audit in ("shuffled_fields", "corrupted_delimiters") else []
        # By what the model reads, so that settings which change nothing, or which ask for the same, share a group.
        own, usual = self.chat_format.writer, self.model.chat_format.writer
        framed = [] if own is usual or own.wording() == usual.wording() else own.wording()
        self.pool = self.model.pools.get(task.name)
        source = digest(self.model.identity, self.pool.revision) if self.pool else self.model.identity
        # The groups of a borrowed task's filters have one id, and so read the same traces.
        questions = task.borrowed.prompts if task.borrowed else self.dataset.identity
        self.id = digest(source, questions, task.split, self.prompt.style, seed, wording, altered, *framed)

    @property
    def cases(self) -> list[Case]:
        return self.dataset.cases(self.style)

    @property
    def demo_count(self) -> int:
        """A borrowed task has its examples in each instance, and none in the prefix."""
        return borrowed.examples if (borrowed := self.dataset.task.borrowed) else len(self.demos)

    @cached_property
    def ruler(self) -> Ruler:
        queries = self.dataset.query_lengths(self.style, self.chat_format)
        longest = self.cases[queries.argmax()]
        return Ruler(
            queries=queries,
            longest=lambda ordering, cut: len(self.tokens(longest, ordering, cut)),
            orderings=len(self.orderings),
            cuts=lambda remedy: overflow.remedies(remedy, len(self.demos), self.style),
        )

    @property
    def share(self) -> bool:
        return self.job.share and self.job.timing != "isolated"

    @property
    def prompts(self) -> int:
        return len(self.dataset.task.instances) * len(self.orderings)

    @property
    def samples(self) -> int:
        return sum((self.prompts - self.skipped(index)) * config.seeds for index, config in enumerate(self.configs))

    def skipped(self, config: int) -> int:
        return 0 if self.cuts is None else int(np.count_nonzero(self.cuts[..., config] == SKIPPED))

    def wanted(self) -> np.ndarray:
        """Give a flag for each of its samples, indexed by ordering, instance, seed and configuration."""
        return self._wanted(slice(None))

    def wanted_of(self, instance: int) -> np.ndarray:
        """Give the flags of one instance, indexed by ordering, seed and configuration."""
        return self._wanted(slice(instance, instance + 1))[:, 0]

    def _wanted(self, instances: slice) -> np.ndarray:
        seeds = np.array([config.seeds for config in self.configs])
        shape = (len(self.orderings), len(range(len(self.dataset.hashes))[instances]), seeds.max(), len(seeds))
        flags = np.broadcast_to(np.arange(seeds.max())[:, None] < seeds, shape)
        return flags.copy() if self.cuts is None else flags & (self.cuts[:, instances] != SKIPPED)[:, :, None]

    def by_cut(self, flags: np.ndarray, ordering: int) -> Iterator[tuple[int, np.ndarray]]:
        """Give the flags of one ordering, apart for each prefix. Caps that cut a prompt alike share its unit."""
        if self.cuts is None:
            yield WHOLE, flags[ordering]
            return
        for cut in np.unique(self.cuts[ordering]).tolist():
            if cut != SKIPPED:
                yield cut, flags[ordering] & (self.cuts[ordering] == cut)[:, None]

    def units(self, flags: np.ndarray | None = None) -> int:
        """Count the units that hold the flagged samples, which by default are all."""
        flags = self.wanted() if flags is None else flags
        parts = (part for ordering in range(len(flags)) for _, part in self.by_cut(flags, ordering))
        return sum(int(np.count_nonzero(part.any(-1) if self.share else part)) for part in parts)

    def prefix(self, ordering: int, cut: int = WHOLE) -> str:
        return overflow.prefix(self.style, self.demos, self.orderings[ordering], cut)

    def tokens(self, case: Case, ordering: int, cut: int = WHOLE) -> list[int]:
        return self.chat_format.prompt(self.prefix(ordering, cut) + case.query, case.history)

    def format_for(self, variant: Variant) -> ChatFormat:
        with at(*variant.place):
            return self.chat_format.with_closing(variant.closing)

    def cap(self, variant: Variant) -> int:
        """Give the length of the longest prompt that its budgets and the model's context allow."""
        room = self.model.spec.context - budgets.output_room(variant, self.format_for(variant))
        return min(room, budgets.prompt_cap(variant, self.format_for(variant)) or room)

    def longest(self, variant: Variant) -> int:
        """Give the length of its longest prompt, after any cut."""
        return int(self.ruler.fit(self.cap(variant), variant.prompt.overflow)[1].max())

    def most_tokens(self, variant: Variant, verifier: str | None) -> int:
        """Give the most that one sample of a method with a bound could be billed, were there no `budget.total`."""
        if self.pool:
            return variant.bound.traces * self.pool.longest
        most = budgets.most_tokens(variant, self.format_for(variant))
        if verifier:
            most += variant.bound.answers * self.verifier_context(verifier, variant.budget.answer)
        return most

    def verifier_wording(self, verifier: str) -> int:
        """Count what that model reads to rate a reply, besides the question and the reply. The tags get a margin."""
        chat_format = self.models[verifier].chat_format
        return len(chat_format.prompt(self.style.prefix(()) + chat_format.follow_up(VERIFY))) + 32

    def verifier_context(self, verifier: str, answer: int) -> int:
        """Count all that it reads. A reply gets a margin, since its budget is in another tokenizer's tokens."""
        queries = self.dataset.query_lengths(self.style, self.models[verifier].chat_format)
        return self.verifier_wording(verifier) + int(queries.max()) + answer * 3 // 2

    @cached_property
    def wording(self) -> dict[str, Any]:
        """What goes around a question, so that a policy can be applied as measured.

        `before` is of the first ordering. To keep the manifest small, each further one is a list of paragraphs, in
        which a number stands for one of `before`.
        """
        before, _, after = self.style.query(Instance("", _QUESTION, "")).partition(_QUESTION)
        first = self.dataset.task.instances[0]
        labels = list(first.options) or None if self.dataset.task.grader == "label" else None
        texts = [self.prefix(ordering) + before for ordering in range(len(self.orderings))]
        numbers = {paragraph: number for number, paragraph in enumerate(texts[0].split(PARAGRAPH))}
        reordered = [[numbers.get(each, each) for each in text.split(PARAGRAPH)] for text in texts[1:]]
        is_shared = all(each.history == first.history for each in self.dataset.task.instances)
        return {
            "history": [turn._asdict() for turn in first.history if is_shared],
            "before": texts[0],
            "reordered": reordered,
            "after": after,
            "stop": self.stop,
            **({} if self.chat_format.framing.templated else {"templated": False}),
            "labels": labels,
            "is_cut": self.cuts is not None and bool(np.isin(self.cuts, (WHOLE, SKIPPED), invert=True).any()),
        }

    def prompt_prefix(self, ordering: int, cut: int = WHOLE) -> PromptPrefix:
        task = self.dataset.task
        columns = {
            "model": self.model.name,
            "simulated": self.model.simulated,
            "task": task.name,
            "split": task.split,
            "metric": task.metric,
            "prompt": self.prompt.style,
            "demos": self.demo_count,
            "demos_used": overflow.demos_used(self.demo_count, cut),
            "overflow": overflow.name(cut),
            "demo_seed": self.prompt.demo_seed,
            "ordering": ordering,
        }
        return PromptPrefix(
            prompt_id=self.id,
            ordering=ordering,
            framing=self.chat_format.framing,
            text=self.prefix(ordering, cut),
            stop=self.stop,
            configs=self.configs,
            columns=columns,
            share=self.share,
            timed=self.job.timing == "isolated",
            confidence=self.job.confidence or any("confidence" in config.traits.needs for config in self.configs),
            graded=self.dataset.judge is None,
            cut=cut,
        )
