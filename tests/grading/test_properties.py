import pytest
from hypothesis import given, settings, strategies as st

from acts_ray.grading import GRADERS, Rubric
from acts_ray.grading.graders import Grader
from acts_ray.grading.guard import Guard

quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)
integers = st.integers(-(10**12), 10**12)
numeric = st.sampled_from(["number", "math"])
spellings = st.sampled_from(["{}", "{:,}", "{}.00", "**{}**", "${}$", r"\({:,}\)"])
frames = st.sampled_from(["Answer: @", "After 3 steps the answer is @.", "The answer is @, over 2 days.", "We get @."])
PIECES = [
    *["Answer: ", "the answer is ", r"\boxed{", "}", "{", "$", "**", "\n", " ", ". ", ", ", " or ", "not ", "="],
    *["3", "0", "1/", "-", ".", "%", "²", "٣", "½", "(", ")", "A", "true", "one ", r"\text{", r"\frac", "\\", "e"],
]
soup = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=14).map("".join)


@quick
@given(numeric, integers, integers, spellings, frames)
def test_an_integer_matches_itself_and_no_other(grade, grader, value, other, spelling, frame):
    response = frame.replace("@", spelling.format(value))
    assert grade(grader, response, str(value)).correct
    assert grade(grader, response, str(other)).correct is (other == value)


@quick
@given(numeric, st.fractions(-99, 99, max_denominator=99), st.integers(1, 9))
def test_a_fraction_need_not_be_reduced(grade, grader, value, factor):
    response = rf"\boxed{{\dfrac{{{value.numerator * factor}}}{{{value.denominator * factor}}}}}"
    assert grade(grader, response, str(value)).correct
    assert not grade(grader, response, str(value + 1)).correct


@quick
@given(numeric, st.lists(integers, min_size=2, max_size=2, unique=True), st.sampled_from([" or ", ", or maybe "]))
def test_a_hedge_matches_neither_side(grade, grader, values, link):
    for frame in ("The answer is {}{}{}.", r"\boxed{{{}}}{}\boxed{{{}}}"):
        response = frame.format(values[0], link, values[1])
        assert not any(grade(grader, response, str(value)).correct for value in values)


@quick
@given(st.sampled_from(GRADERS), soup)
def test_thinking_never_counts(grade, grader, thinking):
    assert grade(grader, f"<think>{thinking}</think>Answer: 3", "3").correct
    assert grade(grader, f"<think>{thinking}\nAnswer: 3", "3").answers == [None]


@settings(quick, max_examples=500)
@given(st.sampled_from(GRADERS), soup)
def test_any_text_gets_a_verdict(grade, grader, text):
    verdict = grade(grader, text, "3")
    assert verdict.correct is not None
    assert verdict.correct_strict <= verdict.correct <= (verdict.answers[0] is not None)


@pytest.mark.parametrize("name", GRADERS)
def test_an_answer_is_found_after_100_kb_of_one_repeated_piece(name):
    grader = Grader(Rubric(grader=name, accepted=("3",)), Guard())
    for piece in (" ", "1,", "$", "{", r"\boxed{", "Answer: ", "*"):
        assert grader.read(piece * (100_000 // len(piece)) + "\n\nFinal answer: 3").value.text == "3"
