import subprocess
import sys

import pytest

from acts_ray.tasks import catalogue


@pytest.mark.parametrize(
    ("entry", "place", "words"),
    [
        ({"name": "gsm8"}, ("name",), "did you mean 'gsm8k'"),
        ({"name": 7}, ("name",), "a task's name"),
        ({"limit": 3}, (), "with a `name`"),
        ({"name": "mine", "grader": "number"}, ("name",), "needs `path` or `hub`"),
        ({"name": "modarith", "dept": 2}, ("dept",), "did you mean 'depth'"),
        ({"name": "modarith", "limit": 0}, ("limit",), "greater than or equal to 1"),
        ({"name": "modarith", "limit": [2, 3]}, ("limit",), "could not be told apart"),
        ({"name": "math", "path": "a.csv", "input": "q"}, ("input",), "needs `grader` and `path`"),
        ({"name": "math", "levels": [6]}, ("levels",), "less than or equal to 5"),
        ({"name": "bbh", "subtask": "navigat"}, ("subtask",), "did you mean 'navigate'"),
        ({"name": "gsm8k", "path": "gone.jsonl"}, ("path",), "no file"),
        ({"name": "m", "path": "a.csv"}, (), "'grader' is required"),
        ({"name": "m", "path": "a.csv", "grader": "numbr"}, ("grader",), "did you mean 'number'"),
        ({"name": "m", "path": "a.csv", "grader": "absent_module:f"}, ("grader",), "cannot import"),
        ({"name": "m", "path": "a.csv", "grader": "math", "metric": "f1"}, ("metric",), "F1"),
        ({"name": "m", "path": "a.csv", "grader": "math", "hub": "a/b"}, ("hub",), "either"),
        ({"name": "m", "path": "a.csv", "grader": "math", "split": "dev"}, ("split",), "not for a file"),
        ({"name": "m", "path": "a.csv", "grader": "math", "pool": "gone.csv"}, ("pool",), "no file"),
    ],
)
def test_a_bad_entry_names_its_key_and_cause(refusal, entry, place, words):
    error = refusal(**entry)
    assert error.place == place and words in str(error)


def test_a_data_folder_without_the_benchmark_says_what_belongs_there(refusal, tmp_path):
    assert f"gpqa_diamond.* or test.* in {tmp_path / 'gpqa'}" in str(refusal(name="gpqa", data_dir=tmp_path))


def test_the_manual_covers_the_catalogue(pytestconfig):
    manual = "".join(page.read_text(encoding="utf-8") for page in (pytestconfig.rootpath / "docs").glob("*tasks.md"))
    assert len(catalogue()) == 24
    for info in catalogue():
        assert f"`{info.name}`" in manual and info.source in manual


def test_importing_tasks_loads_no_heavy_library():
    code = "import sys, acts_ray.tasks; print({'datasets', 'pyarrow', 'ray', 'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
