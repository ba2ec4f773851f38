import re

import pytest
from ruamel.yaml import YAML

from acts_ray.support.errors import InputError

SUMS = [{"question": f"{n} + 1?", "answer": n + 1} for n in range(60)]


def ids(instances):
    return {one.id for one in instances}


def test_optional_columns(load, write):
    path = write("a.csv", "Nr,Текст,Frage,Antwort,why,topic\n07,Ann has a cat.,Who?,Ann,It says so.,pets\n")
    columns = {"id": "nr", "context": "текст", "input": "frage", "target": "antwort", "solution": "why"}
    task = load(name="mine", path=path, grader="span", metric="f1", strata="topic", **columns)
    (one,) = task.instances
    assert (one.id, one.question, one.gold, one.solution) == ("07", "Ann has a cat.\n\nWho?", "Ann", "It says so.")
    assert (one.meta, task.metric, task.pool) == ({"topic": "pets"}, "f1", None)


@pytest.mark.parametrize("key", ["id", "solution", "strata", "context"])
def test_a_mistyped_optional_column_is_an_error(refusal, write, key):
    assert "no column 'nope'" in str(refusal(name="m", path=write("a.jsonl", SUMS), grader="number", **{key: "nope"}))


def test_ids_and_samples_survive_reordering_and_grow_with_the_limit(load, write):
    entry = {"name": "mine", "grader": "number", "path": write("a.jsonl", SUMS)}
    few, more = load(**entry, limit=5), load(**entry, limit=20)
    assert len(few.instances) == 5 and ids(few.instances) < ids(more.instances)
    assert few.instances != load(**entry).instances[:5]
    backward = load(**entry | {"path": write("b.jsonl", SUMS[::-1])}, limit=5)
    assert ids(backward.instances) == ids(few.instances) and backward.revision == more.revision
    edited = load(**entry | {"path": write("c.jsonl", [{**SUMS[0], "answer": 9}, *SUMS[1:]])})
    assert edited.revision != few.revision


def test_repeated_questions_are_counted_and_repeated_ids_refused(load, refusal, write):
    path = write("a.csv", "id,question,answer\n1,a,1\n1,a,1\n")
    task = load(name="mine", path=path, grader="number")
    assert len(ids(task.instances)) == 2 and "repeat" in task.notes[0]
    assert re.search("line 3: .* already used at .*line 2", str(refusal(name="m", path=path, grader="math", id="id")))


def test_the_pool_holds_no_test_question_whatever_the_limit(load, write):
    respaced = [{**row, "question": row["question"].replace(" ", "  ")} for row in SUMS[20:]]
    entry = {"name": "mine", "grader": "number", "path": write("a.jsonl", SUMS[:40])}
    task = load(**entry, pool=write("b.jsonl", respaced * 2), limit=2)
    assert [one.gold for one in task.pool()] == [str(n) for n in range(41, 61)]
    with pytest.raises(InputError, match="no demonstration is left"):
        load(**entry, pool="a.jsonl").pool()


def test_a_pool_may_reuse_the_test_files_ids(load, write):
    test, pool = write("a.csv", "id,question,answer\n1,a,1\n"), write("b.csv", "id,question,answer\n1,b,2\n")
    task = load(name="mine", path=test, pool=pool, id="id", grader="number")
    assert [one.question for one in task.pool()] == ["b"] and not ids(task.pool()) & ids(task.instances)


def test_a_list_of_files_gives_a_task_for_each(load_all, write):
    tasks = load_all(name="m", path=[write("a.jsonl", SUMS), write("b.jsonl", SUMS[:2])], grader="number")
    assert [(task.name, len(task.instances)) for task in tasks] == [("m(path=a.jsonl)", 60), ("m(path=b.jsonl)", 2)]


