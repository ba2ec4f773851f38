"""Money as a cost, and as a limit."""

import asyncio
import json

import polars as pl
import pytest
from hypothesis import given, strategies as st

import acts_analysis
from acts_ray.engines.base import Halted
from acts_ray.engines.wallet import Account, Price, Wallet
from running import SIM, acts, run_locally, samples
from servers.chat_mock import ChatMock
from servers.loopback import error
from servers.sglang_mock import SglangMock

PRICE = {"input": 2000, "cached": 500, "output": 8000}
SWEEP = {"methods": ["baseline", {"name": "n_spike", "threshold": 0.02}], "sampling": {"temperature": 0}}


def status(run):
    return json.loads(acts("status", run, "--json").out)


def at_price(*, fresh, cached=0, output):
    return (fresh * PRICE["input"] + cached * PRICE["cached"] + output * PRICE["output"]) / 1e6


@pytest.mark.parametrize("method", ["baseline", "wait", "self_critique", "fork", "self_consistency", "tree_of_thought"])
def test_a_sample_is_priced_by_what_it_sends_and_gets_when_alone(tmp_path, method):
    job = SIM | {"models": SIM["models"][0] | {"price": PRICE}, "methods": method}
    run_locally(job, out=tmp_path, report=False)
    rows = acts_analysis.load_samples(tmp_path)
    expected = at_price(fresh=rows["input_tokens"], cached=rows["reread_tokens"], output=rows["sampled_tokens"])
    assert rows["price"].to_list() == pytest.approx(expected.to_list())
    branches = pl.read_parquet(tmp_path / "traces/*.parquet").filter(start=0)
    assert rows["input_tokens"].sum() == branches["injected"].list.len().sum()
    if method in ("baseline", "wait", "self_consistency"):  # the others pause, and the engine is asked again
        assert (rows["input_tokens"] + rows["reread_tokens"]).sum() == branches["submitted_tokens"].sum()


def test_a_price_is_the_default_cost_and_to_change_it_decodes_nothing(command, sglang, tmp_path):
    run = tmp_path / "run"
    assert command("run", sglang.entry(profile="prompted"), **SWEEP).code == 0
    assert "price" not in acts_analysis.frontiers(acts_analysis.read_results(run))["cost"]
    before = sglang.decoded
    assert command("run", sglang.entry(profile="prompted", price=PRICE), "--report", **SWEEP).code == 0
    assert sglang.decoded - before == 2  # planning's
    frontier = pl.read_csv(run / "report/frontier.csv").filter("default").sort("label")
    means = acts_analysis.load_samples(run, ["label", "price"]).group_by("label").mean().sort("label")
    assert (set(frontier["cost"]), frontier["value"].to_list()) == ({"price"}, pytest.approx(means["price"].to_list()))


def test_a_recommendation_is_by_price_which_need_not_follow_tokens(command, chat, tmp_path):
    prompts = [
        {"template": {"reasoning_effort": "medium"}},
        {"template": {"reasoning_effort": "low"}, "system": "a " * 40},
    ]

    def cheapest(price):
        assert command("run", chat.entry(price=price), prompts=prompts).code == 0
        frontier = acts_analysis.frontiers(acts_analysis.read_results(tmp_path / "run"))
        return frontier.filter("default", "on_frontier")["label"].item()

    assert "medium" in cheapest({"input": 1, "output": 1})
    assert "low" in cheapest({"input": 0.01, "output": 1})
    told = acts("recommend", tmp_path / "run", "--baseline", "baseline cot(reasoning_effort=medium)").out
    assert "a sample, at the job's prices" in told


def test_a_verifier_with_no_price_leaves_none(tmp_path):
    def prices(verifier):
        models = [
            {"id": "sim", "price": PRICE},
            {"id": "sim", "name": "v", "evaluate": False, "options": {"think_length": 9}, **verifier},
        ]
        job = SIM | {"models": models, "methods": {"name": "best_of_n", "samples": 2, "verifier": "v"}}
        run_locally(job, out=tmp_path, report=False)
        return acts_analysis.load_samples(tmp_path, ["price", "verifier_tokens"])

    assert prices({})["price"].count() == 0
    free, paid = (prices({"price": {"input": rate, "output": 0}}) for rate in (0, 1e6))
    assert (paid["price"] - free["price"]).to_list() == pytest.approx(paid["verifier_tokens"].to_list())


