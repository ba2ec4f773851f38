"""The public pools, against the table of those who recorded them."""

import json

import polars as pl
import pytest

import acts_ray
from acts_ray.formats.trials import as_reply
from acts_ray.grading import Rubric
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Guard
from running import samples
from shared_data import DATA, needs_data

pytestmark = needs_data

# Accuracy in percent and mean tokens on AIME 2024, from github.com/zhengkid/AutoTTS.
PUBLISHED = {
    "Qwen3-8B": {
        ("baseline", None): (75.6, 14_184),
        ("self_consistency", 64): (80.4, 910_800),
        ("adaptive_consistency", 8): (81.2, 83_623),
        ("adaptive_consistency", 16): (81.0, 112_808),
        ("adaptive_consistency", 64): (80.4, 226_033),
        ("window_consistency", 16): (81.0, 186_408),
        ("window_consistency", 64): (80.4, 459_359),
        ("parallel_probe", 16): (80.3, 184_988),
        ("parallel_probe", 64): (81.5, 730_781),
    },
    "Qwen3-0.6B": {
        ("baseline", None): (10.8, 15_879),
        ("adaptive_consistency", 16): (18.3, 240_359),
        ("adaptive_consistency", 64): (21.4, 805_490),
        ("window_consistency", 64): (21.4, 986_723),
        ("parallel_probe", 64): (21.8, 773_781),
    },
}


@pytest.mark.parametrize("model", PUBLISHED)
def test_the_published_table_is_matched(model, tmp_path):
    methods = [{"name": name} | ({"samples": count} if count else {}) for name, count in PUBLISHED[model]]
    pool = {"path": str(DATA / "trace-pools/probed" / model / "aime24.json"), "grader": "exact"}
    acts_ray.run({"pools": pool, "methods": methods, "seeds": 100}, out=tmp_path, report=False)
    means = samples(tmp_path).group_by("method", "params").agg(pl.mean("correct", "total_tokens"))
    assert len(means) == len(PUBLISHED[model])
    for name, params, correct, tokens in means.rows():
        accuracy, published_tokens = PUBLISHED[model][name, json.loads(params).get("samples")]
        assert (100 * correct, tokens) == (pytest.approx(accuracy, abs=1.5), pytest.approx(published_tokens, rel=0.05))


def test_the_exact_grader_keeps_recorded_answers_apart_and_as_they_were_written():
    answers = set()
    for path in DATA.glob("trace-pools/sampled/*.jsonl"):
        answers |= {answer for line in path.read_text().splitlines() for answer, _ in json.loads(line)["all_answers"]}
    for path in DATA.glob("trace-pools/probed/*/*.json"):
        answers |= {final for problem in json.loads(path.read_text()) for _, _, final in problem["each_branch"]}
    grader = Grader(Rubric(grader="exact"), Guard())
    read = {
        answer.strip(): grader.read(as_reply(answer.strip())).value for answer in answers if answer and answer.strip()
    }
    assert len({value.text for value in read.values()}) == len(read)
    # A last backslash escapes the brace that would close the box, so those two keep it.
    assert [answer[-1] for answer, value in read.items() if value.text != answer] == ["\\"] * 2
