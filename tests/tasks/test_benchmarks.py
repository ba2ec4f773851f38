"""Invented rows in each benchmark's layouts."""

from collections import Counter

import pytest

from acts_ray.tasks.benchmarks.maths import unbox

CONTEXT = [["Zorp", ["Zorp is a town.", " It lies on the Ule."]], ["Ule", ["The Ule is cold."]], ["Moth", ["A bug."]]]
HOTPOT = {"question": "How is Zorp's river?", "answer": "cold", "type": "bridge", "level": "easy"}
NO_DATE = {"day": "", "month": "", "year": ""}
DROP = {"question": "Who won?", "answer": {"number": "", "date": NO_DATE, "spans": ["Ann", "Bo"]}}
THEORY = "Ann is red. Red things are big."

# The name, the question's end, its gold, and the same question in each layout.
LAYOUTS = [
    (
        "arc-challenge",
        "Wettest?\n(A) sand\n(B) sea",
        "B",
        {
            "id": "x",
            "answerKey": "2",
            "question": {
                "stem": "Wettest?",
                "choices": [{"text": "sand", "label": "1"}, {"text": "sea", "label": "2"}],
            },
        },
        {
            "id": "x",
            "answerKey": "2",
            "question": "Wettest?",
            "choices": {"text": ["sand", "sea"], "label": ["1", "2"]},
        },
    ),
    (
        "logiqa2",
        "All do.\n\nDoes Al?\n(A) yes\n(B) no",
        "A",
        {"id": 4, "text": "All do.", "question": "Does Al?", "options": ["yes", "no"], "answer": 0},
        {"text": "All do.", "question": "Does Al?", "options": ["yes", "no"], "answer": 0},
    ),
    (
        "aime2024",
        "Five squared?",
        "25",
        {"id": 3, "problem": "Five squared?", "answer": "025", "url": "wiki/2024_AIME_II_Problems/Problem_4"},
        {"ID": "2024-II-4", "Problem": "Five squared?", "Answer": 25},
    ),
    (
        "aime2023",
        "Five squared?",
        "25",
        {"problem": "Five squared?", "answer": "025", "year": 2023, "aime_number": 2, "problem_number": 0},
        {"problem": "Five squared?", "answer": "25", "url": "wiki/2023_AIME_II_Problems/Problem_15"},
    ),
    (
        "math500",
        "Half?",
        r"\frac{1}{2}",
        {"problem": "Half?", "solution": r"So $\boxed{\frac{1}{2}}$.", "level": "Level 3", "type": "Algebra"},
        {"problem": "Half?", "solution": "So.", "answer": r"\frac{1}{2}", "level": 3, "subject": "Algebra"},
    ),
    (
        "proofwriter",
        "true, false or unknown?\nStatement: Ann is big.",
        "True",
        {"context": THEORY, "question": "Is it so? Ann is big.", "options": ["A) False", "B) True"], "answer": "B"},
        {"theory": THEORY, "questions": {"Q1": {"question": "Ann is big.", "answer": True, "QDep": 1}}},
        {"theory": THEORY, "question": "Ann is big.", "answer": "True", "QDep": 1, "config": "depth-5"},
    ),
    (
        "hotpotqa",
        "Zorp: Zorp is a town. It lies on the Ule.\n\nUle: The Ule is cold.\n\nMoth: A bug.\n\nHow is Zorp's river?",
        "cold",
        {**HOTPOT, "_id": "h", "context": CONTEXT, "supporting_facts": [["Zorp", 1], ["Ule", 0], ["Ule", 9]]},
        {
            **HOTPOT,
            "id": "h",
            "context": {"title": [title for title, _ in CONTEXT], "sentences": [text for _, text in CONTEXT]},
            "supporting_facts": {"title": ["Zorp", "Ule"], "sent_id": [1, 0]},
        },
    ),
    (
        "drop",
        "They tied.\n\nWho won?",
        "Ann and Bo",
        {"context": "Passage: They tied.\nQuestion: Who won?\nAnswer:", "ref_text": "Ann and Bo|3 May"},
        {
            "passage": " They tied.",
            "qa_pairs": [{**DROP, "validated_answers": [{"date": {"day": "3", "month": "May"}, "spans": []}]}],
        },
        {
            **DROP,
            "passage": "They tied.",
            "validated_answers": {"number": [""], "date": [{**NO_DATE, "day": "3", "month": "May"}], "spans": [[]]},
        },
    ),
]


