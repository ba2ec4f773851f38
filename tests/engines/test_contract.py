"""What the trace tree relies on, checked on every engine. Real ones run in float32, where only near ties differ."""

from array import array
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import count

import pytest

from acts_ray import InputError
from acts_ray.decoding.call import Call
from acts_ray.decoding.runner import Runner
from acts_ray.decoding.tree_job import TreeJob
from acts_ray.engines.base import Request
from acts_ray.engines.registry import load_engine
from acts_ray.engines.sim_options import SimOptions
from acts_ray.formats.chat_format import CRITIQUE
from acts_ray.formats.sampling import GREEDY, Sampling
from acts_ray.methods.registry import METHODS
from chunky import ChunkyEngine
from real_model import SMALL, plain_logprobs, resolve, spec_of
from servers.sglang_mock import SglangMock, log_softmax, toy_logits, toy_logprob

WARM = Sampling(temperature=1.0, top_p=0.95, top_k=50)
STORY = "Write a long story about a lighthouse keeper."
SERVERS = [pytest.param(f"{name} server", marks=pytest.mark.server) for name in ("vllm", "llama.cpp")]
REAL = ["torch", pytest.param("vllm", marks=pytest.mark.vllm), *SERVERS]
FAILING = 13  # a seed that the chunky engine refuses
ids = count()


class Rig:
    def __init__(self, name, server=None):
        kind = "sim" if name == "chunky" else name
        if server:
            entry = server.entry(profile="prompted")
            self.model = resolve(entry.pop("id"), **entry)
        else:
            self.model = resolve("sim" if kind == "sim" else SMALL, engine=kind, dtype="float32", profile="prompted")
        self.chat_format, self.cached = self.model.chat_format, Counter()
        if name == "chunky":
            self.engine = ChunkyEngine(self.chat_format, SimOptions(), 4, fails=lambda request: request.seed == FAILING)
        else:
            self.engine = load_engine(spec_of(self.model, max_batch=4, presence_penalty=True), self.chat_format)

    def request(self, text=STORY, *, after=(), seed=1, tokens=8, sampling=GREEDY, stop=(), watch=None):
        prompt = self.chat_format.prompt(text)
        context, watch = array("i", [*prompt, *after]), watch or self.chat_format.watch
        return Request(next(ids), context, len(prompt), seed, len(after), tokens, sampling, watch, frozenset(stop))

    def run(self, *requests):
        """Each request's (token, log-probability, watched), or its error. One that the engine ends early goes on."""
        found, unfinished = {request.id: [] for request in requests}, {}

        def go_on(request, own_id):
            done = [token for token, _, _ in found[request.id]]
            unfinished[own_id] = request
            context, position = request.tokens + array("i", done), request.position + len(done)
            rest = request._replace(
                id=own_id, tokens=context, position=position, max_tokens=request.max_tokens - len(done)
            )
            self.engine.add(rest)

        for request in requests:
            go_on(request, request.id)
        ended = set()
        while unfinished:
            for chunk in self.engine.step(1.0):
                assert chunk.request not in ended
                if request := unfinished.get(chunk.request):
                    output = found[request.id]
                    output += zip(chunk.tokens, chunk.logprobs, chunk.watched, strict=True)
                    self.cached[request.id] += chunk.cached
                    is_whole = bool(output) and (len(output) >= request.max_tokens or output[-1][0] in request.stop)
                    assert chunk.finish or not is_whole
                    if chunk.finish:
                        ended.add(chunk.request)
                        del unfinished[chunk.request]
                        if chunk.finish == "error":
                            found[request.id] = chunk.error
                        elif not is_whole:
                            assert isinstance(self.engine, ChunkyEngine)
                            go_on(request, next(ids))
        assert self.engine.step(0.0) == []
        return [found[request.id] for request in requests]

    def tokens(self, *requests):
        return [[token for token, _, _ in output] for output in self.run(*requests)]


@pytest.fixture(scope="module")
def rigs(real_servers):
    with ExitStack() as stack:

        @cache
        def make(name):
            if name == "sglang mock":
                rig = Rig(name, stack.enter_context(SglangMock()))
            else:
                rig = Rig(name, real_servers(name.removesuffix(" server")) if name.endswith(" server") else None)
            if rig.model.spec.server:
                stack.callback(rig.engine.close)
            return rig

        yield make


@pytest.fixture(params=["sim", "chunky", "sglang mock", *REAL])
def rig(request, rigs):
    return rigs(request.param)


real = pytest.mark.parametrize("rig", REAL, indirect=True)


@pytest.fixture(scope="module")
def reference():
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(SMALL, dtype="float32").eval()


def test_it_gives_as_many_tokens_as_asked_even_past_its_batch(rig):
    outputs = rig.run(*(rig.request(f"{STORY} Part {n}.", tokens=n) for n in range(1, 8)))
    assert [len(output) for output in outputs] == list(range(1, 8))
    for _, logprob, watched in (token for output in outputs for token in output):
        assert logprob <= 0
        assert len(watched) == len(rig.chat_format.watch)
        assert all(0 <= probability <= 1 for probability in watched)


