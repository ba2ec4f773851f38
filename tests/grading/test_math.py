"""Model-labelled pairs of formulas, and responses around them."""

import sys

import pytest

from acts_ray.grading.compare import symbolic

EQUAL = [
    (r"0.1\overline{6}", r"\frac16"),
    (r"\emptyset", r"\varnothing"),
    (r"\langle 1, 2 \rangle", "(1,2)"),
    (r"x < -1 \text{ or } x > 6", r"(-\infty,-1)\cup(6,\infty)"),
    (r"x > 1 \text{ and } x \le 5", "(1,5]"),
    (r"1,000\pi", r"1000\pi"),
    (r"\text{(B) 5}", r"\text{(B)}"),
    (r"\text{4:30 p.m.}", r"4:30 \text{ p.m.}"),
    (r"\tfrac{3}{8}", "3/8"),
    (r"\frac{-3}{8}", r"-\frac38"),
    (r"\frac{65}{169}", r"\frac{5}{13}"),
    (r"1.8", r"1\frac{4}{5}"),
    (r"\frac{1}{\sqrt3}", r"\frac{\sqrt{3}}{3}"),
    ("2√3", r"\sqrt{12}"),
    ("2*sqrt(3)", r"2\sqrt3"),
    ("π/2", r"\frac{\pi}{2}"),
    (r"0.5\pi", r"\frac{\pi}{2}"),
    ("x²+2x+1", "(x+1)^2"),
    ("-5i + 6", "6 - 5i"),
    (r"\frac{\cos x}{\sin x}", r"\cot x"),
    (r"3 - 2e^{-1}", r"3 - \frac{2}{\mathrm{e}}"),
    ("5", "x=5"),
    ("x = 5", "5"),
    ("2y = 4x + 6", "y = 2x + 3"),
    (r"\bigl(3, \tfrac{\pi}{2}\bigr)", r"\left( 3, \frac{\pi}{2} \right)"),
    ("(1.5, -13)", r"\left( \frac{3}{2}, -13 \right)"),
    ("(x, y) = (5, -1)", "(5,-1)"),
    (r"(12, 102) \cup (2, 12)", r"(2,12) \cup (12,102)"),
    ("(−∞, 0]", r"(-\infty, 0]"),
    ("x > 2", r"(2,\infty)"),
    ("[-2, 7]", r"x \in [-2,7]"),
    (r"-2 \le x \le 7", r"x \in [-2,7]"),
    (r"\{7, 3, 5\}", "3, 5, 7"),
    (r"x = 1 \text{ or } x = -2", "-2,1"),
    (r"1 \text{ and } -2", "-2,1"),
    (r"1 - \sqrt{19}, 1 + \sqrt{19}", r"1 \pm \sqrt{19}"),
    (r"\begin{bmatrix} 0.2 \\ -3.6 \end{bmatrix}", r"\begin{pmatrix} 1/5 \\ -18/5 \end{pmatrix}"),
    ("58500", "58,500"),
    ("32348", r"\$32,\!348"),
    ("18.9", r"\$18.90"),
    ("864", r"864 \mbox{ inches}^2"),
    (r"15 \text{ square centimeters}", r"15\mbox{ cm}^2"),
    (r"12\pi \text{ inches per second}", r"12\pi"),
    (r"\frac{270}{7}^{\circ}", r"\frac{270}7\text{ degrees}"),
    ("90°", r"90^\circ"),
    (r"90 \text{ degrees}", r"90^\circ"),
    ("40", r"40\%"),
    ("0.4", r"40\%"),
    (r"33\frac13\%", r"\frac{1}{3}"),
    (r"6.72 \times 10^{-5}", ".0000672"),
    (r"12^{\mathrm{th}}", "12"),
    ("52", "52_8"),
    ("52₈", "52_{8}"),
    ("C", r"\text{(C)}"),
    (r"\textbf{(C)}", r"\text{(C)}"),
    ("East", r"\text{east}"),
    (r"\text{an ellipse}", r"\text{ellipse}"),
    (r"\frac{2}{7} \approx 0.29", r"\frac{2}{7}"),
]
DIFFERENT = [
    (r"x < -1 \text{ and } x > 6", r"(-\infty,-1)\cup(6,\infty)"),
    (r"\{1, 2\}", "(1,2)"),
    (r"4:30 \text{ a.m.}", r"4:30 \text{ p.m.}"),
    ("0.285714", r"\frac{2}{7}"),
    ("3.14159265", r"\pi"),
    ("0.000067", ".0000672"),
    ("2^{-99}", "2^{-100}"),
    (r"\frac{8}{3}", r"\frac{3}{8}"),
    ("(3,4)", "(3,4]"),
    ("(7,2)", "(2,7)"),
    ("(1,3,2)", "(1,2,3)"),
    (r"x \ge 2", r"(2,\infty)"),
    ("3, 5", "3, 5, 7"),
    ("3, 5, 7, 9", "3, 5, 7"),
    (r"1 + \sqrt{19}", r"1 \pm \sqrt{19}"),
    ("y = 5", "x = 5"),
    ("y = 3x + 5", "y = 3x - 5"),
    ("r - R", "R - r"),
    ("2m", "2"),
    ("2 xy", "2"),
    ("6", "6 - 5i"),
    (r"5\mathrm{i}", "5"),
    (r"5 \text{ million}", "5"),
    (r"5 \text{ or more}", "5"),
    (r"5 \text{ m}", r"5 \text{ cm}"),
    (r"40\%", r"0.4\%"),
    ("52_9", "52_8"),
    ("42", "52_8"),
    ("52_8", "52"),
    (r"\text{seat}", r"\text{east}"),
    ("teas", r"\text{east}"),
    ("tea", r"\text{eat}"),
    (r"\text{not even}", r"\text{even}"),
    (r"\begin{pmatrix} 1 & 2 \end{pmatrix}", r"\begin{pmatrix} 2 & 1 \end{pmatrix}"),
    (r"\frac{1}{", "1"),
    (r"\frac{1}{0}", r"\frac{2}{0}"),
]


