"""`acts_ray.generate`, as a user calls it."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import acts_ray
from acts_ray import ActsError, InputError
from acts_ray.runs.generate import call, model_cache
from real_model import SMALL

PROMPTS = [f"What is {n} + 2?" for n in range(12)]


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """The engines that were loaded."""
    engines, load = [], model_cache.load_engine
    monkeypatch.setattr(call, "_cache", model_cache.ModelCache())
    monkeypatch.setattr(model_cache, "load_engine", lambda *given: engines.append(load(*given)) or engines[-1])
    return engines


def test_the_example_in_the_docs_runs_without_ray():
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/serving.md").read_text(), re.S)
    code = code.replace("HuggingFaceTB/SmolLM3-3B", "sim") + "import sys; assert 'ray' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert len(re.findall(r"Answer: \d \d+ (?:policy|model)\n", printed)) == 2


def test_replies_come_in_order_and_depend_on_the_prompt_and_seed_alone():
    replies = acts_ray.generate("sim", [*PROMPTS, PROMPTS[0]])
    assert replies == [acts_ray.generate("sim", [prompt])[0] for prompt in [*PROMPTS, PROMPTS[0]]]
    assert len({*replies, *acts_ray.generate("sim", iter(PROMPTS), seed=1)}) == 2 * len(PROMPTS)
    assert acts_ray.generate("sim", []) == []


def test_a_policy_cuts_the_thinking_that_baseline_would_do():
    method = {"name": "n_spike", "every": "paragraph", "n": 2}
    whole, cut = acts_ray.generate("sim", PROMPTS), acts_ray.generate("sim", PROMPTS, method=method)
    stopped = [(long, short) for long, short in zip(whole, cut, strict=True) if short.stop_reason == "policy"]
    assert len(stopped) > 6
    for long, short in stopped:
        assert long.thinking.startswith(short.thinking)
        assert short.thinking.endswith("\n\n")
        assert short.think_tokens <= long.think_tokens
        assert "think>" not in long.thinking + long.text + short.text


@pytest.mark.parametrize(
    "how", [{"grader": "number"}, {"grader": "math"}, {"grader": "label", "labels": [*"0123456789"]}]
)
def test_a_vote_gives_the_most_frequent_answer(how, monkeypatch):
    seen, choose = {}, call.choose
    monkeypatch.setattr(call, "choose", lambda replies, rubric: seen.update(replies) or choose(replies, rubric))
    replies = acts_ray.generate("sim", PROMPTS, method={"name": "self_consistency", "samples": 9}, **how)
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        votes = Counter(each.text[-1] for each in seen[(), prompt].generations)
        assert votes[reply.text[-1]] == max(votes.values())


def test_weights_load_again_only_for_another_model_or_a_longer_context(loads):
    acts_ray.generate("sim", PROMPTS)
    with pytest.raises(InputError):
        acts_ray.generate({"id": "sim", "profile": "plain"}, PROMPTS, method="wait")
    acts_ray.generate({"id": "sim"}, ["Longer? " * 300], method="best_of_n", sampling={"temperature": 1.0})
    assert len(loads) == 1
    long = acts_ray.generate("sim", ["Longer? " * 3000], budget={"think": 10})
    assert (len(loads), long[0].think_tokens, long[0].stop_reason, long[0].truncated) == (2, 10, "budget", True)
    assert acts_ray.generate({"id": "sim", "profile": "plain"}, PROMPTS)[0].thinking == ""
    assert len(loads) == 3


def test_a_call_that_fails_or_is_interrupted_leaves_nothing_for_the_next(loads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("faulty.py").write_text(
        "async def raises(think, *, error='ValueError'):\n    await think.until()\n    raise eval(error)\n"
    )
    expected = acts_ray.generate("sim", PROMPTS[:2])
    with pytest.raises(ActsError, match=r"prompts\[0\]: raises, line 3: ValueError"):
        acts_ray.generate("sim", PROMPTS, method="faulty:raises")
    assert (acts_ray.generate("sim", PROMPTS[:2]), len(loads)) == (expected, 1)
    with pytest.raises(KeyboardInterrupt):
        acts_ray.generate("sim", PROMPTS, method={"name": "faulty:raises", "error": "KeyboardInterrupt"})
    assert acts_ray.generate("sim", PROMPTS[:2]) == expected


def test_a_method_that_forks_without_a_grader_is_refused_at_its_first_fork(loads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "async def forks(think):\n await think.until(position=3)\n think.fork()\n return await think.answer()\n"
    Path("undeclared.py").write_text(source)
    with pytest.raises(InputError, match=r"prompts\[0\]: forks, line 3: .* needs a `grader`"):
        acts_ray.generate("sim", PROMPTS, method="undeclared:forks")
    assert call._cache._runner.decoded <= 4 * len(PROMPTS)
    assert len(acts_ray.generate("sim", PROMPTS, method="undeclared:forks", grader="number")) == len(PROMPTS)

    declared = "from acts_ray import method\n@method(needs={'thinking', 'answers'})\n" + source
    Path("declared.py").write_text(declared)
    with pytest.raises(InputError, match="grader: declared:forks compares answers"):
        acts_ray.generate({"id": "sim", "options": {"spread": 0.1}}, PROMPTS, method="declared:forks")
    assert len(loads) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prompts": "Hello"}, "prompts: should be a list of texts"),
        ({"prompts": ["Hello", [{"role": "user"}]]}, r"prompts\[1\]: turn 1 of the chat is not text"),
        ({"prompts": ["\ud800"]}, "not valid Unicode"),
        ({"method": "n_spik"}, "method.name: unknown method 'n_spik'; did you mean 'n_spike'"),
        ({"method": {"name": "n_spike", "threshold": 2}}, "method.threshold: should be less"),
        ({"method": {"name": "n_spike", "n": [1, 2]}}, "one configuration, and the lists in these settings make 2"),
        ({"budget": {"think": [1, 2, 3]}}, "make 3"),
        ({"budget": 100}, "`budget` should be a mapping"),
        ({"sampling": {"temp": 1}}, "sampling.temp: unknown key"),
        ({"model": {"id": "sim", "profile": ["s1", "r1"]}}, "model: should be one model"),
        ({"model": {"id": "sim", "context": 1000}}, r"prompts\[0\]: has \d+ tokens; with the budgets it needs"),
        ({"budget": {"prompt": 3}}, "over the budget's cap of 3"),
        ({"method": {"name": "wait", "watch": "eos"}}, "method: wait needs a thinking phase"),
        ({"method": {"name": "baseline", "prompts": {"demos": 2}}}, "method.prompts: has no effect"),
        ({"method": {"name": "best_of_n", "verifier": "other"}}, "only a run can use a second model"),
        ({"method": "fork"}, "grader: fork compares answers"),
        ({"method": "rerank", "grader": "maths"}, "did you mean 'math'"),
        ({"method": "fork", "grader": "label"}, "labels: the `label` grader needs"),
        ({"seed": "1"}, "`seed` should be a whole number"),
    ],
)
def test_bad_input_is_refused_before_weights_load(given, message, loads):
    with pytest.raises(InputError, match=message):
        acts_ray.generate(**{"model": "sim", "prompts": ["Hello"], **given})
    assert not loads


def test_a_real_model_answers():
    model = {"id": SMALL, "engine": "torch", "profile": "prompted", "context": 256}
    settings = {"budget": {"think": 12, "answer": 8}, "sampling": {"temperature": 0}}
    replies = acts_ray.generate(model, [f"What is the capital of {land}?" for land in ("France", "Japan")], **settings)
    for reply, city in zip(replies, ("Paris", "Tokyo"), strict=True):
        assert reply.thinking.startswith("The capital of")
        assert city in reply.thinking
        assert reply.text.startswith("Answer:")
