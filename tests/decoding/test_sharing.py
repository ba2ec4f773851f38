"""Sharing a tree changes what is decoded, and nothing that a method sees."""

from functools import partial
from itertools import count, islice

import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.decoding.branch import SIDE_KINDS, Branch
from acts_ray.decoding.call import Stopping
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree import check_stored, compact
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.sim import SimEngine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.formats.chat_format import ChatFormat
from acts_ray.formats.profiles import PROFILES, Profile
from acts_ray.formats.sampling import Sampling
from acts_ray.methods.registry import METHODS, call_of
from acts_ray.methods.spec import spec_of
from chunky import ChunkyEngine
from voting import RUBRIC, InlineSorter

SPELLED = Profile("custom", open="<think>", control=("[the end]",), close="\n[the end]\n")
ON_SIM = [*(PROFILES[name] for name in ("qwen3", "smollm3", "glm", "s1", "prompted", "plain")), SPELLED]

thresholds = st.sampled_from([0.0, 0.002, 0.05, 0.25, 1.0])
signals = st.sampled_from(["control", "boundary"])
TRIGGER = {
    "threshold": thresholds,
    "signal": signals,
    "every": st.sampled_from(["spike", "spike", "paragraph", "reflection"]),
}
CRITIQUE = {**TRIGGER, "min_confidence": st.none() | st.floats(0, 1)}
SETTINGS = {
    "baseline": {"force_answer": st.booleans()},
    "no_thinking": {},
    "wait": {"n": st.integers(0, 4)},
    "n_spike": {**TRIGGER, "n": st.integers(1, 5)},
    "accumulated": {"total": st.floats(0.001, 3), "signal": signals},
    "last_interval": TRIGGER,
    "self_critique": CRITIQUE,
    "n_critique": {**CRITIQUE, "n": st.integers(1, 3)},
    "peak_threshold": {"observe": st.floats(0, 1), "signal": signals},
    "prophet_lookback": {"signal": signals},
    "phase_shift": {"threshold": thresholds, "evidence": st.floats(0.5, 3), "signal": signals},
    "answer_confidence": {
        "min_confidence": st.floats(0.5, 1),
        "every": st.sampled_from(["paragraph", "reflection"]),
        "max_trials": st.none() | st.integers(1, 3),
    },
    "answer_agreement": {"every": st.sampled_from([1, 8, 16]), "n": st.integers(1, 4)},
    "fork": {
        **CRITIQUE,
        "min_score": st.none() | st.integers(1, 5),
        "max_forks": st.integers(0, 4),
        "waits": st.integers(0, 2),
        "answers": st.integers(1, 3),
    },
    **{name: {"samples": st.integers(1, 4)} for name in ("self_consistency", "rerank", "best_of_n")},
    "tree_of_thought": {key: st.integers(1, 4) for key in ("steps", "branching", "beam")},
    "adaptive_consistency": {"samples": st.integers(1, 6), "confidence": st.floats(0.5, 1), "batch": st.integers(1, 3)},
    "window_consistency": {"samples": st.integers(1, 6), "window": st.integers(1, 3)},
    "short_m": {"samples": st.integers(1, 5), "m": st.integers(1, 3)},
    "deepconf": {
        "samples": st.integers(1, 6),
        "warm_up": st.integers(1, 3),
        "keep": st.floats(0, 1),
        "window": st.sampled_from([1, 8, 40]),
    },
    "parallel_probe": {
        "samples": st.integers(1, 4),
        "every": st.sampled_from([4, 16]),
        **{key: st.integers(1, 3) for key in ("warm_up", "patience", "stable")},
    },
}
STOPPING = sorted(name for name, each in METHODS.items() if ".stopping." in each.__module__ and name != "fork")


def needs_thinking(name):
    return "thinking" in spec_of(METHODS[name]).needs