@pytest.mark.parametrize(
    ("targets", "target_is"),
    [(("b", "(A)"), None), (("Oak", "fir"), None), (("1", "0"), "index0"), (("2", "1"), "index1")],
)
def test_a_target_names_a_choice_by_letter_text_or_position(load, write, targets, target_is):
    path = write("a.csv", "question,x,y,z,answer\nTree?,elm,oak,ash,{}\nPine?,fir,yew,,{}\n".format(*targets))
    first, second = load(name="m", path=path, grader="choice", choices=["x", "y", "z"], target_is=target_is).instances
    assert (first.question, first.gold) == ("Tree?\n(A) elm\n(B) oak\n(C) ash", "B")
    assert (second.options, second.gold) == ({"A": "fir", "B": "yew"}, "A")


@pytest.mark.parametrize(
    ("choices", "answer", "words"),
    [
        (["B", "A"], "A", "one choice's letter and another's text"),
        (["2", "1"], "1", "choices or positions"),
        (["elm", "oak"], "1", "index0 or index1"),
        (["elm", "oak"], "C", "does not name one of the 2 choices"),
        (["elm", "", "oak"], "B", "choice 2 is empty"),
        (["elm"], "A", "2 to 26 choices"),
    ],
)
def test_an_unclear_choice_is_refused(refusal, write, choices, answer, words):
    path = write("a.jsonl", [{"question": "Which?", "options": choices, "answer": answer}])
    assert words in str(refusal(name="m", path=path, grader="choice", choices="options"))


def test_labels_come_from_the_file_or_the_entry(load, refusal, write):
    entry = {"name": "m", "grader": "label", "path": write("a.csv", "question,answer\na,Yes\nb,no\nc,YES\n")}
    task = load(**entry)
    assert [one.gold for one in task.instances] == ["Yes", "no", "Yes"]
    assert task.instances[0].options == {"no": "", "Yes": ""}
    assert list(load(**entry, labels=["yes", "no", "maybe"]).instances[0].options) == ["yes", "no", "maybe"]
    assert "line 3: unknown label 'no'" in str(refusal(**entry, labels=["yes", "maybe"]))


def test_a_span_may_have_several_answers(load, write):
    path = write("a.jsonl", [{"question": "Where?", "answer": ["Oslo", "in Oslo"]}])
    (one,) = load(name="m", path=path, grader="span").instances
    assert (one.gold, one.accepted) == ("Oslo", ("in Oslo",))


def test_the_manuals_function(load_all, refusal, write, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "tasks.md").read_text(encoding="utf-8")
    code, job = re.search(r"```python\n(.*?)```\s*```yaml\n(.*?)```", manual, re.DOTALL).groups()
    write("squares.py", code)
    (entry,) = YAML(typ="safe").load(job)
    small, large = load_all(**entry)
    assert (small.name, len(small.instances), len(large.instances)) == ("squares:squares(largest=20)", 16, 40)
    assert (small.instances[-1].gold, small.instances[-1].meta) == ("361", {"digits": 2})
    assert [one.solution for one in small.pool()][:2] == ["5 times 5 is 25.", "10 times 10 is 100."]
    assert refusal(**entry | {"largest": "ten"}).place == ("largest",)
    assert "did you mean 'largest'" in str(refusal(**entry, large=3))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def make(): yield 1 / 0", "failed: ZeroDivisionError"),
        ("def make(): pass", "should return or yield mappings"),
        ("def make(): return []", "no test questions"),
        ("def make(): return [('a', 1)]", "item 1: expected a record"),
        ("def make(): return [{'question': 'a', 'anser': 1}]", "did you mean 'answer'"),
        ("def make(): return [{'question': 'a', 'answer': 1, 'meta': {'a': {1}}}]", "JSON values"),
        ("def make(): return [{'question': 'a', 'answer': 1, 'demo': 'no'}]", "True or False"),
        ("def make(limit=3): return []", "rename it"),
        ("def make():\n while True: yield {}", "1,000,000 rows"),
    ],
)
def test_a_faulty_function_is_explained(refusal, write, source, words):
    write("faulty_task.py", source)
    assert words in str(refusal(name="faulty_task:make", grader="number"))
