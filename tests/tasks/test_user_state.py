import pytest

from acts_ray.support.errors import InputError

TEST = "question,answer\n1 + 1?,2\n"
POOL = 'question,answer,Running Total,unit\n2 + 2?,4,025,"kg\nnet"\n3 + 3?,6,3,\n'


@pytest.fixture
def table(write):
    return {"name": "mine", "grader": "number", "path": write("a.csv", TEST), "pool": write("b.csv", POOL)}


@pytest.fixture
def function(write, tmp_path):
    """An entry whose function returns these rows. Modules are cached by name, so each test has its own."""

    def entry(*rows):
        write(f"{tmp_path.name}.py", f"def rows():\n    return {list(rows)!r}\n")
        return {"name": f"{tmp_path.name}:rows", "grader": "number"}

    return entry


def row(n, **more):
    return {"question": f"{n} + 1?", "answer": n + 1, **more}


def test_columns_fill_the_state_of_demonstrations(load, table):
    task = load(**table, state=["running_total", "unit"])
    assert (task.name, task.state) == ("mine", ("running_total", "unit"))
    assert [one.state for one in task.pool()] == [
        {"running_total": "025", "unit": "kg net"},
        {"running_total": "3", "unit": ""},
    ]
    assert load(**table, state="unit").state == ("unit",) and load(**table).state == ()


def test_a_test_questions_values_are_never_kept(load, table, function):
    entry = table | {"path": table["pool"], "pool": table["path"]}
    assert [one.state for one in load(**entry, state="unit").instances] == [{}, {}]
    task = load(**function(row(1, state={"total": 2})))
    assert task.state == ("total",) and task.instances[0].state == {}


def test_a_column_that_the_pool_lacks_is_an_error(load, table):
    with pytest.raises(InputError, match=r"b\.csv, line 2: there is no column 'units'"):
        load(**table, state="units").pool()


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("Running Total", "an underscore matches a space"),
        ("a=b", "plain word"),
        ("2nd", "plain word"),
        ("x" * 32, "plain word"),
        (["unit", "Unit"], "named twice"),
        ([], "1 to 32 variables"),
        ({"unit": "kg"}, "valid list"),
    ],
)
def test_names_must_be_plain_words(refusal, table, state, words):
    error = refusal(**table, state=state)
    assert error.place == ("state",) and words in str(error)


def test_a_function_gives_a_mapping(load, function):
    first, second = {"seen": ["a", 2], "left": 0}, {"left": None, "seen": []}
    task = load(**function(row(0), row(1, demo=True, state=first), row(2, demo=True, state=second), row(3, demo=True)))
    assert task.state == ("seen", "left")
    states = [list(one.state.items()) for one in task.pool()]
    assert states == [[("seen", "[a, 2]"), ("left", "0")], [("seen", "[]"), ("left", "")], []]


@pytest.mark.parametrize("file", ["pool.jsonl", "pool.parquet"])
def test_a_functions_pool_file_can_name_the_state(load, function, write, file):
    task = load(**function(row(0)), pool=write(file, [row(1, state=None), row(2, state={"total": 2})]))
    assert task.state == ("total",) and [one.state for one in task.pool()] == [{}, {"total": "2"}]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("total=3", "should be a mapping"),
        ({"sum": 3}, "has sum, but an earlier row's has total"),
        ({1: 3}, "plain word"),
        ({"total": {"a": 1}}, "single value"),
    ],
)
def test_a_bad_mapping_is_named_by_its_row(refusal, function, state, words):
    error = refusal(**function(row(0, state={"total": 1}), row(1, state=state)))
    assert "item 2" in str(error) and words in str(error)


def test_context_and_choices_are_laid_out(load, write):
    path = write("a.csv", "text,question,A,B,answer\nAnn has a cat.,Who?,Ann,Bob,A\n")
    (one,) = load(name="mine", path=path, grader="choice", context="text", choices=["A", "B"]).instances
    assert one.layout == ["PASSAGE=Ann has a cat.", "QUESTION=Who?", "OPTIONS=[(A) Ann, (B) Bob]"]
