"""Pools from the job file to the report."""

import json
import subprocess
import sys

import polars as pl
import pytest

import acts_analysis
import acts_ray
from acts_ray import InputError
from acts_ray.runs.plan import make_plan
from running import acts, samples

TABLE = pl.DataFrame(
    {
        "instance_id": [name for name in "abc" for _ in range(4)],
        "answer": ["1/2", "0.5", "3", None, "7", "7", "7", "8", "1", "2", "2", "2"],
        "tokens": list(range(100, 1300, 100)),
        "gold": [gold for gold in ("0.5", "7", "1") for _ in range(4)],
    }
)
VOTES = ["baseline", {"name": "self_consistency", "samples": 4}, {"name": "adaptive_consistency", "samples": 4}]
BRANCHES = [[["2", "1", "1"], 35, "1"], [["1"], 12, "1"], [["2", "2", "2", "2"], 48, "2"]]


def run(tmp_path, path, name="run", methods=VOTES, **entry):
    job = {"pools": {"path": str(path), "grader": "math", "task": "t", **entry}, "methods": methods, "seeds": 4}
    assert acts_ray.run(job, out=tmp_path / name, report=False).is_complete
    return samples(tmp_path / name)


def test_a_table_is_replayed_by_meaning_with_intervals_over_instances(tmp_path):
    TABLE.write_csv(tmp_path / "pool.csv")
    rows = run(tmp_path, tmp_path / "pool.csv")
    summary = acts_analysis.summarize(acts_analysis.read_results(tmp_path / "run")).sort("label")
    assert summary.select("n", pl.col("accuracy").round(3), "mean_tokens").rows()[1:] == [
        (3, 0.5, 650),
        (3, 0.667, 2600),
    ]
    drawn = rows["candidates"].list.eval(pl.element().struct["branch_id"])
    assert (drawn.list.n_unique() == drawn.list.len()).all()
    assert "Its traces come from a pool" in acts("show", tmp_path / "run", rows["sample_id"][0]).out
    assert "0 verdicts changed" in acts("grade", tmp_path / "run").out


def test_every_way_of_saving_it_gives_the_same(tmp_path):
    TABLE.write_parquet(tmp_path / "pool.parquet")
    TABLE.reverse().with_columns(pl.col("tokens") * 1.0).write_csv(
        tmp_path / "pool.csv", include_bom=True, line_terminator="\r\n"
    )
    replies = TABLE.with_columns(
        response=pl.format("<think>Maybe 9.</think>It is \\boxed{{{}}}.", "answer"), answer="gold"
    )
    replies.write_ndjson(tmp_path / "pool.jsonl")
    pl.concat([TABLE.with_columns(model=pl.lit("m")), TABLE.head(2).with_columns(model=pl.lit("x"))]).write_csv(
        tmp_path / "two.csv"
    )
    names = ["pool.parquet", "pool.csv", "pool.jsonl", "two.csv"]
    found = [run(tmp_path, tmp_path / name, name + ".run", VOTES[:2], model="m") for name in names]
    means = [each.group_by("label").agg(pl.mean("correct", "total_tokens")).sort("label") for each in found]
    assert all(each.equals(means[0]) for each in means)
    assert found[0].equals(found[1])


