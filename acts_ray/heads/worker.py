"""A replica's work on heads: turns units into trials of the batcher, and finished trials into rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import torch

from acts_ray.decoding.runner import Occupancy
from acts_ray.engines.registry import load_tokenizer
from acts_ray.engines.spec import EngineSpec
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import Profile
from acts_ray.grading import GradingProcess
from acts_ray.heads.conditions import Condition
from acts_ray.heads.model.anatomy import Edit
from acts_ray.heads.model.batcher import HeadTrial, Prompt
from acts_ray.heads.model.loader import load_batcher
from acts_ray.heads.model.observers import RANDOM_LENGTH, RANDOM_SEQUENCES, Induction, Picture, random_tokens
from acts_ray.heads.prompter import Prompter
from acts_ray.heads.work import HeadItem, blank_rows, grade
from acts_ray.results.rows import Row
from acts_ray.runtime.worker import Output
from acts_ray.support.errors import ActsError


@dataclass(eq=False)
class _Unit:
    ticket: int
    work: HeadItem
    trials: list[HeadTrial] = field(default_factory=list)
    done: int = 0


class HeadWorker:
    def __init__(self, spec: EngineSpec, profile: Profile, room: int) -> None:
        # A tokenizer for each thread: they are not safe to share.
        self._writer, self._watcher, self._reader = (
            Prompter(ChatFormat(profile, load_tokenizer(spec))) for _ in range(3)
        )
        self._context, self._room = spec.context, max(room, 2 * RANDOM_LENGTH + 1)
        self._batcher = load_batcher(spec, self._room)
        self.max_batch = self._batcher.slots

    @property
    def decoded(self) -> int:
        return self._batcher.decoded

    @property
    def busy(self) -> bool:
        return bool(self._batcher.waiting or self._batcher.running)

    def occupancy(self) -> Occupancy:
        running = list(self._batcher.running)
        tokens = sum(len(trial.reply) for trial in running)
        return Occupancy(
            running=len({trial.note for trial in running}),
            tokens=tokens,
            allowance=sum(trial.max_tokens for trial in running) - tokens,
        )

    def prepare(self, ticket: int, work: HeadItem) -> _Unit:
        unit = _Unit(ticket, work)
        if work.conditions[0].kind == "random_tokens":
            unit.trials = [self._random(sequence) for sequence in range(RANDOM_SEQUENCES)]
        else:
            unit.trials = [self._trial(work, condition) for condition in work.conditions]
        for trial in unit.trials:
            trial.note = unit
        return unit

    def step(self, units: Sequence[_Unit]) -> list[_Unit]:
        self._batcher.waiting += (trial for unit in units for trial in unit.trials)
        ended = []
        for trial in self._batcher.step():
            unit, trial.note = trial.note, None
            unit.done += 1
            if unit.done == len(unit.trials):
                ended.append(unit)
        return ended

    def save(self, older_than: float) -> Output:
        """A trial is short, and runs again from its start."""
        return Output()

    def give_back(self, count: int) -> Output:
        """Its occupancy shows no unit as waiting, so none is asked for."""
        return Output()

    def finish(self, ended: Sequence[_Unit], grader: GradingProcess) -> Output:
        rows = []
        for unit in ended:
            blanks = list(blank_rows(unit.work))
            if blanks[0]["kind"] == "random_tokens":
                scores = [trial.observer.scores() for trial in unit.trials]  # type: ignore[union-attr]
                rows.append(blanks[0] | {"induction": torch.stack(scores).mean(0).tolist()})
            else:
                rows += (row | self._read(unit.work, trial) for row, trial in zip(blanks, unit.trials, strict=True))
        grade(rows, grader)
        return Output(finished=[unit.ticket for unit in ended], rows=rows)

    def close(self) -> None:
        del self._batcher

    def _random(self, sequence: int) -> HeadTrial:
        config = self._batcher.subject.model.config
        start = self._writer.chat_format.tokenizer.eos[0] if config.bos_token_id is None else config.bos_token_id
        tokens = (start, *2 * random_tokens(config.vocab_size, sequence))
        return HeadTrial(prompt=Prompt((), tokens), observer=Induction(tokens))

    def _trial(self, work: HeadItem, condition: Condition) -> HeadTrial:
        frame, kind = work.frame, condition.kind
        answer = 0 if kind in ("induction", "attention") else frame.answer
        prompt = self._prompt(work, frame.prefix, answer)
        if not answer:
            tokens = prompt.prefix + prompt.query
            observer = Induction(tokens) if kind == "induction" else Picture(condition.heads, len(tokens))
            return HeadTrial(prompt=prompt, observer=observer)
        return HeadTrial(
            prompt=prompt,
            max_tokens=answer,
            ends=partial(self._watcher.ends, frame.stop),
            edit=Edit(condition.heads, condition.mlp) if condition.target else None,
            donor=self._prompt(work, frame.donor, answer) if kind == "patch" else None,
            record=kind in ("few", "many"),
        )

    def _prompt(self, work: HeadItem, prefix: str, answer: int) -> Prompt:
        prompt = Prompt(*self._writer.split(work.frame.framing, prefix, work.case.query, work.case.history))
        own = len(prompt.query) + answer
        if own > self._room or len(prompt.prefix) + own > self._context:
            raise ActsError(f"a prompt and answer of {len(prompt.prefix) + own:,} tokens are longer than was planned")
        return prompt

    def _read(self, work: HeadItem, trial: HeadTrial) -> Row:
        prefix, query = trial.prompt
        row: Row = {"prompt_tokens": len(prefix) + len(query), "query_tokens": len(query)}
        if trial.reply:
            text = self._reader.text(work.frame.stop, trial.reply)
            row |= {"response": text, "answer_tokens": len(trial.reply), "truncated": not trial.ended}
        if trial.norms is not None:
            row["norms"] = trial.norms.tolist()
        if isinstance(trial.observer, Induction) and (scores := trial.observer.scores()) is not None:
            row["induction"] = scores.tolist()
        if isinstance(trial.observer, Picture):
            weights = trial.observer.weights()
            pieces = self._reader.chat_format.pieces(query)[-len(weights) :]
            row |= {"attention": weights.tolist(), "pieces": pieces, "span": trial.observer.span}
        return row
