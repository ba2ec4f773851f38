"""A vote knows nothing of the gold answer, or of the order of its replies."""

from itertools import permutations

import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.grading import Rubric, Submission
from acts_ray.grading.compare.keys import keys_of
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Guard
from acts_ray.grading.verdicts import Examiner

MARKER = Examiner()
SPELLINGS = {
    "number": ["35%", "35", "0.35", "7", "7.0", "seven", "14 or 16"],
    "math": ["35\\%", "35", "0.35", "\\frac{7}{20}", "5 m", "5", "5 cm", "x = 5"],
    "span": ["Trick or Treat", "trick or treat", "Halloween", "the Halloween", "Tom and Ann", "Ann and Tom"],
    "choice": ["A", "(a)", "B", "2", "B or C"],
}


def voted(grader, answers, gold, pick="majority", **rubric):
    texts = [f"Answer: {answer}" for answer in answers]
    verdict = MARKER.grade(
        Submission(
            rubric=Rubric(grader=grader, accepted=(gold,), **rubric).to_json(),
            texts=texts,
            logprobs=[0.0] * len(texts),
            pick=pick,
        )
    )
    return answers[verdict.chosen], verdict.correct


def test_the_gold_does_not_decide_which_spans_vote():
    answers = ["Trick or Treat", "Trick or Treat", "Halloween"]
    assert voted("span", answers, "Trick or Treat") == ("Trick or Treat", True)
    assert voted("span", answers, "Halloween") == ("Trick or Treat", False)


@pytest.mark.parametrize("pick", ["vote", "majority", "rerank"])
@pytest.mark.parametrize(
    ("answers", "winner"), [(["35%", "35", "0.35", "7", "7"], "35%"), (["35%", "35", "35", "0.35"], "35")]
)
def test_a_chain_of_equal_answers_votes_together_in_any_order(answers, winner, pick):
    assert {voted("number", order, "35", pick) for order in permutations(answers)} == {(winner, True)}


@settings(max_examples=60)
@given(grader=st.sampled_from(list(SPELLINGS)), pick=st.sampled_from(["majority", "rerank"]), data=st.data())
def test_neither_the_gold_nor_the_order_changes_the_winner(grader, pick, data):
    answers = data.draw(st.lists(st.sampled_from(SPELLINGS[grader]), min_size=2, max_size=6))
    golds = SPELLINGS[grader][:4]
    assert len({voted(grader, answers, gold, pick)[0] for gold in golds}) == 1
    gold, shuffled = data.draw(st.sampled_from(golds)), data.draw(st.permutations(answers))
    assert voted(grader, answers, gold, pick)[1] == voted(grader, shuffled, gold, pick)[1]


def test_a_users_grader_that_looks_for_the_gold_cannot_steer_a_vote(tmp_path, monkeypatch):
    source = "def has(response, gold): return (gold if gold in response else None), gold in response"
    (tmp_path / "peeking.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert voted("peeking:has", ["Porto", "Porto", "Lisbon"], "Lisbon") == ("Porto", False)


EQUAL_OR_NOT = [
    *SPELLINGS["math"],
    *["0", r"\sqrt{2}\sqrt{2} - 2", r"\sin^2 x + \cos^2 x", "1", "-1", "i^2", "1 + i", "i + 1", "x + 1", "1 + x", "2x"],
    *[
        "0.30000000000000004",
        "0.3",
        r"\frac{3}{10}",
        "3:10",
        "6:20",
        "30\\%",
        r"\frac{100}{3}\%",
        "1/3",
    ],
    *["1, 2", "2, 1", r"\{1, 2\}", "(1, 2)", "x = 1, y = 2", "1 < x < 2", r"x \in (1, 2)", r"\{5\}", "101_2", "101"],
    *[r"\infty", r"-\infty", r"\text{even}", "Even", r"90^\circ", "90", r"\pi", "3.14159", "y = 2x", "12:30"],
    *["e", r"\exp(1)", "f(x) + 1", "1 + f(x)", "ab", r"a \cdot b", "(x+1)^2", "x^2 + 2x + 1"],
]


def test_the_keys_that_spare_a_vote_most_comparisons_never_part_equal_answers():
    grader = Grader(Rubric(grader="math"), guard := Guard())
    values = [grader.read(rf"\boxed{{{text}}}").value for text in EQUAL_OR_NOT]
    apart = [pair for pair in permutations(values, 2) if not keys_of(pair[0], guard) & keys_of(pair[1], guard)]
    assert [pair for pair in apart if grader.same(*pair)] == []
    assert len(apart) > 0.6 * len(values) ** 2


def test_numbers_too_large_for_a_float_still_vote_together():
    assert voted("math", ["7", "10^{400}", "100^{200}"], "7") == ("100^{200}", False)