def test_it_needs_no_model_tokenizer_or_ray_and_says_that_probes_are_free(tmp_path, probed):
    methods = [
        "baseline",
        {"name": "parallel_probe", "samples": 3, "every": 10},
        {"name": "answer_agreement", "every": 10},
    ]
    (tmp_path / "job.yaml").write_text(json.dumps({"pools": probed(BRANCHES), "methods": methods, "seeds": 3}))
    program = (
        "import sys, acts_ray; assert acts_ray.run('job.yaml', out='run').is_complete; "
        "print({'ray', 'torch', 'transformers', 'tokenizers'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"
    assert "so they are free here" in (tmp_path / "run/report/index.html").read_text()


def test_it_grows_and_a_changed_pool_is_replayed_anew(tmp_path, probed):
    job = {"name": "job", "pools": [probed(BRANCHES)], "methods": "baseline", "seeds": 3}
    acts_ray.run(job, out=tmp_path / "run", report=False)
    first = samples(tmp_path / "run")
    job["pools"].append(probed(BRANCHES[:1], name="other.json"))
    acts_ray.run(job, out=tmp_path / "run", report=False)
    assert samples(tmp_path / "run").filter(task="probed").equals(first)
    probed(BRANCHES[2:])
    acts_ray.run(job, out=tmp_path / "run", report=False)
    assert samples(tmp_path / "run").filter(task="probed")["correct"].to_list() == [False] * 3


def test_without_gold_it_gives_cost_and_agreement(tmp_path):
    TABLE.drop("gold").write_csv(tmp_path / "pool.csv")
    rows = run(tmp_path, tmp_path / "pool.csv", methods=VOTES[:2])
    assert (rows["correct"].count(), rows["gold"].count()) == (0, 0)
    table = acts_analysis.agreement(acts_analysis.read_results(tmp_path / "run"), "self_consistency")
    # 1/2 and 0.5 are one answer, so 2, 3 and 3 of the single traces agree with the vote.
    assert table.select("agreement", "saving").rows() == [(pytest.approx(8 / 12), 0.75), (1.0, 0.0)]


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"methods": "deepconf"}, "deepconf needs the confidence of each token"),
        ({"methods": "n_spike"}, "n_spike needs the probabilities of chosen tokens"),
        ({"methods": {"name": "short_m", "each": "answer_confidence"}}, "needs the probabilities of sampled tokens"),
        ({"methods": "no_thinking"}, "needs replies that were made without thinking"),
        ({"methods": "wait"}, "think on past its end"),
        ({"methods": "self_consistency"}, "may draw 4 traces, and .* has 3 of instance .*no trace is drawn twice"),
        ({"methods": {"name": "answer_agreement", "every": 15}}, "after 15 tokens, and the pool has one every 10"),
        ({"methods": {"name": "parallel_probe", "samples": 2, "every": 4}}, "after 8 tokens"),
        ({"budget": {"think": 25}}, "after 25 tokens"),
        ({"budget": {"answer": 25}}, "budget.answer: has no effect on `pools`"),
        ({"sampling": {"temperature": 1}}, "sampling: has no effect on `pools`"),
        ({"models": "sim"}, "models: has no effect on `pools`"),
        ({"methods": {"name": "baseline", "closing": "Stop."}}, "closing: has no effect on `pools`"),
    ],
)
def test_a_policy_that_needs_what_the_pool_lacks_is_refused(probed, changes, refusal):
    with pytest.raises(InputError, match=refusal):
        make_plan({"pools": probed(BRANCHES)} | changes)


def test_final_answers_alone_allow_no_probe_and_only_a_cap_without_an_answer(tmp_path):
    TABLE.write_csv(tmp_path / "pool.csv")
    job = {"pools": {"path": str(tmp_path / "pool.csv"), "grader": "math"}}
    with pytest.raises(InputError, match="needs answers from the middle of a trace"):
        make_plan(job | {"methods": {"name": "parallel_probe", "samples": 2}})
    with pytest.raises(InputError, match="has only final ones; with `force_answer: false`"):
        make_plan(job | {"budget": {"think": 1100}})
    rows = run(
        tmp_path, tmp_path / "pool.csv", methods={"name": "baseline", "force_answer": False, "budget": {"think": 500}}
    )
    assert (rows["correct"].sum(), rows["total_tokens"].max(), rows["truncated"].sum()) == (3, 500, 7)


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        ("instance_id,answer,tokens,gold\n", "has no (traces|rows)"),
        ("id,answer,tokens\n1,2,3\n", "a pool has the columns `instance_id`.*the row has 'id'"),
        ("instance_id,answer,tokens,gold\na,1,,1\n", "line 2: 'tokens' should count tokens"),
        ("instance_id,answer,tokens,gold\na,1,-5,1\n", "line 2: 'tokens' should count tokens"),
        (
            "instance_id,answer,tokens,gold\na,1,5,1\na,1,5,2\n",
            "line 3: instance 'a' has the gold answer '2', and another",
        ),
        ("instance_id,answer,tokens,gold\na,1,5,1\nb,1,5,\n", "line 3: 'gold' is empty"),
        ("instance_id,answer,tokens,gold,model\na,1,5,1,x\na,1,5,1,y\n", "has both 'x' and 'y'; set `model`"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, content, refusal):
    (tmp_path / "pool.csv").write_text(content)
    with pytest.raises(InputError, match=refusal):
        make_plan({"pools": {"path": str(tmp_path / "pool.csv"), "grader": "math"}})


