"""Questions on one passage share a cluster."""

import json

import polars as pl
import pytest

from running import acts, job_file
from shared_data import DATA, needs_data

ROWS = [
    {"question": f"What is {n} + 1?", "answer": n + 1, "passage": f"Passage {n // 2}.", "source": "aabb "[n]}
    for n in range(5)
]


def groups(task):
    found = {}
    for index, one in enumerate(task.instances):
        found.setdefault(one.cluster or index, []).append(index)
    return sorted(found.values())


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [[0], [1], [2], [3], [4]]),
        ({"cluster": "source"}, [[0, 1], [2, 3], [4]]),
        ({"context": "passage"}, [[0, 1], [2, 3], [4]]),
        ({"context": "passage", "cluster": "question"}, [[0], [1], [2], [3], [4]]),
    ],
)
def test_a_column_or_the_context_groups_questions(load, write, keys, expected):
    assert groups(load(name="t", path=write("t.jsonl", ROWS), grader="number", **keys)) == expected


def test_a_context_that_all_share_is_no_cluster(load, refusal, write):
    path = write("t.jsonl", [row | {"passage": "Add up."} for row in ROWS])
    assert len(groups(load(name="t", path=path, grader="number", context="passage"))) == 5
    assert "the same in every row" in str(refusal(name="t", path=path, grader="number", cluster="passage"))


def test_an_unknown_column_is_refused(refusal, write):
    assert "'sorce'" in str(refusal(name="t", path=write("t.jsonl", ROWS), grader="number", cluster="sorce"))


def test_a_function_gives_clusters(load, write):
    write("paired.py", "def rows(): return [{'question': f'{n}?', 'answer': n, 'cluster': n // 2} for n in range(4)]")
    assert groups(load(name="paired:rows", grader="number")) == [[0, 1], [2, 3]]


@needs_data
@pytest.mark.parametrize("name", ["drop", "proofwriter"])
def test_benchmarks_are_clustered_by_passage(load, name):
    task = load(name=name, data_dir=DATA)
    passages = {(one.cluster, " ".join(one.question.rpartition("\n\n")[0].split())) for one in task.instances}
    assert len(passages) == len(groups(task)) < len(task.instances)


def test_a_run_is_reported_by_cluster(tmp_path):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    job = job_file(tmp_path, tasks={"name": "t", "path": "t.jsonl", "grader": "number", "cluster": "source"})
    assert acts("run", "--local", job, "--out", tmp_path / "run").code == 0
    assert set(pl.read_csv(tmp_path / "run/report/summary.csv").select("n", "clusters").rows()) == {(5, 3)}
