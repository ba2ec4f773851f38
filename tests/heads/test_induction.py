"""The real GPT-2 small, whose induction heads are known. `make setup` downloads it."""

import torch

from acts_ray.grading import GradingProcess
from acts_ray.heads.conditions import Condition
from acts_ray.heads.model.observers import Induction
from acts_ray.heads.work import NO_CASE, Frame, HeadItem
from acts_ray.heads.worker import HeadWorker
from real_model import resolve, spec_of


def test_the_score_finds_gpt2s_five_known_heads():
    model = resolve("openai-community/gpt2", engine="torch", gpus=0, options={"device": "cpu"})
    worker = HeadWorker(spec_of(model, 128, max_batch=8), model.chat_format.profile, 128)
    unit = worker.prepare(0, HeadItem(Frame(names={}), NO_CASE, [Condition("id", "random_tokens", None, 0)]))
    ended = worker.step([unit])
    while worker.busy:
        ended += worker.step([])
    with GradingProcess(".") as grader:
        (row,) = worker.finish(ended, grader).rows
    top = torch.tensor(row["induction"]).flatten().topk(6)
    assert {divmod(index, 12) for index in top.indices[:5].tolist()} == {(5, 5), (7, 10), (6, 9), (5, 1), (7, 2)}
    assert top.values[4] > 0.75 > top.values[5]


def test_a_text_with_no_repeat_has_no_score():
    induction = Induction([1, 2, 3])
    induction(0, torch.ones(2, 3, 3))
    assert induction.scores() is None
