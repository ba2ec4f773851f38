"""Turns decoded units into what `generate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from acts_ray.decoding.decoder import Decoding
from acts_ray.errors import ActsError, InputError
from acts_ray.grading import GRADERS, PICKS, WITHOUT_GRADER, Field, GradingProcess, Submission


@dataclass(frozen=True)
class Generation:
    """The reply to one prompt. The counts are those of a run's `samples`."""

    text: str
    thinking: str
    stop_reason: str  # who ended the thinking: model, policy or budget
    truncated: bool
    prompt_tokens: int
    think_tokens: int
    answer_tokens: int
    probe_tokens: int


@dataclass(frozen=True)
class Reply:
    """One prompt's candidates, before the pick."""

    generations: list[Generation]
    field: Field
    pick: str


def read_reply(decoding: Decoding) -> Reply:
    (attempt,), tree, start = decoding.attempts, decoding.tree, len(decoding.unit.prompt)
    outcome, bill, generations = attempt.outcome, attempt.bill, []
    assert outcome
    for candidate in outcome.candidates:
        thinking = tree.find(candidate.branch_id).context(candidate.end)[start : start + candidate.position]
        texts = candidate.text, tree.dialect.decode(thinking)
        counts = start, bill.think_tokens, bill.answer_tokens, bill.probe_tokens
        generations.append(Generation(*texts, outcome.stop_reason, candidate.truncated, *counts))
    field = Field(
        logprobs=[each.logprob for each in outcome.candidates],
        scores=[each.score for each in outcome.candidates],
        cut_off=[each.cut_off for each in outcome.candidates],
    )
    return Reply(generations, field, outcome.pick)


def choose(replies: Mapping[str, Reply], rubric: str | None) -> dict[str, Generation]:
    votes = {text: reply for text, reply in replies.items() if reply.pick not in WITHOUT_GRADER}
    picks = {text: PICKS[reply.pick](reply.field) for text, reply in replies.items() if text not in votes}
    if votes and rubric is None:  # only a user's method can get this far
        raise InputError(f"grader: the method compares answers; say how, with one of {', '.join(GRADERS)}")
    submissions = [
        Submission(
            rubric=str(rubric),
            texts=[each.text for each in reply.generations],
            logprobs=reply.field.logprobs,
            pick=reply.pick,
            cut_off=reply.field.cut_off,
        )
        for reply in votes.values()
    ]
    with GradingProcess() as grading:
        for text, verdict in zip(votes, grading.grade(submissions), strict=True):
            if verdict.error:
                raise ActsError(f"cannot compare the answers to {text!r:.80}: {verdict.error}")
            picks[text] = verdict.chosen
    return {text: replies[text].generations[index] for text, index in picks.items()}
