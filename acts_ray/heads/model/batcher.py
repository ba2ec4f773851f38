"""Decodes trials greedily, with continuous batching. Trials of any conditions share a pass.

A patched trial runs beside its donor, and reads the donor's heads within the same pass, so no activation is stored.
Trials with the same donor share it until their replies part.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from typing import Any, NamedTuple

import torch
from torch import Tensor

from acts_ray.heads.model.anatomy import Edit
from acts_ray.heads.model.step import Observer, Prefix, Row, Step
from acts_ray.heads.model.subject import Subject
from acts_ray.support.errors import ActsError


class Prompt(NamedTuple):
    prefix: tuple[int, ...]  # what other prompts start with too
    query: tuple[int, ...]


@dataclass(eq=False, kw_only=True)
class HeadTrial:
    """With `edit` and `donor` it is patched, from the query on. With `edit` alone it is ablated, at every position."""

    prompt: Prompt
    max_tokens: int = 0
    ends: Callable[[list[int]], bool] = lambda reply: False
    edit: Edit | None = None
    donor: Prompt | None = None
    record: bool = False
    observer: Observer | None = None
    note: Any = None
    reply: list[int] = field(default_factory=list)
    ended: bool = False  # by `ends`, and not by `max_tokens`
    norms: Tensor | None = None  # [layer, head]: the mean over the positions that produced the reply's tokens


class Batcher:
    """`slots` sequences run at once, each of up to `room` tokens after its prefix. `prefixes` are kept in memory."""

    def __init__(self, subject: Subject, slots: int, room: int, prefixes: int, step_tokens: int) -> None:
        self.waiting: deque[HeadTrial] = deque()
        self.running: dict[HeadTrial, Row] = {}
        self.decoded = self.prefilled = 0
        self.subject, self.slots, self._most_prefixes, self._step_tokens = subject, slots, prefixes, step_tokens
        self._free = list(range(slots))
        self._prefixes: OrderedDict[tuple[tuple[int, ...], Edit | None], Prefix] = OrderedDict()
        size = 2, slots, subject.shape.key_heads, room, subject.shape.head_size
        self._cache = [torch.zeros(size, dtype=subject.model.dtype, device=device) for device in subject.devices]

    def run(self, trials: Sequence[HeadTrial]) -> None:
        self.waiting += trials
        while self.waiting or self.running:
            self.step()

    def step(self) -> list[HeadTrial]:
        """One pass. Returns the trials that it finished."""
        self._admit()
        if not self.running:
            return []
        step = Step(self._rows(), self._cache)
        best = self.subject.forward(step).max(-1)
        if not best.values.isfinite().all():
            raise ActsError("the model's output is not a number; a wider `dtype` may help")
        tokens = dict(zip(step.speakers, best.indices.tolist(), strict=True))
        norms = dict(zip(step.recorded, _gathered(step.norms), strict=True)) if step.recorded else {}
        self.decoded += len(tokens)
        self.prefilled += sum(len(row.new) for row in step.starting)
        finished = []
        for trial, row in self.running.items():
            if row.speaks:
                trial.reply.append(tokens[row])
                trial.ended = trial.ends(trial.reply)
            if row.record:
                mean = norms[row] if trial.norms is None else trial.norms.lerp(norms[row], 1 / len(trial.reply))
                trial.norms = mean.clone()  # a view would keep the whole batch's alive
            if trial.ended or len(trial.reply) >= trial.max_tokens:
                finished.append(trial)
        for trial in finished:
            del self.running[trial]
        for row in step.ends.keys() - set(self._rows()):
            heappush(self._free, row.slot)
        self._advance()
        return finished

    def _rows(self) -> list[Row]:
        return list({each: None for row in self.running.values() for each in (row.donor, row) if each})

    def _advance(self) -> None:
        """Feed each row the token that it chose, and its donor the same one."""
        donors: dict[Row, dict[int, Row]] = {}
        for trial, row in self.running.items():
            token = trial.reply[-1]
            row.done, row.new, row.observer = row.done + len(row.new), (token,), None
            if donor := row.donor:
                if donor not in donors:
                    donor.done, donor.new = donor.done + len(donor.new), (token,)
                    donors[donor] = {token: donor}
                if token not in donors[donor]:
                    donors[donor][token] = twin = replace(donor, new=(token,), slot=heappop(self._free))
                    for layer in self._cache:
                        layer[:, twin.slot, :, : donor.done] = layer[:, donor.slot, :, : donor.done]
                row.donor = donors[donor][token]

    def _admit(self) -> None:
        room = self._step_tokens
        while self.waiting and room > 0:
            bundle = self._next_bundle()
            first = bundle[0]
            # Each patched trial may come to need a donor of its own.
            if sum(2 if trial.donor else 1 for trial in (*self.running, *bundle)) > self.slots:
                return
            keys = [(first.prompt.prefix, None if first.donor else first.edit)]
            keys += [(first.donor.prefix, None)] if first.donor else []
            if not self._make_room(keys):
                return
            prefixes = [self._prefix(*key) for key in keys]
            donor = Row(prefix=prefixes[1], new=first.donor.query, slot=heappop(self._free)) if first.donor else None
            for trial in bundle:
                self.waiting.popleft()
                speaks = trial.max_tokens > 0
                self.running[trial] = Row(
                    prefix=prefixes[0],
                    new=trial.prompt.query,
                    slot=heappop(self._free),
                    edit=trial.edit,
                    donor=donor,
                    speaks=speaks,
                    record=trial.record and speaks,
                    observer=trial.observer,
                )
                room -= len(trial.prompt.query)

    def _next_bundle(self) -> list[HeadTrial]:
        """The first waiting trial, and those behind it that can share its donor."""
        first = self.waiting[0]
        most = min(self.slots // 2, 2 * self._step_tokens // len(first.prompt.query)) if first.donor else 1
        bundle = [first]
        while len(bundle) < min(most, len(self.waiting)):
            other = self.waiting[len(bundle)]
            if (other.donor, other.prompt) != (first.donor, first.prompt):
                break
            bundle.append(other)
        return bundle

    def _make_room(self, keys: Sequence[tuple[tuple[int, ...], Edit | None]]) -> bool:
        if not (missing := sum(key not in self._prefixes for key in set(keys))):
            return True
        used = {row.prefix for row in self._rows()}
        idle = [key for key, prefix in self._prefixes.items() if prefix not in used and key not in keys]
        surplus = max(0, len(self._prefixes) + missing - self._most_prefixes)
        if surplus > len(idle):
            return False
        for key in idle[:surplus]:
            del self._prefixes[key]
        return True

    def _prefix(self, tokens: tuple[int, ...], ablation: Edit | None) -> Prefix:
        if (key := (tokens, ablation)) not in self._prefixes:
            prefix = Prefix(len(tokens))
            if tokens:
                self.subject.forward(
                    Step([Row(prefix=Prefix(0), new=tokens, edit=ablation, fills=prefix)], self._cache)
                )
                self.prefilled += len(tokens)
            self._prefixes[key] = prefix
        self._prefixes.move_to_end(key)
        return self._prefixes[key]


def _gathered(layers: Sequence[Tensor]) -> Tensor:
    """[row, layer, head], on the CPU."""
    return torch.stack([norms.to(layers[-1].device) for norms in layers], 1).cpu()
