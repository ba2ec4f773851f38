"""What the trace tree relies on, checked on every engine. Real ones run in float32, where only near ties differ."""

from array import array
from collections import defaultdict
from itertools import count
from math import exp

import pytest

from acts_ray.decoding.attempt import Call
from acts_ray.decoding.decoder import Decoder, Unit
from acts_ray.decoding.dialect import CRITIQUE
from acts_ray.decoding.engine import GREEDY, Request, Sampling
from acts_ray.engines.loading import load_engine
from acts_ray.methods import METHODS
from real_model import SMALL, plain_logprobs, resolve, spec_of

WARM = Sampling(temperature=1.0, top_p=0.95, top_k=50)
STORY = "Write a long story about a lighthouse keeper."
REAL = ["torch", pytest.param("vllm", marks=pytest.mark.vllm)]
ids = count()


class Rig:
    def __init__(self, name):
        self.model = resolve("sim" if name == "sim" else SMALL, engine=name, dtype="float32", profile="prompted")
        self.dialect = self.model.dialect
        self.engine = load_engine(spec_of(self.model, max_batch=4), self.dialect)

    def request(self, text=STORY, *, after=(), seed=1, tokens=8, sampling=GREEDY, stop=(), watch=None):
        prompt = self.dialect.prompt(text)
        context, watch = array("i", [*prompt, *after]), watch or self.dialect.watch
        return Request(next(ids), context, len(prompt), seed, len(after), tokens, sampling, watch, frozenset(stop))

    def run(self, *requests):
        """Each request's (token, log-probability, watched), to its end."""
        found, unfinished = defaultdict(list), {request.id: request for request in requests}
        for request in requests:
            self.engine.add(request._replace(tokens=request.tokens[:]))
        while unfinished:
            step = self.engine.step()
            assert len({token[0] for token in step}) == len(step)
            for request_id, *token in step:
                request = unfinished[request_id]
                found[request_id].append(token)
                if len(found[request_id]) == request.max_tokens or token[0] in request.stop:
                    del unfinished[request_id]
        assert self.engine.step() == []
        return [found[request.id] for request in requests]

    def tokens(self, *requests):
        return [[token for token, _, _ in output] for output in self.run(*requests)]


@pytest.fixture(scope="module")
def rigs():
    return {}


@pytest.fixture(params=["sim", *REAL])
def rig(request, rigs):
    if request.param not in rigs:
        rigs[request.param] = Rig(request.param)
    return rigs[request.param]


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
        assert len(watched) == len(rig.dialect.watch)
        assert all(0 <= probability <= 1 for probability in watched)


def test_a_stop_token_is_delivered_and_ends_the_request(rig):
    (whole,) = rig.tokens(rig.request())
    assert rig.tokens(rig.request(stop=[whole[3]])) == [whole[: whole.index(whole[3]) + 1]]


def test_an_aborted_request_gives_nothing_more_and_disturbs_no_other(rig):
    (expected,) = rig.tokens(rig.request("Count to twenty."))
    doomed, waiting, kept = rig.request(tokens=100), rig.request(tokens=100), rig.request("Count to twenty.")
    rig.engine.add(doomed)
    while not rig.engine.step():
        pass
    rig.engine.add(waiting)
    rig.engine.abort(waiting.id)
    rig.engine.abort(doomed.id)
    assert rig.tokens(kept) == [expected]


def test_a_seed_repeats_and_two_seeds_differ(rig):
    first, second, again = rig.tokens(*(rig.request(seed=seed, sampling=WARM, tokens=12) for seed in (1, 2, 1)))
    assert first == again != second


def test_a_greedy_branch_resumes_where_it_was(rig):
    (whole,) = rig.tokens(rig.request(tokens=10))
    assert rig.tokens(rig.request(after=whole[:4], tokens=6)) == [whole[4:]]


@pytest.mark.parametrize("rig", ["sim", "torch"], indirect=True)
def test_a_sampled_branch_resumes_with_the_same_noise(rig):
    (whole,) = rig.tokens(rig.request(sampling=WARM, tokens=10))
    assert rig.tokens(rig.request(sampling=WARM, after=whole[:4], tokens=6)) == [whole[4:]]


