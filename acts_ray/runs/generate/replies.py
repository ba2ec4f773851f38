"""Turns decoded trees into what `generate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from acts_ray.decoding.tree_job import TreeRun
from acts_ray.grading import PICKS, WITHOUT_GRADER, Ballots, GradingProcess, Submission
from acts_ray.runs.generate.arguments import Chat
from acts_ray.support.errors import ActsError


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
    ballots: Ballots
    pick: str


def read_reply(tree_run: TreeRun) -> Reply:
    (run,), tree, start = tree_run.policies, tree_run.tree, len(tree_run.job.prompt)
    outcome, usage, generations = run.outcome, run.usage, []
    for candidate in outcome.candidates:
        branch = tree.find(candidate.branch_id)
        if branch.reply:
            thinking = "".join(branch.reply.pieces[: candidate.position])
        else:
            thinking = tree.chat_format.decode(branch.context(candidate.end)[start : start + candidate.position])
        generation = Generation(
            text=candidate.text,
            thinking=thinking,
            stop_reason=outcome.stop_reason,
            truncated=candidate.truncated,
            prompt_tokens=tree.prompt_tokens,
            think_tokens=usage.think_tokens,
            answer_tokens=usage.answer_tokens,
            probe_tokens=usage.probe_tokens,
        )
        generations.append(generation)
    ballots = Ballots(
        logprobs=[each.logprob for each in outcome.candidates],
        scores=[each.score for each in outcome.candidates],
        cut_off=[each.cut_off for each in outcome.candidates],
    )
    return Reply(generations, ballots, outcome.pick)


def choose(replies: Mapping[Chat, Reply], rubric: str | None) -> dict[Chat, Generation]:
    votes = {chat: reply for chat, reply in replies.items() if reply.pick not in WITHOUT_GRADER}
    picks = {chat: PICKS[reply.pick](reply.ballots) for chat, reply in replies.items() if chat not in votes}
    submissions = [
        Submission(
            rubric=str(rubric),
            texts=[each.text for each in reply.generations],
            logprobs=reply.ballots.logprobs,
            pick=reply.pick,
            cut_off=reply.ballots.cut_off,
        )
        for reply in votes.values()
    ]
    with GradingProcess() as grading:
        for chat, verdict in zip(votes, grading.grade(submissions), strict=True):
            if verdict.error:
                raise ActsError(f"cannot compare the answers to {chat[1]!r:.80}: {verdict.error}")
            picks[chat] = verdict.chosen
    return {chat: replies[chat].generations[index] for chat, index in picks.items()}
