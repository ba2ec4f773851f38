"""Our prompts, replies and scores against those of lm-evaluation-harness itself, which runs here."""

import pytest
from lm_eval import simple_evaluate
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager
from transformers import AutoTokenizer

from acts_ray.grading import GradingProcess, Submission
from acts_ray.runs.plan import make_plan
from harness_tasks import DATA, library_task, own_task
from real_model import SMALL
from running import run_locally, samples

MODEL = {"id": SMALL, "engine": "torch", "profile": "plain", "dtype": "float32"}
REPLIES = {
    "gsm8k": ["#### 1,000", "So $2,000.", "#### 3000 or 4", "", " It is 5,000.\n#### 5,000\n", "#### -6"],
    "triviaqa": [" King 0", "rex 1.", "King 3", "", "\nRex 4", "The Rex 5"],
    "bbh_zeroshot_navigate": ["Yes", "I think no.", "Yes, or no", "", " Yes", "Yes"],
    "mmlu_anatomy_generative": ["A", " B\nSince", "c.", "", "(A)", "A"],
    "colours": [" green", "Blue", "black\n", ""],
}


class Recorded(LM):
    """It keeps its prompts, and gives the replies that it was told."""

    tokenizer_name = "recorded"

    def __init__(self, replies):
        super().__init__()
        self.replies, self.prompts, self.tokenizer = replies, [], AutoTokenizer.from_pretrained(SMALL)

    def apply_chat_template(self, turns, add_generation_prompt=True):
        return self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=add_generation_prompt)

    def generate_until(self, requests):
        self.prompts += [request.args[0] for request in requests]
        return [self.replies[request.doc_id] for request in requests]

    loglikelihood = loglikelihood_rolling = None


def theirs(model, file, **settings):
    manager = TaskManager(include_path=file.parent, include_defaults=False)
    return simple_evaluate(model, tasks=[file.stem], task_manager=manager, bootstrap_iters=0, **settings)


@pytest.mark.parametrize("templated", [True, False])
@pytest.mark.parametrize(("name", "shots"), [*((name, None) for name in REPLIES), ("triviaqa", 2), ("gsm8k", 0)])
def test_prompts_are_theirs_byte_for_byte_and_so_are_the_scores(tmp_path, monkeypatch, name, shots, templated):
    monkeypatch.chdir(tmp_path)
    file = library_task(tmp_path, name) if name in DATA else own_task(tmp_path)
    model = Recorded(REPLIES[name])
    logged = theirs(model, file, num_fewshot=shots, apply_chat_template=templated, fewshot_as_multiturn=templated)
    entry = {"lm_eval": file.name, "apply_chat_template": templated, "num_fewshot": shots}
    groups = make_plan({"models": MODEL, "tasks": entry}).groups
    assert len(groups) == (1 if name in ("triviaqa", "mmlu_anatomy_generative") else 2)
    seen = set()
    for group in groups:
        tokens = [group.tokens(case, 0) for case in group.cases]
        assert [model.tokenizer.decode(each) for each in tokens] == model.prompts
        assert tokens == model.tokenizer(model.prompts, add_special_tokens=not templated)["input_ids"]
        with GradingProcess(str(tmp_path)) as grader:
            pairs = zip(group.cases, REPLIES[name], strict=True)
            verdicts = grader.grade(Submission(rubric=case.rubric, texts=[reply]) for case, reply in pairs)
        last = group.dataset.task.name.partition("(")[0].rpartition("/")[2]
        rows = [row for row in logged["samples"][name] if last in (name, row["filter"], *row["metrics"])]
        scores = [float(row.get(last, row.get("exact_match"))) for row in rows]
        assert [verdict.score for verdict in verdicts] == scores
        seen |= set(scores)
    assert seen >= {0, 1}


@pytest.mark.parametrize("templated", [True, False])
def test_a_real_model_gives_their_replies_and_their_means(tmp_path, templated):
    file = library_task(tmp_path, "gsm8k", num_fewshot=2, generation_kwargs={"until": ["Question:", "\n\n"]})
    logged = theirs(
        "hf",
        file,
        model_args={"pretrained": SMALL, "dtype": "float32"},
        device="cpu",
        batch_size=6,
        gen_kwargs={"max_gen_toks": 24, "do_sample": False},
        apply_chat_template=templated,
        fewshot_as_multiturn=templated,
    )
    job = {"models": MODEL, "tasks": {"lm_eval": str(file), "apply_chat_template": templated}}
    job |= {"budget": {"answer": 24}, "sampling": {"temperature": 0}}
    run_locally(job, out=tmp_path / "run", report=False)
    rows = samples(tmp_path / "run").sort("instance_id")
    assert rows["task"].n_unique() == 2
    for (task,), own in rows.group_by("task"):
        name = task.partition("(")[0].removeprefix("gsm8k/")
        replies = [row["resps"][0][0] for row in logged["samples"]["gsm8k"] if row["filter"] == name]
        assert own["response"].to_list() == replies
        assert own["score"].mean() == logged["results"]["gsm8k"][f"exact_match,{name}"]
    assert rows["correct"].any()