@pytest.mark.parametrize("rig", ["sglang mock", *REAL], indirect=True)
def test_a_tokens_confidence_follows_its_exact_signal_and_changes_nothing_else(rig, reference):
    if not rig.engine.capabilities.confidence:  # vLLM's server gives it only in place of the exact signal
        assert (rig.model.spec.server.api, rig.engine.capabilities.signal) == ("vllm", "exact")
        return
    plain, asking = rig.request(), rig.request()._replace(confidence=True)
    without, output = rig.run(plain, asking)
    tokens = [token for token, _, _ in output]
    assert tokens == [token for token, _, _ in without]
    for at, ((_, _, watched), (_, _, (*signal, confidence))) in enumerate(zip(without, output, strict=True)):
        assert signal == pytest.approx(list(watched), rel=5e-3)
        context = [*rig.request().tokens, *tokens[:at]]
        is_toy = rig.model.spec.server and rig.model.spec.server.api == "sglang"
        if is_toy:
            logprobs = [*log_softmax(toy_logits(context))[:-1], *[toy_logprob(context, -1)] * 20]
        else:
            logprobs = plain_logprobs(reference, context)[-1].tolist()
        assert confidence == pytest.approx(-sum(sorted(logprobs)[-20:]) / 20, abs=5e-3)


def test_a_stop_token_is_delivered_and_ends_the_request(rig):
    (whole,) = rig.tokens(rig.request())
    assert rig.tokens(rig.request(stop=[whole[3]])) == [whole[: whole.index(whole[3]) + 1]]


def test_an_aborted_request_ends_and_disturbs_no_other(rig):
    (expected,) = rig.tokens(rig.request("Count to twenty."))
    doomed, waiting, kept = rig.request(tokens=100), rig.request(tokens=100), rig.request("Count to twenty.")
    rig.engine.add(doomed)
    while not rig.engine.step(1.0):
        pass
    rig.engine.add(waiting)
    rig.engine.abort(waiting.id)
    rig.engine.abort(doomed.id)
    assert rig.tokens(kept) == [expected]


@pytest.mark.parametrize("rig", ["chunky", "sglang mock", *REAL], indirect=True)
def test_a_request_that_cannot_be_served_fails_alone(rig):
    (expected,) = rig.run(rig.request())
    too_long = rig.request(after=[rig.chat_format.token("1")] * rig.model.spec.context, seed=FAILING)
    error, served = rig.run(too_long, rig.request())
    assert isinstance(error, str)
    assert [token for token, _, _ in served] == [token for token, _, _ in expected]


def test_an_unknown_engine_is_refused():
    model = resolve("sim")
    with pytest.raises(InputError, match="unknown engine 'vlm'; did you mean 'vllm'"):
        load_engine(replace(model.spec, engine="vlm"), model.chat_format)


def test_a_seed_repeats_and_two_seeds_differ(rig):
    first, second, again = rig.tokens(*(rig.request(seed=seed, sampling=WARM, tokens=12) for seed in (1, 2, 1)))
    assert first == again != second


def test_a_greedy_branch_resumes_where_it_was(rig):
    (whole,) = rig.tokens(rig.request(tokens=10))
    assert rig.tokens(rig.request(after=whole[:4], tokens=6)) == [whole[4:]]


@pytest.mark.parametrize("rig", ["sim", "chunky", "torch"], indirect=True)
def test_a_sampled_branch_resumes_with_the_same_noise(rig):
    (whole,) = rig.tokens(rig.request(sampling=WARM, tokens=10))
    assert rig.tokens(rig.request(sampling=WARM, after=whole[:4], tokens=6)) == [whole[4:]]


@real
def test_the_signal_is_that_of_a_plain_forward_pass_whatever_the_sampling(rig, reference):
    digits = tuple(map(rig.chat_format.token, "12345"))
    requests = [
        rig.request("What is 2 + 2? Answer in one word.", sampling=Sampling(0.3, 0.5, 3), stop=rig.chat_format.eos),
        rig.request(STORY, sampling=Sampling(1.5, min_p=0.01), watch=digits),  # requests may watch different tokens
        rig.request("Say hi. " * 30, stop=rig.chat_format.eos),
        rig.request("What is 2 + 2?", after=rig.chat_format.encode("The answer is 4."), stop=rig.chat_format.eos),
        rig.request("Repeat: 😀😀😀😀", after=rig.chat_format.encode("😀😀")),  # a character of several tokens
    ]
    requests.append(requests[1]._replace(id=next(ids), max_tokens=1, is_question=True))
    highest = 0.0
    for request, output in zip(requests, rig.run(*requests), strict=True):
        expected = plain_logprobs(reference, [*request.tokens, *(token for token, _, _ in output)])
        for row, (token, logprob, watched) in zip(expected[len(request.tokens) - 1 :], output, strict=False):
            assert logprob == pytest.approx(row[token].item(), abs=2e-3)
            for value, exact in zip(watched, row[list(request.watch)].exp().tolist(), strict=True):
                is_hidden = not value and exact <= rig.engine.capabilities.least_signal(1) and not request.is_question
                assert is_hidden or value == pytest.approx(exact, rel=5e-3, abs=1e-12)
            highest = max(highest, *watched)
    assert highest > 0.1