@pytest.mark.parametrize(
    "branch", [[["1"], 5], ["1", 5, "1"], [[["1"]], 5, "1"], [["1"], "many", "1"], [["1"], 5, ["1"]]]
)
def test_a_bad_branch_gets_one_message(probed, branch):
    with pytest.raises(InputError, match=r"probed\.json, line 1: .*should"):
        make_plan({"pools": probed([branch])})


def test_curves_count_each_trace_once_however_many_seeds(tmp_path):
    TABLE.write_csv(tmp_path / "pool.csv")
    job = {"pools": {"path": str(tmp_path / "pool.csv"), "grader": "math"}, "methods": VOTES[:2], "seeds": 11}
    acts_ray.run(job, out=tmp_path / "run", report=False)
    for given in acts_analysis.read_results(tmp_path / "run"), acts_analysis.load_samples(tmp_path / "run"):
        passes, votes = acts_analysis.pass_at_k(given), acts_analysis.majority_at_k(given)
        assert passes.select("label", "k").rows() == [("baseline", k) for k in (1, 2, 4)]
        assert (passes["pass_at_k"][-1], votes["majority_at_k"][-1]) == (1, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("grader", "gold", "answers"),
    [
        ("math", "So 2+1.\n#### 3", ["3", "NA", "NA", "NA"]),
        ("number", "3,5", ["3.5", "nan", "nan", "nan"]),
        ("choice", "(b)", ["B", "None", "None", "None"]),
        ("exact", "NA", ["NA", "NA", "EU", ""]),
    ],
)
def test_every_layout_reads_gold_answers_and_gaps_alike(tmp_path, grader, gold, answers):
    layouts = {
        "table": [
            {"instance_id": key, "answer": each, "tokens": 5, "gold": gold}
            for key, each in zip([1, 1, 1.0, 1.0], answers, strict=True)
        ],
        "sampled": [{"problem_num": 1, "gold_answer": gold, "all_answers": [[each, 5] for each in answers]}],
        "probed": [
            {"question": "?", "gold_answer": gold, "probe_freq": 9, "each_branch": [[[], 5, each] for each in answers]}
        ],
    }
    for name, rows in layouts.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
        assert (
            run(tmp_path, tmp_path / f"{name}.json", name, VOTES[1], grader=grader)["correct"].to_list() == [True] * 4
        )


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        ("instance_id,answer,tokens,gold\na,B,5,1\n", "line 2: .*'gold' should be a letter"),
        ("instance_id,answer,response,tokens,gold\na,B,,5,B\n", "no trace .* has an answer; `response` is read"),
    ],
)
def test_a_pool_that_could_only_score_nothing_is_refused(tmp_path, content, refusal):
    (tmp_path / "pool.csv").write_text(content)
    with pytest.raises(InputError, match=refusal):
        make_plan({"pools": {"path": str(tmp_path / "pool.csv"), "grader": "choice"}})


def test_a_vote_of_ones_own_that_could_exhaust_the_pool_is_refused(tmp_path):
    (tmp_path / "patient.py").write_text(
        "from acts_ray import Traces, method\n"
        "@method(over=Traces)\n"
        "async def until_two_agree(traces):\n"
        "    drawn = []\n"
        "    while len({each.answer for each in drawn}) == len(drawn):\n"
        "        drawn += traces.draw(1)\n"
        "        await traces.advance()\n"
        "    return traces.vote(drawn)\n"
    )
    TABLE.write_csv(tmp_path / "pool.csv")
    job = {"pools": {"path": "pool.csv", "grader": "math"}, "methods": "patient:until_two_agree"}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    with pytest.raises(InputError, match="it draws 5 traces, and the pool has 4"):
        make_plan(tmp_path / "job.yaml")