@pytest.mark.parametrize("case", LAYOUTS, ids=lambda case: case[0])
def test_every_layout_gives_the_same_instance(load, write, case):
    name, ending, gold, *originals, on_hub = case
    paths = [write(f"{number}.jsonl", [row]) for number, row in enumerate(originals)] + [write("a.parquet", [on_hub])]
    tasks = [load(name=name, path=path) for path in paths]
    assert len({task.revision for task in tasks}) == 1  # it covers ids, questions and all accepted answers
    assert tasks[0].instances[0].question.endswith(ending) and tasks[0].instances[0].gold == gold


@pytest.mark.parametrize("case", LAYOUTS, ids=lambda case: case[0])
def test_a_file_of_another_kind_is_refused(refusal, write, case):
    assert "a.jsonl, line 1" in str(refusal(name=case[0], path=write("a.jsonl", [{"question": "a", "x": [1]}])))


def test_gsm8k_solutions_are_clean_and_its_pool_is_apart(load, write, tmp_path):
    rows = [{"question": f"{n} times 500?", "answer": f"It is <<{n}*500>>a lot.\n#### {n * 500:,}"} for n in (2, 4)]
    write("data/gsm8k/test.jsonl", rows[:1])
    write("data/gsm8k/train.jsonl", rows)
    task = load(name="gsm8k", data_dir=tmp_path / "data")
    assert [(one.gold, one.solution) for one in task.pool()] == [("2000", "It is a lot.")]
    assert "published set has 1,319" in task.gaps[0]
    assert load(name="gsm8k", path="data/gsm8k").pool() == task.pool()


def test_two_copies_of_a_split_are_not_both_read(refusal, write):
    for name in ("set/test.jsonl", "set/test.json"):
        write(name, [{"question": "a", "answer": "#### 1"}])
    assert "same split twice" in str(refusal(name="gsm8k", path="set"))


@pytest.mark.parametrize(
    ("solution", "prose", "answers"),
    [
        (r"$\boxed{\{1, \frac{2}{3}\}}$.", r"$\{1, \frac{2}{3}\}$.", [r"\{1, \frac{2}{3}\}"]),
        (r"$\boxed 2$ or $\fbox{3}$", "$2$ or $3$", ["2", "3"]),
        (r"\approx\boxed{x}", r"\approx x", ["x"]),
        (r"\boxed{open", r"\boxed{open", []),
    ],
)
def test_unbox(solution, prose, answers):
    assert unbox(solution) == (prose, answers)


def test_math_keeps_the_asked_levels_and_aime_only_whole_demonstrations(load, write, tmp_path):
    for level in range(1, 6):
        row = {"problem": f"P{level}", "level": f"Level {level}", "type": "Algebra", "solution": r"$\boxed{1}$"}
        write(f"data/math/test/algebra/{level}.json", row)
    solutions = [r"[asy]dot();[/asy] So $\boxed{7}$.", r"$\boxed{\pi}$", r"$\boxed{1}$, $\boxed{2}$", "No box."]
    write("data/math-train/train.jsonl", [{"problem": text, "solution": text} for text in solutions])
    write("data/aime2023/test.csv", "Year,Question,Answer\n2022,Old,080 or 081\n2023,New,007\n")
    data = tmp_path / "data"
    task, easy = load(name="math", data_dir=data), load(name="math", data_dir=data, levels=[2, 1])
    assert (task.name, [one.meta["level"] for one in task.instances]) == ("math", [3, 4, 5])
    assert (easy.name, len(easy.instances)) == ("math(levels=1+2)", 2)
    assert [(one.gold, one.solution) for one in task.pool()] == [("7", "So $7$."), (r"\pi", r"$\pi$")]
    aime = load(name="aime2023", data_dir=data)
    assert [one.question for one in aime.instances] == ["New"] and [one.gold for one in aime.pool()] == ["7"]