@st.composite
def sweeps(draw):
    profile = draw(st.sampled_from(ON_SIM))
    names = [name for name in sorted(METHODS) if profile.thinks or not needs_thinking(name)]

    def policy(name, watch_eos):
        values = draw(st.fixed_dictionaries(SETTINGS[name]))
        if watch_eos or not profile.thinks:
            values.pop("every", None)
        if watch_eos or not profile.close.startswith("\n"):
            values.pop("signal", None)
        return Stopping(METHODS[name], values)

    calls = []
    for name in draw(st.lists(st.sampled_from(names), min_size=2, max_size=8)):
        each = spec_of(METHODS[name]).over_traces and draw(
            st.none() | st.sampled_from([n for n in names if n in STOPPING])
        )
        watch_eos = not any(map(needs_thinking, filter(None, (name, each)))) and draw(st.booleans())
        method, values = policy(name, watch_eos)
        calls.append(
            call_of(
                method=method,
                settings=values,
                each=policy(each, watch_eos) if each else None,
                sampling=Sampling(draw(st.sampled_from([0.6, 0.6, 0.6, 1.0]))),
                think=draw(st.integers(0, 120)),
                answer=draw(st.integers(1, 40)),
                watch_eos=watch_eos,
                closing=draw(st.sampled_from([None, None, "Time is up."])),
            )
        )
    options = SimOptions(think_length=draw(st.integers(1, 80)), spike_rate=draw(st.sampled_from([0.0, 0.05, 0.5])))
    stop = draw(st.sampled_from([None, r"\S(\n)"]))
    return profile, options, draw(st.integers(1, 8)), f"{draw(st.integers(0, 1000))}", stop, calls


def call(name, think=200, **values):
    return call_of(method=METHODS[name], settings=values, sampling=Sampling(), think=think, answer=40)


def job_of(chat_format, **fields):
    return TreeJob(prompt=chat_format.prompt("?"), rubric=RUBRIC, confidence=True, **fields)


def races(calls):
    """Such a method may decode a little past the end of the race, where one trace is served sooner than another."""
    return any(each.method is METHODS["short_m"] for each in calls)


def decode(profile, options, batch, key, stop, calls, stored=(), engine=SimEngine):
    chat_format = ChatFormat(profile, SimTokenizer())
    runner = Runner(engine(chat_format, options, batch), chat_format, 10_000, sorter=InlineSorter())
    (tree_run,) = runner.run([job_of(chat_format, key=key, calls=calls, stop=stop, stored=stored)])
    assert [run.error for run in tree_run.policies] == [None] * len(calls)
    return tree_run


def results(tree_run):
    return [(run.outcome, run.usage) for run in tree_run.policies]


def tokens(*tree_runs):
    segments = (segment for tree_run in tree_runs for segment in tree_run.tree.new_segments())
    return [(s["branch_id"], s["start"] + i, token) for s in segments for i, token in enumerate(s["tokens"])]


def lead(*tree_runs):
    """The most that traces can have gone on unread: a token for each step of a probe."""
    segments = (segment for tree_run in tree_runs for segment in tree_run.tree.new_segments())
    return sum(len(segment["tokens"]) for segment in segments if segment["kind"] in SIDE_KINDS)


@settings(max_examples=300)
@given(sweeps())
def test_together_each_method_gets_what_it_gets_alone(sweep):
    *setting, calls = sweep
    together = decode(*setting, calls)
    alone = [decode(*setting, [one]) for one in calls]
    assert results(together) == [results(tree_run)[0] for tree_run in alone]
    # Exactly the tokens that some method needs, each once; and the bill is what a method alone really costs.
    assert len(tokens(together)) == len(set(tokens(together)))
    assert races(calls) or len(set(tokens(together)) ^ set(tokens(*alone))) <= lead(together, *alone)
    for tree_run, (_, usage) in zip(alone, results(together), strict=True):
        assert tree_run.decoded >= usage.sampled_tokens
        assert tree_run.decoded <= usage.sampled_tokens + lead(tree_run) or races(tree_run.job.calls)
    for run in together.policies:
        traces = run.call.settings.get("samples") or run.call.settings.get("beam", 1)
        assert run.usage.think_tokens <= traces * run.call.think