@real
@pytest.mark.parametrize("penalty", [{"presence_penalty": 2.0}, {"repetition_penalty": 1.5}], ids=str)
def test_a_penalty_counts_the_whole_reply_wherever_it_was_paused(rig, reference, penalty):
    import torch

    if set(penalty) <= set(rig.engine.capabilities.fixed):
        pytest.skip("planning refuses it there")
    sampling, chant = GREEDY._replace(**penalty), rig.chat_format.encode("go on, go on, go on, go on,")
    request = rig.request("Go on.", after=chant, sampling=sampling, tokens=6)
    tokens = list(request.tokens)
    for _ in range(6):
        logits = reference(torch.tensor([tokens])).logits[0, -1].detach()
        for token in set(tokens):
            logits[token] *= sampling.repetition_penalty ** (-1 if logits[token] > 0 else 1)
        logits[list(set(tokens[request.prompt_length :]))] -= sampling.presence_penalty
        tokens.append(int(logits.argmax()))
    penalised, plain = rig.tokens(request, rig.request("Go on.", after=chant, tokens=6))
    assert penalised == tokens[-6:] != plain


@real
def test_a_fork_of_n_answers_costs_one_trace_and_n_answers(rig, reference, monkeypatch):
    produced, step = [], rig.engine.step
    monkeypatch.setattr(rig.engine, "step", lambda timeout: produced.append(step(timeout)) or produced[-1])

    async def fork_late(think):
        await think.until(position=70)
        await think.critique()
        think.fork(3)
        return await think.answer()

    prompt = rig.chat_format.prompt(f"{STORY} Begin at dawn.")
    (tree_run,) = Runner(rig.engine, rig.chat_format, 512).run(
        [
            TreeJob(
                key="a", prompt=prompt, calls=[Call(method=fork_late, settings={}, sampling=GREEDY, think=80, answer=5)]
            )
        ]
    )
    assert [candidate.position for candidate in tree_run.policies[0].outcome.candidates] == [70] * 4
    _, trace, critique, *answers = tree_run.tree.new_segments()
    assert [trace["decoded_tokens"], critique["decoded_tokens"]] == [71, 1]
    assert (
        sum(len(chunk.tokens) for chunks in produced for chunk in chunks)
        == 71 + 1 + sum(answer["decoded_tokens"] for answer in answers)
        <= 72 + 4 * 5
    )
    block = rig.engine.capabilities.cache_block or 32  # a server does not say
    for branch in critique, *answers:
        assert branch["cached_tokens"] >= (len(prompt) + 70) // block * block
    # What comes from the cache is right, too.
    row = plain_logprobs(reference, [*prompt, *trace["tokens"][:70], *rig.chat_format.encode(CRITIQUE)])[-1]
    assert critique["watched"] == pytest.approx(row[list(critique["watch"])].exp().tolist(), rel=5e-3)


@real
def test_a_shared_prefix_is_computed_once_and_can_be_forgotten(rig):
    demos = "Question: What is 1 + 1?\nThe answer is 2.\n\n" * 6
    requests = [rig.request(f"{demos}Question: What is {n} + 1?", tokens=2) for n in range(3)]
    rig.engine.forget()
    # Requests that reach a server together may take different slots.
    for together in (requests[:1], requests[1:2], requests[2:]) if rig.model.spec.server else [requests]:
        rig.run(*together)
    first, *later = (rig.cached[request.id] for request in requests)
    assert first == 0
    assert min(later) >= 96


@pytest.mark.parametrize("rig", ["torch"], indirect=True)
def test_methods_get_the_same_together_and_alone(rig):
    entries = [("baseline", {}), ("wait", {}), ("n_spike", {"threshold": 1e-4}), ("fork", {"threshold": 1e-3})]
    calls = [
        Call(method=METHODS[name], settings=settings, sampling=Sampling(0.6, 0.95), think=20, answer=5)
        for name, settings in entries
    ]
    prompt = rig.chat_format.prompt("What is 3 + 4?")
    units = [
        TreeJob(key="b", prompt=prompt, calls=calls),
        *(TreeJob(key="b", prompt=prompt, calls=[call]) for call in calls),
    ]
    finished = {tree_run.job: tree_run.policies for tree_run in Runner(rig.engine, rig.chat_format, 512).run(units)}

    def told(run):
        return [(candidate.text, candidate.position) for candidate in run.outcome.candidates]

    together = [told(run) for run in finished[units[0]]]
    assert together == [told(finished[unit][0]) for unit in units[1:]]
    assert len({str(texts) for texts in together}) > 1
