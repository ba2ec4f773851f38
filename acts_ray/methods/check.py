"""A one-call check of a user's method, on the simulator, with no Ray and no model."""

import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import product
from typing import Any

from acts_analysis.support.arguments import plain
from acts_ray.decoding.call import Call, Method
from acts_ray.decoding.main_routine import ONE_TRACE
from acts_ray.decoding.policy_run import PolicyRun
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import Crib
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES
from acts_ray.formats.sampling import Sampling
from acts_ray.grading import Rubric
from acts_ray.grading.sorting import Sorter
from acts_ray.methods.registry import call_of, require_async
from acts_ray.methods.spec import Bound, Need, Traits, spec_of
from acts_ray.methods.stopping.baseline import baseline
from acts_ray.methods.stopping.n_spike import n_spike
from acts_ray.support.arguments import checked
from acts_ray.support.errors import ActsError, InputError
from acts_ray.support.settings import check, schema_of

SECONDS = 10.0  # of CPU time for one situation, which takes a sound method a few milliseconds
_OF_VOTES = 3  # times as much, for a method that reads many traces

_MODELS = {
    "an ordinary trace": SimOptions(),
    "a trace with no spikes": SimOptions(spike_rate=0.0),
    "a spike at nearly every token": SimOptions(spike_rate=1.0, think_length=60),
    "a model that tries to stop at once": SimOptions(think_length=1, spread=0.0),
    "a model that never stops": SimOptions(think_length=10**6, answer_length=10**6),
    "a model that always gives one answer": SimOptions(think_length=20, accuracy=1.0, think_needed=0),
}
_ROOMY = 300  # a thinking budget
_RUBRIC = Rubric(grader="number").to_json()


class _Stuck(BaseException):
    """Not an Exception, so that neither the method nor the decoder catches it."""


@checked
def check_method(method: Method, **settings: Any) -> None:
    """Raise ActsError unless the method ends with an outcome, and always the same one, on traces of every kind.

    It must also keep to what it declares.
    """
    schema = schema_of(require_async(method), skip=1)
    try:
        values = check(schema, {key: plain(value) for key, value in settings.items()}).model_dump()
    except InputError as error:
        raise InputError(": ".join([*map(str, error.place), str(error)])) from None
    with closing(Sorter()) as sorter:
        for profile, about, budget in product(("qwen3", "prompted", "plain"), _MODELS, (0, 1, _ROOMY)):
            _check_situation(method, values, sorter, profile=profile, about=about, budget=budget)


def _check_situation(
    method: Method, settings: dict[str, Any], sorter: Sorter, *, profile: str, about: str, budget: int
) -> None:
    traits, name = spec_of(method).traits(settings, budget), method.__name__
    if profile == "plain" and "thinking" in traits.needs:
        return
    situation = f"on {about} (profile {profile}, a thinking budget of {budget})"
    common: dict[str, Any] = {"sampling": Sampling(), "think": budget, "answer": 40}
    call = call_of(method=method, settings=settings, traces=(traits.bound or Bound()).traces, **common)
    company = [call_of(method=other, settings={}, **common) for other in (baseline, n_spike)]
    try:
        with _cpu_limit(SECONDS * (_OF_VOTES if traits.over_traces else 1)):
            alone, again = (
                _runs(profile, _MODELS[about], calls, sorter, confidence="confidence" in traits.needs)
                for calls in ([call], [call, *company, call])
            )
    except _Stuck:
        raise ActsError(f"{name} did not end {situation}") from None
    for (first,), (second, *_, third) in zip(alone, again, strict=True):
        if error := first.error or second.error or third.error:
            if profile == "prompted" and "the boundary signal cannot work" in str(error):
                return  # that is the profile's fault, and `qwen3` has checked the method
            hint = "; if it needs one, mark it with @needs_thinking" if "thinking phase" in str(error) else ""
            raise ActsError(f"{error}, {situation}{hint}")
        if any((other.outcome, other.usage) != (first.outcome, first.usage) for other in (second, third)):
            raise ActsError(
                f"{name} gave different results {situation}; it may use no random numbers, clock or state outside "
                "the call"
            )
        if breach := _breach(first, traits):
            raise ActsError(f"{name} {breach}, {situation}")
    # Two bookmarks may meet by chance, or for want of room, but not on every ordinary trace.
    is_ordinary = (profile, about, budget) == ("qwen3", next(iter(_MODELS)), _ROOMY)
    if is_ordinary and all(run.counts["answers"] > run.counts["replies"] for (run,) in alone):
        raise ActsError(f"{name} took the same reply several times: {ONE_TRACE}")


def _breach(run: PolicyRun, traits: Traits) -> str | None:
    """What the method did against its own declaration, if anything."""
    events = Counter(event.kind for event in run.usage.events)
    used: dict[Need, int] = {
        "answers": events["fork"],
        "signal": events["spike"] + events["probe"] + events["critique"],
        "pauses": run.counts["pauses"] if traits.declared and "thinking" not in traits.needs else 0,
    }
    for need, count in used.items():
        if count and need not in traits.needs:
            return f"uses {need!r}, which is not among its `needs`"
    if traits.bound and events["probe"] and not traits.bound.probe_tokens:
        return "calls probe(), and its `bound` allows no `probe_tokens`"
    counts = {
        "answers": len(run.outcome.candidates),
        "critiques": events["critique"],
        "trials": run.counts["trials"],
        "traces": run.counts["traces"],
    }
    for name, count in counts.items():
        if traits.bound and count > (most := getattr(traits.bound, name)):
            return f"took {count} {name}, and its `bound` allows {most}"
    return None


def _runs(
    profile: str, options: SimOptions, calls: list[Call], sorter: Sorter, *, confidence: bool
) -> list[list[PolicyRun]]:
    chat_format = ChatFormat(PROFILES[profile], SimTokenizer())
    prompt, crib = chat_format.prompt("What is 2 + 2?"), Crib(instance="", gold="4", demos=0)
    jobs = [
        TreeJob(key=f"{seed}", prompt=prompt, calls=calls, crib=crib, rubric=_RUBRIC, confidence=confidence)
        for seed in range(4)
    ]
    finished = Runner(SimEngine(chat_format, options), chat_format, 8192, sorter=sorter).run(jobs)
    return [tree_run.policies for tree_run in sorted(finished, key=lambda tree_run: tree_run.number)]


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    if not hasattr(signal, "SIGVTALRM") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Stuck

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1)  # again, since a finaliser swallows what is raised in it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
