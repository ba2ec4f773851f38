"""Model-labelled responses for the `choice`, `label` and `span` graders."""

import pytest

OPTIONS = {"A": "photosynthesis", "B": "A catalyst", "C": "C. elegans", "D": "4.5 m", "E": "B and C"}
THREE = dict.fromkeys(["True", "False", "Unknown"], "")


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("B", "B"),
        ("(b)", "B"),
        ("B. It speeds things up.", "B"),
        ("B) mass\n\nWeight would depend on gravity.", "B"),
        ("Answer: [B]", "B"),
        ("Answer: Ｂ", "B"),
        ("Answer: Option B", "B"),
        ("Answer:\n\n**B) mass**", "B"),
        ("Answer: __B__", "B"),
        (r"The answer is $\boxed{\textbf{(B)}}$", "B"),
        (r"Answer: \(B\)", "B"),
        ("The answer is A because mass is conserved.", "A"),
        ("The answer is a.", "A"),
        ("Answer: A\nA catalyst is not used up.", "A"),
        ("The answer is (I).", "I"),
        ("The correct option is B, and D is wrong.", "B"),
        ("The answer is B, not C.", "B"),
        ("The answer is not A, it is B.", "B"),
        ("I would go with B.", "B"),
        ("Option B is correct. Option C is incorrect.", "B"),
        ("(A) is wrong, (B) is right, and (C) fails too.", "B"),
        ("Mass is conserved, so it must be (B).", "B"),
        ("Answer: C\nWait, no. It's B.", "B"),
        ("Answer: C. Actually, the answer should be B.", "B"),
        ("Answer: B\nA says that mass changes. That is wrong.", "B"),
        ("Answer: B\n\\boxed{E = mc^2}", "B"),
        ('End with "Answer: <letter>".\nAnswer: B', "B"),
        ("The answer is a bit unclear.", None),
        ("Answer: A catalyst lowers the barrier", None),
        ("Answer: I am not sure", None),
        ("Answer: I'd rather not say", None),
        ("Answer: Both are wrong", None),
        ("Answer: e.g. the second", None),
        ("Answer: B/D", None),
        ("Answer: B, D", None),
        ("Answer: (B) and (D)", None),
        ("Answer: BD", None),
        ("Answer: B D", None),
        ("Answer: B. C. D.", None),
        ("The answer is B. However, D could also be correct.", None),
        ("Answer: B (or possibly D)", None),
        ("Answer: A or B", None),
        ("Either (B) or (D) is correct.", None),
        (r"\boxed{B} or \boxed{D}", None),
        (r"\boxed{B, D}", None),
        (r"\boxed{A \cdot B}", None),
        ("The answer is not B.", None),
        ("Option B is wrong.", None),
        ("Answer: B\nFinal answer: none of them", None),
        ("A. mass\nB. weight\nC. charge", None),
        ("Vitamin C helps, as f(x) shows.", None),
    ],
)
def test_choice(grade, response, answer):
    verdict = grade("choice", response, "B")
    assert (verdict.answers, verdict.correct) == ([answer], answer == "B")


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("Answer: Photosynthesis.", "A"),
        ("Answer: a catalyst", "B"),
        ("Answer: A catalyst", "B"),
        ("Answer: C. elegans", "C"),
        ("Answer: 4.50 m", "D"),
        ("Answer: B and C", "E"),
        ("Answer: (E) B and C", "E"),
        ("The answer is photosynthesis, because light is needed.", "A"),
        ("So the process is photosynthesis.", "A"),
        ("Answer: (D) photosynthesis", None),
        ("Answer: photosynthesis or a catalyst", None),
        ("Answer: 45 m", None),
        ("Answer: F", None),
    ],
)
def test_choice_by_its_text(grade, response, answer):
    assert grade("choice", response, "A", options=OPTIONS).answers == [answer]


@pytest.mark.parametrize(
    ("response", "answer"),
    [("Answer: 3", "3"), ("Answer: option 3", "3"), ("Answer: 3.5", None), ("Answer: 3 or 4", None)],
)
def test_choice_with_numbered_options(grade, response, answer):
    assert grade("choice", response, "3").answers == [answer]