@real
def test_the_signal_is_that_of_a_plain_forward_pass_whatever_the_sampling(rig, reference):
    digits = tuple(map(rig.dialect.token, "12345"))
    requests = [
        rig.request("What is 2 + 2? Answer in one word.", sampling=Sampling(0.3, 0.5, 3), stop=rig.dialect.eos),
        rig.request(STORY, sampling=Sampling(1.5, min_p=0.01), watch=digits),  # requests may watch different tokens
        rig.request("Say hi. " * 30, stop=rig.dialect.eos),
        rig.request("What is 2 + 2?", after=rig.dialect.encode("The answer is 4."), stop=rig.dialect.eos),
    ]
    highest = 0.0
    for request, output in zip(requests, rig.run(*requests), strict=True):
        expected = plain_logprobs(reference, [*request.tokens, *(token for token, _, _ in output)])
        for row, (token, logprob, watched) in zip(expected[len(request.tokens) - 1 :], output, strict=False):
            assert logprob == pytest.approx(row[token].item(), abs=2e-3)
            assert watched == pytest.approx([exp(row[t].item()) for t in request.watch], rel=5e-3, abs=1e-12)
            highest = max(highest, *watched)
    assert highest > 0.1


@real
def test_a_fork_of_n_answers_costs_one_trace_and_n_answers(rig, reference, monkeypatch):
    produced, step = [], rig.engine.step
    monkeypatch.setattr(rig.engine, "step", lambda: produced.append(step()) or produced[-1])

    async def fork_late(think):
        await think.until(position=70)
        await think.critique()
        think.fork(3)
        return await think.answer()

    prompt = rig.dialect.prompt(f"{STORY} Begin at dawn.")
    (decoding,) = Decoder(rig.engine, rig.dialect, 512).run([Unit("a", prompt, [Call(fork_late, {}, GREEDY, 80, 5)])])
    assert [candidate.position for candidate in decoding.attempts[0].outcome.candidates] == [70] * 4
    _, trace, critique, *answers = decoding.tree.new_segments()
    assert [trace["decoded_tokens"], critique["decoded_tokens"]] == [71, 1]
    assert sum(map(len, produced)) == 71 + 1 + sum(answer["decoded_tokens"] for answer in answers) <= 72 + 4 * 5
    block = getattr(rig.engine, "block_size", 1)
    for branch in critique, *answers:
        assert branch["cached_tokens"] >= (len(prompt) + 70) // block * block
    # What comes from the cache is right, too.
    row = plain_logprobs(reference, [*prompt, *trace["tokens"][:70], *rig.dialect.encode(CRITIQUE)])[-1]
    assert critique["watched"] == pytest.approx(row[list(critique["watch"])].exp().tolist(), rel=5e-3)


@real
def test_a_shared_prefix_is_computed_once_and_can_be_forgotten(rig):
    demos = "Question: What is 1 + 1?\nThe answer is 2.\n\n" * 6
    requests = [rig.request(f"{demos}Question: What is {n} + 1?", tokens=2) for n in range(3)]
    rig.engine.forget()
    rig.run(*requests)
    first, *later = (rig.engine.cached[request.id] for request in requests)
    assert first == 0
    assert min(later) >= 96


@pytest.mark.parametrize("rig", ["torch"], indirect=True)
def test_methods_get_the_same_together_and_alone(rig):
    entries = [("baseline", {}), ("wait", {}), ("n_spike", {"threshold": 1e-4}), ("fork", {"threshold": 1e-3})]
    calls = [Call(METHODS[name], settings, Sampling(0.6, 0.95), 20, 5) for name, settings in entries]
    prompt = rig.dialect.prompt("What is 3 + 4?")
    units = [Unit("b", prompt, calls), *(Unit("b", prompt, [call]) for call in calls)]
    finished = {decoding.unit: decoding.attempts for decoding in Decoder(rig.engine, rig.dialect, 512).run(units)}

    def told(attempt):
        return [(candidate.text, candidate.position) for candidate in attempt.outcome.candidates]

    together = [told(attempt) for attempt in finished[units[0]]]
    assert together == [told(finished[unit][0]) for unit in units[1:]]
    assert len({str(texts) for texts in together}) > 1
