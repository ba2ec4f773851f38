"""The verdict as Markdown and as JUnit XML."""

from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt

from acts_ray.runs import run
from acts_ray.support.errors import ActsError
from running import acts

ATTACK = "a|b\n# c <img src=x> ![i](http://x.invalid) **d** `e` &amp; ]]> \\| ~~f~~ \x00\x1b\ufffe _g_"
SHOWN = "a|b # c <img src=x> ![i](http://x.invalid) **d** `e` &amp; ]]> \\| ~~f~~ \\x00\\x1b\\ufffe _g_"


def results(path):
    """The names of the cases of each kind, after a check of the counts that the file gives."""
    root = ElementTree.parse(path).getroot()
    found = {"failure": [], "error": [], "skipped": [], "passed": []}
    for case in root.iter("testcase"):
        found[next((child.tag for child in case if child.tag in found), "passed")].append(case.get("name"))
    counts = [int(root.get(name)) for name in ("failures", "errors", "skipped", "tests")]
    assert counts == [*map(len, list(found.values())[:3]), sum(map(len, found.values()))]
    return found


def ending(folder, stem="verdict"):
    found, title = results(folder / f"{stem}.xml"), (folder / f"{stem}.md").read_text().partition("\n")[0]
    return title.rpartition(": ")[2], bool(found["failure"]), bool(found["error"])


def into(folder):
    return "--markdown", folder / "ci.md", "--junit", folder / "ci.xml"


def scores(path, rights, *, n=100, tokens=10):
    cells = [
        pl.DataFrame({"instance_id": range(n)}).with_columns(
            label=pl.lit(label), correct=pl.col("instance_id") < right, total_tokens=tokens
        )
        for label, right in rights.items()
    ]
    pl.concat(cells).with_columns(model=pl.lit("m"), task=pl.lit("t")).write_parquet(path)
    return path


@pytest.mark.parametrize(
    ("new", "options", "code", "expected"),
    [
        ({"rights": {"a": 80, "b": 80}}, [], 0, ("passed", False, False)),
        ({"rights": {"a": 60, "b": 80}}, [], 1, ("regressed", True, False)),
        ({"rights": {"a": 60, "b": 80}}, ["--max-loss", 0.3], 0, ("passed", False, False)),
        ({"rights": {"a": 80, "b": 80}, "tokens": 20}, ["--max-cost-rise", 0.5], 1, ("regressed", True, False)),
        ({"rights": {"a": 80}}, [], 3, ("untested", False, True)),
        ({"rights": {"x": 80, "y": 80}}, [], 3, ("untested", False, True)),
        ({"rights": {"a": 80, "b": 80}}, ["--max-loss", 2], 2, ("error", False, True)),
    ],
)
def test_the_files_agree_with_the_exit_code(tmp_path, new, options, code, expected):
    old = scores(tmp_path / "old.parquet", {"a": 80, "b": 80})
    ended = acts("compare", old, scores(tmp_path / "new.parquet", **new), *options, *into(tmp_path))
    assert (ended.code, ending(tmp_path, "ci")) == (code, expected), ended.err


def test_each_test_is_a_case_and_one_that_proves_nothing_is_no_pass(tmp_path):
    old, new = scores(tmp_path / "old.parquet", {"a": 80, "b": 80}), tmp_path / "new.parquet"
    acts("compare", old, scores(new, {"a": 60, "b": 100, "c": 5}), *into(tmp_path))
    found = results(tmp_path / "ci.xml")
    assert (found["failure"], found["skipped"]) == (["a of m on t"], ["c of m on t"])
    assert {"b of m on t", "m over 2 configurations"} <= set(found["passed"])
    assert acts("compare", scores(old, {"a": 2}, n=3), scores(new, {"a": 2}, n=3), *into(tmp_path)).code == 0
    assert results(tmp_path / "ci.xml")["skipped"] == ["a of m on t"]


def test_a_name_stays_text(tmp_path):
    old, new = scores(tmp_path / "old.parquet", {ATTACK: 80}), scores(tmp_path / "new.parquet", {ATTACK: 40})
    assert acts("compare", old, new, *into(tmp_path)).code == 1
    assert results(tmp_path / "ci.xml")["failure"] == [f"{SHOWN} of m on t"]
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse((tmp_path / "ci.md").read_text())
    named = [token.children for token in tokens if "img" in token.content]
    assert [[part.type for part in parts] for parts in named] == [["text"]] * 2
    assert named[1][0].content == f"{SHOWN} of m on t"
    assert sum(token.type == "td_open" for token in tokens) == 9


def test_each_night_has_them_beside_its_verdict(nights, tmp_path):
    planted = [
        (160, 0, 0, ("passed", False, False)),
        (100, 60, 3, ("untested", False, True)),
        (120, 0, 1, ("regressed", True, False)),
    ]
    for day, (right, failed, code, expected) in enumerate(planted, 1):
        assert nights.night(right, *into(tmp_path), failed=failed).code == code
        assert ending(tmp_path, "ci") == ending(nights.out / f"2030-01-0{day}") == expected
    assert not any(" on modarith" in name for name in results(nights.out / "2030-01-02/verdict.xml")["passed"])

    assert acts("accept", nights.out).code == 0
    assert ending(nights.out / "2030-01-03") == ("accepted", False, False)
    assert (nights.run(*into(tmp_path)).code, ending(tmp_path, "ci")) == (0, ("accepted", False, False))
    assert len(results(tmp_path / "ci.xml")["skipped"]) == 1


def test_a_run_that_does_not_reach_the_gate_leaves_no_earlier_pass(nights, tmp_path, monkeypatch):
    assert nights.night(160, *into(tmp_path)).code == 0
    meanwhile = []

    def fail(*_, **__):
        meanwhile.append(ending(tmp_path, "ci"))
        raise ActsError("the cluster is gone")

    monkeypatch.setattr(run, "run_plan", fail)
    assert nights.run(*into(tmp_path)).code == 4
    assert [*meanwhile, ending(tmp_path, "ci")] == [("error", False, True)] * 2
    assert "the cluster is gone" in (tmp_path / "ci.xml").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--junit", "a.xml"], "needs --nightly"),
        (["--nightly", "--junit", "."], "is not a file"),
        (["--nightly", "--junit", "job.yaml"], "named twice"),
        (["--nightly", "--junit", "a", "--markdown", "a"], "named twice"),
        (["--nightly", "--junit", "job.yaml/a.xml"], "--junit: cannot write"),
    ],
)
def test_a_bad_path_is_refused_before_anything_runs(finished, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.yaml").write_text(job := (finished / "job.yaml").read_text())
    ended = acts("run", "job.yaml", "--local", "--out", "nights", *options)
    assert (ended.code, message in ended.err) == (2, True), ended.err
    assert [path.read_text() for path in tmp_path.iterdir()] == [job]