@pytest.mark.parametrize(
    ("response", "gold", "answer"),
    [
        ("TRUE", "True", "true"),
        (r"\boxed{\text{False}}", "True", "false"),
        ("Answer: B) False", "True", "false"),
        ("Answer: True, since the other claim is false.", "True", "true"),
        ("Answer: True\nOn reflection the answer is false.", "True", "false"),
        ("The claim is true because the second premise is false.", "True", "true"),
        ("So not True and False is False.", "True", "false"),
        ("It is not true, it is false.", "True", "false"),
        ("It is neither true nor false.", "True", "unknown"),
        ("Answer: Cannot be determined", "Unknown", "unknown"),
        ("Yes, he does. No one disputes that.", "Yes", "yes"),
        ("No.\nHe ends two steps away.", "Yes", "no"),
        ("The argument is not valid.", "valid", "invalid"),
        ("The answer is not valid.", "valid", "invalid"),
        ("The argument isn't deductively valid.", "invalid", "invalid"),
        ("Answer: not spam", "not spam", "not spam"),
        ("Answer: positive\nAnswer: negative", "positive", "negative"),
        ("Answer: not spam", "spam", "not spam"),
        ("Answer: True or False", "True", None),
        ("Answer: yes/no", "yes", None),
        ("Answer: Yes and no.", "yes", None),
        ("It may be true or false.", "False", None),
        ("Answer: not true", "True", None),
        ("That is untrue.", "True", "untrue"),
        ("It cannot be true.", "True", None),
        ("I don't think that it is true.", "True", None),
        ("Is it true?", "True", None),
        ("I cannot say whether it is true.", "True", None),
        ("Answer: no idea", "No", None),
        ("There is no way to know.", "No", None),
    ],
)
def test_label(grade, response, gold, answer):
    verdict = grade("label", response, gold)
    found = verdict.answers[0]
    assert (found and found.lower(), verdict.correct) == (answer, answer == gold.lower())


def test_a_negated_label_names_the_other_only_if_there_are_two(grade):
    assert grade("label", "It is not true.", "False", options={"True": "", "False": ""}).answers == ["False"]
    assert grade("label", "It is not true.", "False", options=THREE).answers == [None]


@pytest.mark.parametrize(
    ("response", "gold", "correct"),
    [
        ('Answer: "Lisbon".', "Lisbon", True),
        ("Lisbon", "Lisbon", True),
        ("Answer: It is Lisbon (Portugal).", "Lisbon", True),
        ("Answer: Lisbon (or Porto)", "Lisbon", False),
        ("The bridge is in **Lisbon**.", "Lisbon", True),
        (r"\boxed{\text{Lisbon}}", "Lisbon", True),
        ("The answer is Lisbon. It lies on the Tagus.", "Lisbon", True),
        ("The answer is Lisbon, because the passage says so.", "Lisbon", True),
        ("Answer: Lisbon\nThis answer is supported by passage 2.", "Lisbon", True),
        ("Answer: Porto\nAnswer: Lisbon", "Lisbon", True),
        ("Answer: M. Night Shyamalan. He directed it.", "M. Night Shyamalan", True),
        ("Answer: the US", "U.S.", True),
        ("Answer: Papa Gino’s", "Papa Gino's", True),
        ("Answer: МОСКВА", "Москва", True),
        ("Answer: To Be or Not to Be", "To Be or Not to Be", True),
        ("Answer: Not Fade Away", "Not Fade Away", True),
        ("Answer: Yes, both are.", "yes", True),
        ("Answer: 4.60", "4.6", True),
        ("Answer: three", "3", True),
        ("Answer: 1914–1918", "1914-1918", True),
        ("Answer: apple, fig, pear", "apple fig pear", True),
        ("Answer: `])`", "] )", True),
        ("So the answer is ] >.", "] >", True),
        ("Answer:\n```\n} ]\n```", "} ]", True),
        ("Answer: West Virginia", "Virginia", False),
        ("Answer: Lisbon or Porto", "Lisbon", False),
        ("Answer: Lisbon. Or maybe Porto.", "Lisbon", False),
        ("Answer: **Lisbon** or **Porto**", "Lisbon", False),
        ("The answer is not Lisbon.", "Lisbon", False),
        ("Answer: -5", "5", False),
        ("Answer: C", "C++", False),
        ("Answer: Vitamin", "Vitamin A", False),
        ("Answer: कल", "काल", False),
        ("Answer: fig apple pear", "apple fig pear", False),
        ("Answer: ] ]", "]", False),
        ("Answer: .", "]", False),
        ("Answer: the", "a", False),
    ],
)
def test_span(grade, response, gold, correct):
    assert grade("span", response, gold).correct is correct


@pytest.mark.parametrize(
    ("answer", "golds", "score", "exact"),
    [
        ("Virginia", ["West Virginia"], 2 / 3, False),
        ("Prater", ["Matt Prater", "Prater"], 1, True),
        ("Dutch and Irish", ["Irish and Dutch"], 1, True),
        ("41 yards", ["41"], 2 / 3, False),
        ("14 yards", ["41 yards"], 0, False),
        ("no doubt", ["no"], 0, False),
        ("Lisbon or Porto", ["Lisbon"], 0, False),
        ("north of the old harbour", ["harbour"], 0.4, False),
        ("> }", ["} >"], 0, False),
    ],
)
def test_f1(grade, answer, golds, score, exact):
    verdict = grade("span", f"Answer: {answer}", golds, metric="f1")
    assert (verdict.score, verdict.correct) == (pytest.approx(score), exact)
    assert grade("span", f"Answer: {answer}", golds, metric="f1", pass_at=0.5).correct is (score >= 0.5)