@pytest.mark.parametrize(("answer", "gold"), EQUAL)
def test_equal(grade, answer, gold):
    assert grade("math", rf"So $\boxed{{{answer}}}$.", gold).correct_strict


@pytest.mark.parametrize(("answer", "gold"), DIFFERENT)
def test_different(grade, answer, gold):
    assert grade("math", rf"So $\boxed{{{answer}}}$.", gold).correct is False


@pytest.mark.parametrize(
    ("response", "gold", "correct"),
    [
        (r"The final answer is $\frac{1}{2}$. I hope it is correct.", "0.5", True),
        (r"The answer is \frac{\sqrt{3}}{2} because the angle is 60 degrees.", r"\frac{\sqrt3}{2}", True),
        ("Answer: x^2 + 10x + 25", "(x+5)^2", True),
        ("Answer: (2, 7]", "(2,7]", True),
        ("Answer: 3*pi/4", r"\frac{3\pi}{4}", True),
        ("The answer is 96, counting all 4 shelves.", "96", True),
        ("The answer is $18 for 2 mugs at $9 each.", "18", True),
        ("The answer is twelve.", "12", True),
        ("The answer is Evelyn.", r"\text{Evelyn}", True),
        ("The answers are $2$ and $9$.", "9, 2", True),
        ("The answer is 2 or 9.", "9", False),
        ("So the simplified expression is $2k + 2$.", "2k+2", True),
        ("So the simplified expression is $2k + 2$.", "2", False),
        ("So the simplified expression is 2k + 2.", "2", False),
        ("So the minimum is $4$, reached when $x = 1$.", "4", True),
        ("Hence\n\\[\nS = 2 + 3 = 5.\n\\]", "5", True),
        ("So it is not $5$.", "5", False),
        (r"\frac{1}{2}", "0.5", True),
        (r"$x = \boxed{2}$ or $x = \boxed{9}$", "2, 9", True),
        (r"$x = \boxed{2}$ or $x = \boxed{9}$", "9", False),
        (r"The roots are \boxed{1}, \boxed{2}, and \boxed{3}.", "1,2,3", True),
        ("\\[ \\boxed{2} \\]\nand\n\\[ \\boxed{9} \\]", "2, 9", True),
        (r"\boxed{2} \quad \text{and} \quad \boxed{9}", "2, 9", True),
        ("Roots \\boxed{2} and \\boxed{9}.\n\n**Final Answer**\n\\boxed{2, 9}", "2, 9", True),
        (r"It could be \boxed{2} or \boxed{9}; I cannot tell which.", "2, 9", False),
        (r"It is \boxed{\frac12} or, equivalently, \boxed{0.5}.", "0.5", True),
        (r"It is \boxed{\frac12} or \boxed{0.5}.", "0.5", True),
        (r"It is $\boxed{\sqrt2}$, or about 1.41.", r"\sqrt{2}", True),
        (r"It is $\boxed{\sqrt2}$, or maybe $\sqrt3$.", r"\sqrt{2}", False),
        (r"Maybe \boxed{\pi}. Or it might be \boxed{2\pi}.", r"2\pi", False),
        (r"\boxed{\pi}. That was a mistake: it is \boxed{2\pi}.", r"2\pi", True),
        (r"\boxed{\pi}. That was a mistake: it is \boxed{2\pi}.", r"\pi", False),
        (r"\boxed{2\pi}. The answer is correct.", r"2\pi", True),
        (r"\boxed{2\pi}. The answer is a multiple of 2.", r"2\pi", True),
        ("\\boxed{\\frac12}\n\n**Answer:** The chance is half of the 4 outcomes.", r"\frac12", True),
        (r"\boxed{3}, in the form \boxed{\text{your answer}}", "3", True),
        (r"\boxed{\left\{ 1, 2 \right\}}", r"\{2,1\}", True),
    ],
)
def test_responses(grade, response, gold, correct):
    assert grade("math", response, gold).correct is correct


def test_no_part_of_an_answer_is_compiled_as_python(grade):
    compiled, listening = [], [True]
    sys.addaudithook(lambda event, details: listening and event == "compile" and compiled.append(str(details[0])))
    answers = ["71717.5 x", "71717 + 1", r"\text{print(71717)} + x", "print(71717)", r"\operatorname{f71717}(x)"]
    try:
        verdicts = [grade("math", rf"\boxed{{{answer}}}", "x + 1") for answer in answers]
        assert not [source for source in compiled if "71717" in source]
        symbolic.sympy.sympify("71717 + x")  # the hook does see it when SymPy evaluates text
        assert [source for source in compiled if "71717" in source]
    finally:
        listening.clear()
    assert not any(verdict.correct for verdict in verdicts)