@given(sweeps())
def test_a_stored_tree_is_replayed_and_only_grows(sweep):
    *setting, calls = sweep
    first = decode(*setting, calls[:1])
    grown = decode(*setting, calls, stored=list(first.tree.new_segments()))
    whole = decode(*setting, calls)
    assert results(grown) == results(whole)
    assert len(tokens(first, grown)) == len(set(tokens(first, grown)))
    assert races(calls) or len(set(tokens(first, grown)) ^ set(tokens(whole))) <= lead(first, grown, whole)


@settings(max_examples=200)
@given(sweeps(), st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 9), st.booleans())
def test_a_tree_that_is_saved_as_it_grows_survives_any_number_of_losses(sweep, lives, every, is_chunky):
    profile, options, batch, key, stop, calls = sweep
    chat_format, whole, rows = ChatFormat(profile, SimTokenizer()), decode(*sweep), []
    for steps in [*lives, 10**6]:
        stored = list(map(compact, rows))
        check_stored(stored)
        engine = (ChunkyEngine if is_chunky else SimEngine)(chat_format, options, batch)
        runner = Runner(engine, chat_format, 10_000, sorter=InlineSorter())
        runner.submit(job_of(chat_format, key=key, calls=calls, stop=stop, stored=stored))
        for step in range(1, steps + 1):
            if finished := runner.step():
                break
            if not step % every:
                rows += [row for _, segments in runner.save(older_than=0) for row in segments]
        if finished:
            break
    rows += finished[0].tree.new_segments()
    kept = [(row["branch_id"], row["start"] + i, token) for row in rows for i, token in enumerate(row["tokens"])]
    assert results(finished[0]) == results(whole)
    assert len(kept) == len(set(kept))
    assert races(calls) or len(set(tokens(whole)) - set(kept)) <= lead(whole)
    assert races(calls) or is_chunky or len(set(kept) - set(tokens(whole))) <= lead(whole)
    assert [row["kind"] for row in rows].count("prompt") == 1
    assert all(len(row["pieces"]) == len(row["tokens"]) for row in rows)


@settings(max_examples=200)
@given(sweeps(), st.integers())
def test_an_engine_that_gives_late_chunks_and_ends_requests_itself_changes_no_result(sweep, seed):
    *setting, calls = sweep
    plain, chunky = decode(*sweep), partial(ChunkyEngine, seed=seed)
    first = decode(*setting, calls[:1], engine=chunky)
    grown = decode(*sweep, stored=list(first.tree.new_segments()), engine=chunky)
    assert results(decode(*sweep, engine=chunky)) == results(grown) == results(plain)
    assert races(calls) or len(set(tokens(plain)) - set(tokens(first, grown))) <= lead(plain)
    assert len(tokens(first, grown)) == len(set(tokens(first, grown)))


@given(sweeps(), st.integers(2, 6))
def test_a_failed_request_fails_only_the_methods_that_read_it_and_a_retry_mends_them(sweep, every):
    profile, options, batch, key, stop, calls = sweep
    chat_format, expected = ChatFormat(profile, SimTokenizer()), results(decode(*sweep))
    engine = ChunkyEngine(chat_format, options, batch, fails=lambda request: request.id % every == 1)
    job = job_of(chat_format, key=key, calls=calls, stop=stop)
    (faulty,) = Runner(engine, chat_format, 10_000, sorter=InlineSorter()).run([job])
    for run, right in zip(faulty.policies, expected, strict=True):
        assert "HTTP 400" in str(run.error) and run.outcome is None if run.error else (run.outcome, run.usage) == right
    assert faulty.failed_requests or not any(run.error for run in faulty.policies)
    assert not engine.open
    assert results(decode(*sweep, stored=list(faulty.tree.new_segments()))) == expected


