"""The files of the report on a real run of the simulator, and on hostile text."""

import csv
import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest

from acts_analysis import signals, write_report
from acts_analysis.report import outline
from acts_analysis.report.sections import signal
from acts_analysis.signals import trees
from running import acts, job_file, run_locally, samples
from stored_runs import take_as_it_is

NAMESAKE = """
from acts_ray import method

@method(needs={"thinking", "answers"}, trigger="control")
async def own(think, *, threshold: float = 7.0, n: str = "few", total: float = -1.0):
    await think.until(spike=0.05)
    return await think.answer()
"""


def test_the_diagnostics_foretell_what_the_policies_did(decoded):
    report = decoded / "report"
    early = pl.read_csv(report / "early_stops.csv")
    spurious, sums = (pl.read_csv(report / f"{name}_stops.csv") for name in ("spurious", "accumulated"))
    for start, observed in [
        ("n_spike(threshold=0.05, n=1)", spurious.filter(threshold=0.05, n=1)),
        ("n_spike(threshold=0.05, n=3)", spurious.filter(threshold=0.05, n=3)),
        ("forks", spurious.filter(threshold=0.05, n=1)),
        ("accumulated", sums.filter(total=0.5)),
    ]:
        fired = early.filter(pl.col("label").str.starts_with(start))["early"]
        assert 0 < fired.mean() < 1
        assert fired.to_list() == pytest.approx(observed["observed"].to_list())


def test_a_threshold_is_set_against_its_own_signal(decoded):
    early, spurious, boundary = (
        pl.read_csv(decoded / "report" / f"{name}.csv") for name in ("early_stops", "spurious_stops", "boundary_spikes")
    )
    assert set(spurious["threshold"]) == {0.05, 0.99}
    fired = early.filter(pl.col("label").str.starts_with("turns"))["early"]
    assert 0 < fired.mean() < 1
    for column in ("traces_with_spike", "traces_with_spike_at_most"):
        assert boundary.filter(threshold=0.02)[column].to_list() == pytest.approx(fired.to_list())
    assert early.filter(pl.col("label").str.starts_with("answer_agreement"))["early"].min() > 0


def test_the_critics_figures_agree_with_the_forks_own_events(decoded):
    rows = samples(decoded).filter(pl.col("method") == "fork", pl.col("task").str.contains("depth=2"))
    spikes = []
    for events, candidates in rows.select("events", "candidates").rows():
        ratings = {event["position"]: event["value"] for event in events if event["kind"] == "critique"}
        earlier = [each for each in candidates if each["position"] < candidates[-1]["position"]]
        spikes += [(each["correct"], ratings[each["position"]] == 5) for each in earlier]
    critic = pl.read_csv(decoded / "report" / "critic.csv").row(0, named=True)
    assert critic["spikes"] == critic["rated"] == len(spikes) > 20
    assert critic["eta"] == pytest.approx(sum(right == approved for right, approved in spikes) / len(spikes))


def test_the_command_prints_the_answer_and_warns_of_the_idle_policy_alone(decoded, tmp_path):
    result = acts(
        "report", decoded, "--out", tmp_path, "--baseline", "wait", "--bca", "--resamples", 200, "--margin", 0.1
    )
    assert result.code == 0
    assert "The answer for " in result.out and "(simulated)" in result.out
    (warning,) = (line for line in result.out.splitlines() if "never fired" in line)
    assert "idle" in warning and "n_spike" not in warning and "forks" not in warning
    assert pl.read_csv(tmp_path / "comparisons.csv")["baseline"].str.starts_with("wait").all()
    assert all(words in (tmp_path / "index.html").read_text() for words in ("BCa", "200 resamples", "−10 points"))


def test_every_file_says_that_it_is_simulated(decoded):
    tables, figures = (list((decoded / "report").rglob(pattern)) for pattern in ("*.csv", "*.svg"))
    assert len(tables) > 10 and len(figures) > 10
    for table in map(pl.read_csv, tables):
        assert table.is_empty() or table["simulated"].all()
    for figure in figures:
        assert "Simulated" in figure.read_text() and 'font-size="0' not in figure.read_text()


