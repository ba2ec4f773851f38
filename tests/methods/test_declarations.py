"""What a method declares reaches planning, the manifest, `recommend` and `check_method`, be it ours or a user's."""

import json

import pytest

import acts_ray
from acts_ray import Bound, method
from acts_ray.engines import registry
from acts_ray.engines.base import Capabilities
from acts_ray.runs.plan import make_plan
from running import SIM, acts, job_file, samples

MINE = """
from acts_ray import Bound, method

@method(needs={"thinking", "answers"}, trigger="control", bound=lambda settings, _: Bound(answers=settings["n"] + 1))
async def forks(think, *, n: int = 3):
    for _ in range(n):
        if await think.until(spike=0.01):
            think.fork()
    return await think.answer()

async def bare(think):
    return await think.answer()
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "declared.py").write_text(MINE)
    return lambda **changes: job_file(tmp_path, **changes)


def test_a_users_bound_is_planned_for_as_ours_is(job):
    mine, ours = {"name": "declared:forks", "n": 3}, {"name": "fork", "max_forks": 3}
    planned = [make_plan(job(methods=entry)).counts()["max_tokens"] for entry in (mine, ours, "baseline")]
    assert planned[0] == planned[1] > planned[2]


def test_the_manifest_records_it_and_a_recommended_vote_gets_its_grader(job, tmp_path):
    run = tmp_path / "run"
    assert acts("run", "--local", job(methods="declared:forks"), "--out", run, "--no-report").code == 0
    (config,) = json.loads((run / "manifest.json").read_text())["configs"]
    assert config["traits"] == {"needs": ["answers", "signal", "thinking"], "trigger": "control", "forks": True}
    assert samples(run)["forks"].max() == 3
    assert '"grader": "number"' in acts("recommend", run, "--max-tokens", 10_000, "--json").out


def test_planning_refuses_it_where_there_is_no_thinking(job):
    with pytest.raises(acts_ray.InputError, match="declared:forks needs a thinking phase"):
        make_plan(job(models={"id": "sim", "profile": "plain"}, methods="declared:forks"))


@pytest.mark.parametrize(
    ("offered", "name", "refusal"),
    [
        (Capabilities(signal="none"), "n_spike", "n_spike needs the probabilities of chosen tokens"),
        (Capabilities(logprobs=False), "answer_confidence", "needs the probabilities of the tokens that it samples"),
        (Capabilities(signal="top_k", top_k=5), "declared:bare", "may need .* declare its `needs`"),
    ],
)
def test_planning_checks_it_against_the_engine(job, monkeypatch, offered, name, refusal):
    monkeypatch.setitem(registry.ENGINES, "sim", registry.ENGINES["sim"]._replace(capabilities=offered))
    assert make_plan(SIM | {"methods": ["baseline", "wait"]}).samples
    with pytest.raises(acts_ray.InputError, match=refusal):
        make_plan(job(methods=name))


@pytest.mark.parametrize(
    ("declared", "breach"),
    [
        ({"needs": {"thinking"}}, "uses 'answers', which is not among its `needs`"),
        ({"needs": {"thinking", "answers"}, "bound": Bound(answers=2)}, "took 3 answers, and its `bound` allows 2"),
    ],
)
def test_the_check_holds_a_method_to_its_word(declared, breach):
    async def forks_twice(think):
        for position in 5, 10:
            await think.until(position=position)
            think.fork()
        await think.until(position=15)
        return await think.answer()

    with pytest.raises(acts_ray.ActsError, match=breach):
        acts_ray.check_method(method(**declared)(forks_twice))
    acts_ray.check_method(method(needs={"thinking", "answers"}, bound=Bound(answers=3))(forks_twice))