def test_a_failed_answer_spares_the_method_that_gives_another():
    chat_format = ChatFormat(PROFILES["qwen3"], SimTokenizer())
    engine = ChunkyEngine(
        chat_format,
        SimOptions(),
        fails=lambda request: (
            request.max_tokens == 40 and not request.position and len(request.tokens) < request.prompt_length + 15
        ),
    )
    job = TreeJob(key="1", prompt=chat_format.prompt("?"), calls=[call("baseline", 5), call("baseline", 30)])
    (tree_run,) = Runner(engine, chat_format, 10_000, sorter=InlineSorter()).run([job])
    assert [str(run.error) for run in tree_run.policies] == ["the engine failed a request: HTTP 400", "None"]


@pytest.mark.parametrize(("batch", "most_again"), [(1, 1.0), (32, 0.15)])
def test_a_probed_trace_is_not_submitted_again_unless_the_batch_has_no_room(batch, most_again):
    chat_format, never = ChatFormat(PROFILES["qwen3"], SimTokenizer()), {"min_confidence": 1.0}
    runner = Runner(SimEngine(chat_format, SimOptions(think_length=600), batch), chat_format, 10_000)
    calls = [call("answer_confidence", 2000, **never)]
    jobs = [TreeJob(key=str(key), prompt=chat_format.prompt("?"), calls=calls) for key in range(8 * batch)]
    segments = [row for tree_run in runner.run(jobs) for row in tree_run.tree.new_segments()]
    again = sum(row["kind"] == "start" and row["start"] > 0 for row in segments)
    assert most_again - 0.15 <= again / sum(row["kind"] == "trial" for row in segments) <= most_again


def test_methods_share_a_critique_and_an_answer():
    setting = PROFILES["qwen3"], SimOptions(spike_rate=0.2), 8, "1", None
    critic, forker = call("self_critique", threshold=0.01), call("fork", threshold=0.01, min_score=1, max_forks=1)
    alone = decode(*setting, [forker])
    assert decode(*setting, [forker, call("n_spike", threshold=0.01)]).decoded == alone.decoded

    def critiques(*calls):
        return sum(segment["kind"] == "critique" for segment in decode(*setting, calls).tree.new_segments())

    assert critiques(critic, forker) == critiques(critic) >= critiques(forker) == 1


def test_trials_and_boundaries_are_shared_among_methods_bars_and_budgets():
    setting = PROFILES["qwen3"], SimOptions(think_length=400, spread=0.0), 8, "1", None

    def asides(kind, *calls):
        return sum(len(s["tokens"]) for s in decode(*setting, calls).tree.new_segments() if s["kind"] == kind)

    def check(kind, most, *others):
        assert asides(kind, most, *others) == asides(kind, most) > max(asides(kind, other) for other in others) > 0

    check("trial", call("answer_agreement", every=16, n=99), call("answer_agreement", 150, every=32))
    check(
        "trial",
        call("answer_confidence", every="paragraph", min_confidence=1.0),
        call("answer_confidence", every="paragraph", min_confidence=0.5),
    )
    check("boundary", call("n_spike", signal="boundary", threshold=1.0), call("accumulated", 90, signal="boundary"))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40), st.integers(0, 3)), max_size=60))
def test_a_context_is_all_that_leads_to_a_point_however_deep(steps):
    fresh = count()
    branch = Branch(
        id="", parent=None, offset=0, injected=[next(fresh)], sampling=Sampling(), watch=(0,), kind="prompt"
    )
    expected = [0]
    for injected, kept, dropped in steps:
        written = list(islice(fresh, injected))
        branch = Branch(
            id="",
            parent=branch,
            offset=len(expected) - branch.base,
            injected=written,
            sampling=Sampling(),
            watch=(0,),
            kind="inject",
        )
        branch.tokens.extend(islice(fresh, kept + dropped))
        expected += [*written, *branch.tokens[:kept]]
        assert branch.context(kept).tolist() == expected
        assert branch.last(kept, 7).tolist() == expected[-7:]