def test_tables_and_figures_come_in_every_format(decoded):
    report = decoded / "report"
    for figure in report.glob("figures/*.svg"):
        assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    row = pl.read_csv(report / "summary.csv").row(0, named=True)
    shown = f"{100 * row['accuracy']:.1f} [{100 * row['ci_low']:.1f}, {100 * row['ci_high']:.1f}]"
    assert f"| {shown} |" in (report / "tables/accuracy.md").read_text()
    assert f"& {shown} &" in (report / "tables/accuracy.tex").read_text()


def test_a_setting_of_a_users_method_is_not_taken_for_ours(tmp_path):
    (tmp_path / "namesake.py").write_text(NAMESAKE)
    job = job_file(tmp_path, methods=["namesake:own", {"name": "n_spike", "threshold": 0.05, "n": 2}])
    run_locally(job, out=tmp_path / "run")
    assert pl.read_csv(tmp_path / "run/report/spurious_stops.csv")["threshold", "n"].rows() == [(0.05, 2)]


def test_a_frontier_can_be_read_without_its_table(decoded):
    table = pl.read_csv(decoded / "report" / "frontier.csv").filter("default", pl.col("task").str.contains("depth=2"))
    (figure,) = (decoded / "report" / "figures").glob("frontier-tokens-*depth-2*.svg")
    words = list(ElementTree.parse(figure).getroot().itertext())
    for labels in table.filter("on_frontier").group_by("value").agg("label")["label"]:
        assert any(word.startswith(label.partition(" cot")[0]) for label in labels for word in words)
    assert any(word.startswith("the baseline: ") for word in words)


def test_a_selection_holds_whole_units_even_from_later_files(decoded, tmp_path, monkeypatch):
    run = shutil.copytree(decoded, tmp_path / "run", ignore=shutil.ignore_patterns("samples", "report"))
    (run / "samples").mkdir()
    for number, part in enumerate(samples(decoded).partition_by("method", "task")):
        part.write_parquet(run / "samples" / f"part-{number:06}.parquet")
    take_as_it_is(run)
    monkeypatch.setattr(trees, "_FILES", 2)
    chosen, traces = signals.load_trees(run, units=5)
    assert chosen.group_by("task").agg(pl.col("unit_id").n_unique())["unit_id"].to_list() == [5, 5]
    assert set(chosen["unit_id"].value_counts()["count"]) == {9}
    assert set(traces["unit_id"]) == set(chosen["unit_id"])
    assert len(signals.load_trees(run, units=None)[0]) == len(samples(decoded))
    monkeypatch.setattr(trees, "_SAMPLE_TOKENS", 1)
    monkeypatch.setattr(outline, "SECTIONS", [("The signal", signal.blocks)])
    write_report(run, run / "report")
    assert "Sampled: 144 of 432 samples" in (run / "report" / "index.html").read_text()


def test_hostile_text_stays_text_in_files(hostile):
    names = [path.relative_to(hostile).as_posix() for path in hostile.rglob("*") if path.is_file()]
    assert all(
        re.fullmatch(r"\.report\.json|(figures/|tables/)?[\w-]+\.(csv|md|tex|svg|pdf|html)", name) for name in names
    )
    assert any("strata" in name for name in names)
    for figure in hostile.rglob("*.svg"):
        root = ElementTree.parse(figure).getroot()
        assert not {node.tag.partition("}")[2] for node in root.iter()} & {"script", "img", "image", "a"}
        assert "</script>" in "".join(root.itertext())
    for table in hostile.glob("*.csv"):
        with table.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    for table in hostile.glob("tables/*.md"):
        assert not re.search(r"<|(?<!\\)[*`]|\x00", table.read_text())
    for table in hostile.glob("tables/*.tex"):
        lines = [line for line in table.read_text().splitlines() if line.endswith(r"\\")]
        assert len({len(re.findall(r"(?<!\\)&", line)) for line in lines[:2]}) == 1
        assert "{{7" not in table.read_text()