def test_a_plan_bounds_it_and_estimates_it_from_an_earlier_run(command, chat, tmp_path):
    assert command("run", chat.entry(price=PRICE)).code == 0
    spent = status(tmp_path / "run")["spend"]
    assert spent == pytest.approx(sum(at_price(fresh=prompt, output=output) for prompt, output in chat.billed[1:]))
    plan = json.loads(command("plan", chat.entry(price=PRICE), "--json", "--out", tmp_path / "run", seeds=3).out)
    assert plan["estimate"]["spend"] == pytest.approx(3 * spent)
    assert plan["prices"]["thinker"]["max_further"] == pytest.approx(18 * at_price(fresh=0, output=108))
    assert "Price of thinker: about " in command("plan", chat.entry(price=PRICE)).out


def test_the_limit_holds_over_two_models_and_the_run_goes_on_when_it_is_raised(command, tmp_path):
    with ChatMock() as first, ChatMock() as second:
        second.model = "other"
        models, limit = [each.entry(price=PRICE) for each in (first, second)], 3.0

        def paid():
            replies = [each for each in first.billed + second.billed if each[0] > 9]  # the others are planning's
            return len(replies), sum(at_price(fresh=prompt, output=output) for prompt, output in replies)

        for _ in range(2):
            result = command("run", models, seeds=2, limits={"spend": limit})
            assert (result.code, "stopped before passing limits.spend, which is 3" in result.err) == (4, True)
            replies, spent = paid()
            assert limit / 2 < status(tmp_path / "run")["spend"] == pytest.approx(spent)
            assert (spent <= limit, len(samples(tmp_path / "run"))) == (True, replies)
        assert command("run", models, seeds=2, limits={"spend": 100}).code == 0
        assert paid()[0] == len(samples(tmp_path / "run")) == 24


def test_on_tokens_too_and_nothing_is_paid_twice(command, tmp_path):
    with SglangMock() as server:
        entry, settings = server.entry(price={"input": 0, "output": 1e6}), {"sampling": {"temperature": 0}}
        assert command("run", entry, limits={"spend": 100}, **settings).code == 4
        assert 0 < server.decoded - 2 == status(tmp_path / "run")["spend"] <= 100
        assert command("run", entry, **settings).code == 0
        assert (
            server.decoded - 4 == status(tmp_path / "run")["spend"] == samples(tmp_path / "run")["sampled_tokens"].sum()
        )


@pytest.mark.parametrize(("status_code", "is_charged"), [(504, True), (429, False), (400, False)])
def test_a_reply_that_never_came_is_charged_unless_the_server_declined_it(command, tmp_path, status_code, is_charged):
    with ChatMock(counts_streams=False) as server:
        faults = iter([error(status_code, "no")])
        server.fault = lambda call, _: next(faults, None) if "4 + 3" in str(call.body) else None
        command("run", server.entry(price={"input": 0, "output": 1e6}))
    for_replies = samples(tmp_path / "run")["total_tokens"].sum()
    assert (status(tmp_path / "run")["spend"] >= for_replies + 108) == is_charged
    assert is_charged or status(tmp_path / "run")["spend"] == for_replies


def test_a_limit_needs_a_price_to_count(command, chat):
    assert "limits.spend needs its `price`" in command("plan", chat.entry(), limits={"spend": 1}).err
    assert "the job has none" in command("plan", {"id": "sim", "price": PRICE}, limits={"spend": 1}).err


@given(st.lists(st.tuples(st.integers(1, 40), st.floats(0, 1), st.integers(0, 3), st.booleans()), max_size=30))
def test_no_mix_of_requests_passes_the_limit_or_waits_for_ever(requests):
    wallet = Wallet(100)
    account, used = Account(wallet=wallet, model="a", price=Price(input=0, output=1e6)), []

    async def request(most, share, turns):
        async with account.bill(context=0, output=most) as bill:
            bill.count(output=int(share * most))
            used.append(int(share * most))
            for _ in range(turns):
                await asyncio.sleep(0)

    async def run():
        tasks = [asyncio.create_task(request(*each[:3])) for each in requests]
        await asyncio.sleep(0)
        for task in (task for task, each in zip(tasks, requests, strict=True) if each[3]):
            task.cancel()
        return await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 10)

    ends = asyncio.run(run())
    assert wallet.spent().get("a", 0) == sum(used) <= 100
    assert all(sum(used) + each[0] > 100 for each, end in zip(requests, ends, strict=True) if isinstance(end, Halted))
