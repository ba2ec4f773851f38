"""The trace tree alone, on sim with no step time: its speed on one core, and how that changes with a trace's length."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from time import perf_counter, process_time
from typing import Any, NamedTuple

from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.methods.registry import METHODS
from acts_ray.runs.plan import make_plan
from acts_ray.runtime.replica import YOUNG_OBJECTS
from benchmarks.speed.paged_sim import PagedSim
from benchmarks.speed.rounds import Figure, side_by_side, spread
from benchmarks.speed.setting import Setting

CONTEXT = 131_072
SHORT, LONG = 2_000, 32_000
THINKING_TOKENS = 256_000  # on each side, so both do about as much work

# Most of Table 5 stops early. These act at every spike or paragraph to the end, and the first writes a Wait at each.
RESTLESS = [
    {"name": "n_critique", "threshold": 0.01, "n": 100_000},
    {"name": "fork", "threshold": 0.01, "min_score": 5, "max_forks": 10_000},
    {"name": "n_spike", "signal": "boundary", "threshold": 1.0},
    {"name": "answer_confidence", "every": "paragraph", "min_confidence": 1.0},
]


class Timing(NamedTuple):
    speed: float  # decoded tokens in a second of CPU time
    sim_share: float


def sweep(**overrides: Any) -> tuple[ChatFormat, list[Call]]:
    plan = make_plan("acts-table5", overrides={"models": "sim", "tasks": "modarith", **overrides}, limit=1)
    (group,) = plan.groups
    calls = [
        Call(method=METHODS[c.method], settings=c.settings, sampling=c.sampling, think=c.think, answer=c.answer)
        for c in group.configs
    ]
    return group.model.chat_format, calls


def units(chat_format: ChatFormat, calls: list[Call], count: int) -> list[TreeJob]:
    return [
        TreeJob(key=f"{index}", prompt=chat_format.prompt(f"Question {index}: {'and so on, ' * 25}"), calls=calls)
        for index in range(count)
    ]


def time_tree(chat_format: ChatFormat, calls: list[Call], options: SimOptions, count: int) -> Timing:
    """From admission to the rows of `traces`."""
    engine, in_sim = SimEngine(chat_format, options), 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal in_sim
            start = perf_counter()  # to read the CPU's time can cost as much as a token
            result = function(*arguments)
            in_sim += perf_counter() - start
            return result

        return call

    vars(engine).update(add=timed(engine.add), step=timed(engine.step))
    runner = Runner(engine, chat_format, CONTEXT)
    work, start, began = units(chat_format, calls, count), process_time(), perf_counter()
    for tree_run in runner.run(work):
        assert not any(run.error for run in tree_run.policies)
        list(tree_run.tree.new_segments())
    return Timing(runner.decoded / (process_time() - start), in_sim / (perf_counter() - began))


def at_length(length: int, tokens: int, **overrides: Any) -> Callable[[], Timing]:
    budgets = [length] if overrides else [length // 4, length // 2, length]
    chat_format, calls = sweep(**overrides, **{"budget.think": budgets})
    return lambda: time_tree(chat_format, calls, SimOptions(think_length=length, spread=0.0), tokens // length)


def evictions(method_entries: list[Any], after: list[Any] | None = None) -> str:
    """With heavy-tailed lengths, in a cache that holds a sixth of the traces. `after` has run before them."""
    options, settings = SimOptions(think_length=1000, spread=1.0), {"budget.think": 4096, "budget.answer": 64}
    chat_format, calls = sweep(methods=method_entries, **settings)
    work = units(chat_format, calls, 128)
    if after:
        earlier = units(*sweep(methods=after, **settings), len(work))
        done = Runner(SimEngine(chat_format, options), chat_format, CONTEXT).run(earlier)
        stored = {tree_run.job.key: list(tree_run.tree.new_segments()) for tree_run in done}
        work = [replace(unit, stored=stored[unit.key]) for unit in work]
    engine = PagedSim(chat_format, options, 30_000)
    list(Runner(engine, chat_format, CONTEXT).run(work))
    return (
        f"{engine.recomputed:,} tokens evicted too soon, the cache at most {engine.fullest / engine.capacity:.0%} full"
    )


def measure(setting: Setting) -> Iterator[Figure | str]:
    time_tree(*sweep(), SimOptions(), 1)  # fills the tables of tokens
    gc.freeze()  # as a replica does
    gc.set_threshold(YOUNG_OBJECTS)
    for name, tokens, overrides, target in (
        ("the 51 configurations of `acts-table5`", THINKING_TOKENS, {}, ""),
        ("four methods that act at every spike or paragraph", THINKING_TOKENS // 2, {"methods": RESTLESS}, "150,000"),
    ):
        sides = side_by_side(setting.rounds, *(at_length(length, tokens, **overrides) for length in (SHORT, LONG)))
        short, long = ([timing.speed for timing in side] for side in sides)
        found = f"{spread(short)} tokens a second on traces of {SHORT:,}, and {spread(long)} on {LONG:,}"
        share = spread((timing.sim_share for timing in sides[0]), ".0%")
        yield Figure(f"The trace tree on one core, with {name}", f"{found}; `sim` takes {share} of the time", target)
    yield f"forks in a simulated cache: {evictions(['prophet_lookback', {'name': 'fork', 'min_score': 5}])}"
    yield f"trials added to a finished run: {evictions([{'name': 'answer_agreement', 'n': 8}], ['baseline'])}"
