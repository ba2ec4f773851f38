"""What one sample of a configuration can take: of `budget.total`, of the context, and in tokens."""

from acts_ray.formats.chat_format import CRITIQUE, ChatFormat
from acts_ray.job.variant import Variant
from acts_ray.support.errors import InputError

USER_METHOD_ROOM = 2048  # context for a user's own probes, which planning cannot see


def prompt_cap(variant: Variant, chat_format: ChatFormat) -> int | None:
    """Give `budget.prompt`, or else what `budget.total` leaves. Refuse thinking and answers that could spend more."""
    budget = variant.budget
    if budget.total is None:
        return budget.prompt
    think, traces, answers = _think(variant, chat_format), _traces(variant), _answers(variant, chat_format)
    output = traces * think + answers * budget.answer
    if (budget.prompt or 1) + output > budget.total:
        terms = [f"prompt {budget.prompt:,}" if budget.prompt else "a prompt"]
        terms += [f"{traces} × think {think:,}"] if think else []
        terms += [f"{answers} × answer {budget.answer:,}"]
        spent = f"{budget.prompt + output:,}" if budget.prompt else f"over {output:,}"
        raise InputError(
            f"{variant.label(chat_format.profile)!r} can spend {' + '.join(terms)} = {spent} tokens, and budget.total "
            f"is {budget.total:,}",
            *variant.place,
        )
    return budget.prompt or budget.total - output


def output_room(variant: Variant, chat_format: ChatFormat) -> int:
    """Give the context that a sample needs after its prompt."""
    answer, bound = variant.budget.answer, variant.bound
    after = max(chat_format.reserve(answer), chat_format.reserve(answer, bound.question or CRITIQUE))
    if bound.trials:
        after = max(after, chat_format.longest_trial)
    return _think(variant, chat_format) + after + _verifying(variant, chat_format)


def most_tokens(variant: Variant, chat_format: ChatFormat) -> int:
    """Bound a sample's `total_tokens` without `budget.total`, apart from another model's ratings."""
    bound, think = variant.bound, _think(variant, chat_format)
    answer = chat_format.longest_closing + variant.budget.answer + _verifying(variant, chat_format)
    most = _traces(variant) * think + _answers(variant, chat_format) * answer + bound.trials * chat_format.longest_trial
    most += bound.probe_tokens + bound.critiques * (len(chat_format.encode(bound.question or CRITIQUE)) + 1)
    if variant.traits.trigger == "boundary":
        most += think  # one token for each reading
    if bound.looks_back and (variant.watch_eos or not chat_format.profile.thinks):
        most += 1  # it can read a whole answer, and then write the end of the text at an earlier place
    return most


def _think(variant: Variant, chat_format: ChatFormat) -> int:
    return variant.budget.think if chat_format.profile.thinks else 0


def _traces(variant: Variant) -> int:
    """Draws that watch the answer all follow one thinking."""
    return 1 if variant.watch_eos else variant.bound.traces


def _answers(variant: Variant, chat_format: ChatFormat) -> int:
    """Where the traces are no thinking, each is an answer, even one that is dropped."""
    is_thinking = chat_format.profile.thinks and not variant.watch_eos
    return max(variant.bound.answers, 0 if is_thinking else variant.bound.traces)


def _verifying(variant: Variant, chat_format: ChatFormat) -> int:
    return chat_format.rating_tokens if variant.traits.pick == "verifier" else 0