def test_gpqa_shuffles_by_seed_and_keeps_its_ids(load, load_all, write):
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,High-level domain\n"
    lines = [f"Q{n}?,None,x,y,z,Physics\n" for n in range(203)]
    diamond, main = write("d.csv", header + "".join(lines[:200])), write("m.csv", header + "".join(lines))
    first, second = load_all(name="gpqa", path=diamond, pool=main, seed=[0, 1])
    assert (first.name, second.name) == ("gpqa", "gpqa(seed=1)")
    assert [one.id for one in first.instances] == [one.id for one in second.instances]
    assert [one.gold for one in first.instances] != [one.gold for one in second.instances]
    assert all(f"({one.gold}) None" in one.question and one.meta == {"subject": "Physics"} for one in second.instances)
    assert min(Counter(one.gold for one in first.instances)[key] for key in "ABCD") > 30
    assert len(second.pool()) == 3 and load(name="gpqa", path=diamond).pool is None


def test_bbh_joins_split_options_and_reads_its_prompts(load, write):
    split = "Pick: 'up, up'\nOptions:\n(A) cup\n(B) up\n(C) up\n(D) pup\n(E) up\n(F) us\n(G) upup"
    write("b/tasks/ruin_names.json", {"canary": "c", "examples": [{"input": split, "target": "up, pup"}]})
    worked = "Q: Pick {}\nOptions:\n(A) a\n(B) b\nA: Let's think step by step.\nHm.\n\nYes. So the answer is (B)."
    write("b/cot-prompts/ruin_names.txt", f"canary\n-----\nIntro.\n\n{worked.format(1)}\n\n{worked.format(2)}")
    task = load(name="bbh", subtask="ruin_names", path="b")
    assert (task.name, task.suite, task.grader) == ("bbh/ruin_names", "bbh", "choice")
    assert task.instances[0].options == {"A": "cup, up", "B": "up, pup", "C": "up, us", "D": "upup"}
    assert task.instances[0].gold == "B" and "(B) up, pup\n" in task.instances[0].question
    assert [(one.question[:6], one.gold, one.solution) for one in task.pool()] == [
        ("Pick 1", "B", "Hm.\n\nYes."),
        ("Pick 2", "B", "Hm.\n\nYes."),
    ]


def test_longctx_has_the_asked_length_and_density(load, refusal, write):
    def row(n):
        context = [[f"T{n}x{k}", [" ".join([f"topic{n}" if k else f"clue{n}"] * 19)]] for k in range(6)]
        question = {"_id": str(n), "question": f"About topic{n}?", "answer": "a"}
        return {**question, "context": context, "supporting_facts": [[f"T{n}x0", 0]]}

    entry = {"name": "longctx", "path": write("a.json", [row(n) for n in range(20)]), "length": 220}
    for density, own_words in [(0, 0), (0.2, 38), (0.5, 95)]:
        task = load(**entry, density=density)
        for one in task.instances:
            words = Counter(one.question.rpartition("\n\n")[0].split())
            assert (words.total(), words[f"clue{one.id}"], words[f"topic{one.id}"]) == (220, 19, own_words)
            assert (one.meta["length"], one.meta["density"]) == (220, density)
    assert (task.metric, task.pass_at) == ("f1", 0.5) and "stand-in" in task.notes[0]
    assert len({one.question.index(f"clue{one.id} ") // 200 for one in task.instances}) > 3
    assert all(one in task.instances for one in load(**entry, limit=3).instances)
    assert "fall short of `density`" in load(**entry, density=1).notes[-1]
    assert refusal(**entry | {"length": 5000}).place == ("length",)


def test_alpacaeval_keeps_positions_under_a_limit(load, refusal, write):
    path = write("a.json", [{"instruction": f"Do {n}", "output": f"Did {n}\n"} for n in range(9)])
    table = "index,instruction_difficulty\n" + "".join(f"{n},{-n / 4}\n" for n in reversed(range(9)))
    task = load(name="alpacaeval", path=path, difficulty=write("d.csv", table), limit=4)
    assert (task.grader, task.metric, len(task.instances)) == ("judge", "win_rate", 4)
    for one in task.instances:
        assert (one.gold, one.meta["difficulty"]) == (f"Did {one.meta['index']}\n", -one.meta["index"] / 4)
    assert refusal(name="alpacaeval", path=path, difficulty=write("e.csv", table + "9,0\n")).place == ("difficulty",)
