"""Tasks of lm-evaluation-harness under our policies, on `sim`."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

import acts_ray
from acts_ray.engines.sim_tokenizer import SimTokenizer
from acts_ray.grading import GradingProcess, Submission
from acts_ray.heads.prompter import Prompter
from acts_ray.job.package import pack_job
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import InputError
from harness_tasks import DATA, OWN, OWN_CODE, library_task, own_task, write_rows
from real_model import resolve
from running import SIM, acts, job_file, run_locally, samples, trace_tokens
from scripted import Script, play

VOTE = {"name": "self_consistency", "samples": 3}


def verdicts(folder, entry, *texts, pick="last"):
    (group, *_) = make_plan(job_file(folder, tasks=entry)).groups
    candidates = [[text] if isinstance(text, str) else text for text in texts]
    with GradingProcess(str(folder)) as grader:
        rubric = group.cases[0].rubric
        return grader.grade(Submission(rubric=rubric, texts=c, logprobs=[0.0] * len(c), pick=pick) for c in candidates)


def test_each_filter_is_a_task_and_all_read_one_generation(tmp_path):
    library_task(tmp_path, "gsm8k")
    one = run_locally(job_file(tmp_path, tasks={"lm_eval": "gsm8k.yaml", "filter": "strict-match"}), out=tmp_path / "a")
    both = run_locally(job_file(tmp_path, tasks={"lm_eval": "gsm8k.yaml"}), out=tmp_path / "b")
    assert (both.decoded_tokens, trace_tokens(tmp_path / "b")) == (one.decoded_tokens, trace_tokens(tmp_path / "a"))
    rows = samples(tmp_path / "b").sort("instance_id", "label", "seed")
    strict, flexible = (rows.filter(task=f"gsm8k/{name}") for name in ("strict-match", "flexible-extract"))
    assert len(strict) == 36 and strict["response"].equals(flexible["response"])
    assert set(rows["demos"]) == {5}
    assert not strict["answer"].equals(flexible["answer"])
    assert set(pl.read_csv(tmp_path / "b/report/summary.csv")["task"]) == set(rows["task"])

    # A filter that is added later costs no token.
    later = run_locally(job_file(tmp_path, tasks={"lm_eval": "gsm8k.yaml"}), out=tmp_path / "a")
    assert later.decoded_tokens == one.decoded_tokens
    assert samples(tmp_path / "a").equals(samples(tmp_path / "b"))


def test_a_users_task_outside_the_jobs_folder_runs_on_ray_and_is_graded_again_after_an_edit(tmp_path, ray_cluster):
    own_task(tmp_path / "tasks")
    (tmp_path / "jobs").mkdir()
    entry = {"lm_eval": "colours", "include_path": "../tasks"}
    job = job_file(tmp_path / "jobs", tasks=entry, methods=["baseline", VOTE])
    first = acts_ray.run(job, out=tmp_path / "run", report=False)
    rows = samples(tmp_path / "run")
    assert rows.select("task", "metric").unique().sort("task").rows() == [
        ("colours/named", "named"),
        ("colours/overlap", "overlap"),
    ]
    assert rows["score"].null_count() == 0 < rows["score"].sum() and not rows["grade_error"].count()
    assert str(tmp_path) not in "".join(rows["grading"])

    (tmp_path / "tasks/colour_code.py").write_text(OWN_CODE.replace("colour in reply", "True"))
    second = run_locally(job, out=tmp_path / "run", report=False)
    assert samples(tmp_path / "run").filter(task="colours/named")["correct"].all()
    assert second.decoded_tokens == first.decoded_tokens


@pytest.mark.parametrize("by_name", [True, False])
def test_a_packed_job_holds_its_task_files_code_and_data(tmp_path, monkeypatch, by_name):
    own_task(tmp_path / "tasks")
    (tmp_path / "tasks/top.yaml").write_text("include: colours.yaml\ntask: top\n")
    (tmp_path / "jobs").mkdir()
    (tmp_path / "tasks/unread.csv").touch()
    entry = {"lm_eval": "top", "include_path": "../tasks"} if by_name else {"lm_eval": str(tmp_path / "tasks/top.yaml")}
    arguments = pack_job(
        str(job_file(tmp_path / "jobs", tasks=entry)), tmp_path / "packed", data_dir=None, overrides={}
    )
    assert not list(tmp_path.glob("packed/**/unread.csv"))
    (tmp_path / "tasks").rename(tmp_path / "gone")
    monkeypatch.chdir(tmp_path / "packed")
    result = acts("plan", *arguments, "--json")
    assert json.loads(result.out)["samples"] == 2 * 4 * 3 * 2, result.err


def test_a_group_is_a_suite_and_hands_its_settings_down(tmp_path):
    for name in "triviaqa", "mmlu_anatomy_generative":
        library_task(tmp_path, name)
    members = ["triviaqa", {"task": "mmlu_anatomy_generative", "description": "Bones."}]
    (tmp_path / "mix.yaml").write_text(json.dumps({"group": "mix", "task": members, "num_fewshot": 1}))
    tasks = [each.task for each in make_plan(job_file(tmp_path, tasks={"lm_eval": "mix.yaml", "limit": 2})).datasets]
    assert [(task.name, task.suite, len(task.instances)) for task in tasks] == [
        ("triviaqa", "mix", 2),
        ("mmlu_anatomy_generative", "mix", 2),
    ]
    assert [[turn.role for turn in task.instances[0].history] for task in tasks] == [
        ["user", "assistant"],
        ["system", "user", "assistant"],
    ]
    assert tasks[1].instances[0].history[0].content == "Bones."


def test_a_name_of_the_library_reads_a_local_folder(tmp_path):
    write_rows(tmp_path / "data/test.jsonl", DATA["gsm8k"][:6])
    write_rows(tmp_path / "data/train.jsonl", DATA["gsm8k"][6:])
    library_task(tmp_path, "gsm8k")
    by_name, by_file = (
        make_plan(job_file(tmp_path, tasks=entry)).datasets
        for entry in ({"lm_eval": "gsm8k", "path": "data"}, {"lm_eval": "gsm8k.yaml"})
    )
    assert [each.task for each in by_name] == [each.task for each in by_file]


def test_thinking_is_taken_off_before_the_filter_reads(tmp_path):
    entry = {"lm_eval": library_task(tmp_path, "gsm8k").name, "filter": "strict-match"}
    texts = "<think>#### 7</think>#### 1000", "<think>#### 1000</think>#### 7", "<think>#### 1000", "1000"
    assert [(each.answers, each.correct) for each in verdicts(tmp_path, entry, *texts)] == [
        (["1000"], True),
        (["7"], False),
        ([None], False),
        ([None], False),
    ]


def test_a_vote_counts_what_the_filter_finds(tmp_path):
    entry = {"lm_eval": library_task(tmp_path, "gsm8k").name, "filter": "strict-match"}
    texts = ["A\n#### 1000", "7", "7", "7", "B\n#### 1000", "#### 8"]
    (verdict,) = verdicts(tmp_path, entry, texts, pick="majority")
    assert (verdict.answers[verdict.chosen], verdict.correct) == ("1000", True)


def test_a_metric_that_fails_gives_no_score(tmp_path):
    entry = {"lm_eval": own_task(tmp_path).name, "metric": "overlap"}
    crashed, too_high, half = verdicts(tmp_path, entry, "crash", "twice", "gr")
    assert (crashed.score, crashed.correct, too_high.score, half.score) == (None, None, None, 0.5)
    assert "ValueError: no" in crashed.error and "not from 0 to 1" in too_high.error


def test_stop_strings_end_the_answer_but_not_the_thinking_or_the_blank_line_after_it():
    script = Script(texts={1: "\n", 2: "\n", 3: "Q"}, attempts=[8], answer="\n\na \n\nbcdefg")
    (candidate,) = play("baseline", script, stop=("\n\n", "Q")).outcome.candidates
    assert (candidate.position, candidate.text, candidate.truncated) == (8, "a ", False)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" a b.", " a b"),
        ("\n\na.", ""),
        ("<think>a.\n\nb</think>\n\nc.d", "<think>a.\n\nb</think>\n\nc"),
    ],
)
def test_with_no_thinking_phase_a_reply_is_kept_as_written_up_to_its_stop(written, kept):
    tokens = SimTokenizer().encode(written)
    script = Script(texts={at: SimTokenizer().decode([token]) for at, token in enumerate(tokens)})
    run = play("baseline", script, profile="plain", budget=60, stop=("\n\n", "."))
    assert (run.outcome.candidates[0].text, run.outcome.stop_reason) == (kept, "model")


def test_a_stop_string_may_end_in_a_character_of_several_tokens():
    prompter = Prompter(resolve(engine="torch", profile="plain").chat_format)
    reply = prompter.chat_format.encode("So 鑫")
    assert prompter.chat_format.decode(reply[-1:]) != "鑫"
    assert [prompter.ends(("鑫",), reply[:end]) for end in (len(reply) - 1, len(reply))] == [False, True]


def test_a_tune_gives_a_policy_that_keeps_the_tasks_stops(tmp_path):
    file = library_task(tmp_path, "gsm8k", num_fewshot=0)
    refused = acts("tune", "--local", job_file(tmp_path, tasks={"lm_eval": file.name}), "--out", tmp_path / "run")
    assert refused.code == 2 and "choose one with `filter`" in refused.err
    job = job_file(tmp_path, tasks={"lm_eval": file.name, "filter": "flexible-extract"})
    result = acts("tune", "--local", job, "--out", tmp_path / "run")
    policy = tmp_path / "run/policy.yaml"
    assert "Question:" in policy.read_text(), result.err
    assert acts_ray.generate(policy=policy, prompts=["Question: 1 + 1?\nAnswer:"])[0].text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"lm_eval": "hellaswag"}, "hellaswag is scored by log-likelihood"),
        ({"lm_eval": "mmlu"}, r"mmlu_\w+ is scored by log-likelihood"),
        ({"lm_eval": "wikitext"}, "wikitext is scored by log-likelihood"),
        ({"lm_eval": "humaneval"}, "humaneval runs the code that the model writes"),
        ({"lm_eval": "mbpp"}, "mbpp runs the code that the model writes"),
        ({"lm_eval": "gsm8k_cot_self_consistency"}, "draws several replies itself"),
        ({"lm_eval": "gsm8kk"}, "did you mean 'gsm8k'"),
        ({"lm_eval": "absent.yaml"}, "cannot read .*absent.yaml"),
        ({"lm_eval": "colours", "include_path": "absent"}, "there is no folder"),
        ({"lm_eval": "colours.yaml", "filter": "strict"}, "unknown filter 'strict'"),
        ({"lm_eval": "colours.yaml", "metric": "letters"}, "letters, which is no mean"),
        ({"lm_eval": "colours.yaml", "demos": 2}, "set its `num_fewshot`"),
        ({"lm_eval": "colours.yaml", "revision": "main"}, "reads none"),
        ({"lm_eval": "colours.yaml", "grader": "exact"}, "unknown key 'grader'"),
        ({"lm_eval": "gsm8k", "path": "colours.jsonl"}, "`fewshot_split` is 'train', and the data has only test"),
    ],
)
def test_an_entry_that_cannot_run_is_refused_by_name(tmp_path, entry, message):
    own_task(tmp_path)
    with pytest.raises(InputError, match=message):
        make_plan(job_file(tmp_path, tasks=entry))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("task: colours", "task: [", "is not valid YAML"),
        ("task: colours", "include: colours.yaml", "includes itself"),
        ("task: colours", "tag: x", "has no `task`"),
        ("{{thing}}", "{{absent}}", "cannot build colours: UndefinedError"),
        ("colour_code.scores", "colour_code.absent", "has no function 'absent'"),
        ("colours.jsonl", "absent.jsonl", "cannot load json"),
        ("process_results: !function colour_code.scores", "", "would fetch the code of the metric 'named'"),
        ("test_split: test", "test_split: test\ngen_prefix: It is", "gen_prefix"),
    ],
)
def test_a_faulty_task_file_gets_one_message(tmp_path, old, new, message):
    own_task(tmp_path).write_text(OWN.replace(old, new))
    with pytest.raises(InputError, match=message):
        make_plan(job_file(tmp_path, tasks={"lm_eval": "colours.yaml"}))


def test_a_tasks_module_cannot_fetch_the_code_of_a_metric(tmp_path):
    own_task(tmp_path)
    (tmp_path / "colour_code.py").write_text(
        "import evaluate\nevaluate.utils.file_utils._raise_if_offline_mode_is_enabled()"
    )
    environment = {key: value for key, value in os.environ.items() if "OFFLINE" not in key}
    command = [sys.executable, "-m", "acts_ray", "plan", job_file(tmp_path, tasks={"lm_eval": "colours.yaml"})]
    assert "Offline mode is enabled" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr


def test_text_to_be_continued_has_no_thinking_to_steer(tmp_path):
    entry = {"lm_eval": own_task(tmp_path).name, "apply_chat_template": False}
    with pytest.raises(InputError, match="`apply_chat_template: false` there is none"):
        make_plan(job_file(tmp_path, tasks=entry, methods="answer_confidence"))
    plan = make_plan(job_file(tmp_path, tasks=[entry, *SIM["tasks"]], methods="baseline"))
    assert [group.chat_format.profile.thinks for group in plan.groups] == [False, False, True]
