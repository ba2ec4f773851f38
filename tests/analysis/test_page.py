"""The whole report of a real run of the simulator, and of hostile text, read as files and in a browser."""

import csv
import json
import re
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest

from acts_analysis import signals, write_report
from acts_analysis.report import outline
from acts_analysis.report.sections import signal, viewer
from acts_analysis.signals import trees
from running import SIM, acts, run_locally, samples
from stored_runs import take_as_it_is

ATTACK = "=1+1</script><img src=x onerror=window.hacked=1>\"'&\x00{{7*7}}../../"
JOB = SIM | {
    "tasks": [{"name": "modarith", "depth": [2, 3], "modulus": 7, "limit": 12}],
    "methods": [
        "baseline",
        {"name": "wait"},
        {"name": "n_spike", "threshold": 0.05, "n": [1, 3]},
        {"name": "n_spike", "threshold": 0.99, "n": 2, "label": "idle"},
        {"name": "accumulated", "total": 0.5},
        {"name": "n_spike", "signal": "boundary", "threshold": 0.02, "label": "turns"},
        {"name": "answer_agreement", "every": 8, "n": 2},
        {"name": "fork", "threshold": 0.05, "min_score": 1, "waits": 1, "label": "forks"},
    ],
}


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    run = tmp_path_factory.mktemp("page") / "run"
    run_locally(JOB, out=run)
    return run


@pytest.fixture(scope="module")
def hostile(decoded, tmp_path_factory):
    """The report of that run, with an attack in every text that a model or a user writes."""
    run = tmp_path_factory.mktemp("hostile") / "run"
    shutil.copytree(decoded, run, ignore=shutil.ignore_patterns("report"))
    manifest = json.loads((run / "manifest.json").read_text())
    for entry in [manifest, *manifest["models"], *manifest["tasks"], *manifest["configs"]]:
        entry |= {key: ATTACK + entry[key] for key in ("name", "model", "task", "label") if key in entry}
    (run / "manifest.json").write_text(json.dumps(manifest))
    (path,) = (run / "samples").glob("*.parquet")
    attack = pl.lit(ATTACK)
    metas = [json.dumps({ATTACK: f"{ATTACK}{side}"}) for side in (0, 1)]
    pl.read_parquet(path).with_columns(
        pl.col("instance_id") + attack,
        pl.col("candidates").list.eval(pl.element().struct.with_fields(text=attack, answer=attack)),
        meta=pl.when(pl.col("instance_hash") < "8").then(pl.lit(metas[0])).otherwise(pl.lit(metas[1])),
        answer=attack,
        gold=attack,
    ).write_parquet(path)
    (path,) = (run / "traces").glob("*.parquet")
    pieces = pl.col("pieces").list.eval(pl.element().str.replace(" so", ATTACK, literal=True))
    pl.read_parquet(path).with_columns(pieces, injected_text=attack).write_parquet(path)
    take_as_it_is(run)
    write_report(run, run / "report")
    return run / "report"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a report. Afterwards, checks that the page raised no error and asked for nothing but itself."""
    page, faults, requests, opened = browser.new_page(), [], [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))

    def go(report):
        opened.append((report / "index.html").as_uri())
        page.goto(opened[-1])
        return page

    yield go
    page.close()
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == opened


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


def test_a_frontier_can_be_read_without_its_table(decoded):
    table = pl.read_csv(decoded / "report" / "frontier.csv").filter("default", pl.col("task").str.contains("depth=2"))
    (figure,) = (decoded / "report" / "figures").glob("frontier-tokens-*depth-2*.svg")
    words = list(ElementTree.parse(figure).getroot().itertext())
    for labels in table.filter("on_frontier").group_by("value").agg("label")["label"]:
        assert any(word.startswith(label.partition(" cot")[0]) for label in labels for word in words)
    assert "baseline" in words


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
    assert all(re.fullmatch(r"\.report\.json|(figures/)?[a-z0-9_-]+\.(csv|svg|html)", name) for name in names)
    assert any("strata" in name for name in names)
    for figure in hostile.rglob("*.svg"):
        root = ElementTree.parse(figure).getroot()
        assert not {node.tag.partition("}")[2] for node in root.iter()} & {"script", "img", "image", "a"}
        assert "</script>" in "".join(root.itertext())
    for table in hostile.glob("*.csv"):
        with table.open(newline="", encoding="utf-8") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_hostile_text_stays_text_in_the_browser(hostile, visit):
    page = visit(hostile)
    for lane in page.locator("button.lane").all():
        lane.click()
    assert page.evaluate("[window.hacked, document.scripts.length, document.querySelector('[onerror]')]") == [
        None,
        2,
        None,
    ]
    for part in ("h1", ".card", ".tabs", "#viewer-about", "#viewer-lanes", "#viewer-text", "#viewer-candidates"):
        assert "</script><img src=x" in page.locator(part).first.text_content()


def test_the_page_opens_with_the_answer_and_all_its_parts_load(decoded, visit):
    page = visit(decoded / "report")
    titles = page.locator("section > h2").all_text_contents()
    assert titles[0] == "The answer"
    assert {"Accuracy", "Differences", "Frontiers", "Tokens", "The signal", "Samples"} < set(titles)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    links = page.evaluate("[...document.querySelectorAll('main a')].map((link) => link.getAttribute('href'))")
    assert links and all((decoded / "report" / link).is_file() for link in links)


def test_a_tab_is_chosen_in_every_section_and_tables_sort(decoded, visit):
    page = visit(decoded / "report")
    page.locator("#accuracy .tabs button").nth(1).click()
    panel = page.locator("#tokens .panel:visible")
    assert "depth=3" in panel.locator("h4").text_content()
    panel.locator("summary").click()
    panel.get_by_role("button", name="mean", exact=True).click()
    means = [int(text.replace(",", "")) for text in panel.locator("td:nth-child(2)").all_text_contents()]
    assert means == sorted(means, reverse=True) and means[0] > means[-1]


def test_the_viewer_shows_what_was_stored(decoded, visit):
    page, stored = visit(decoded / "report"), samples(decoded)
    first = page.locator("#viewer-text").text_content()
    page.click("#viewer-next")
    assert page.locator("#viewer-text").text_content() != first
    assert page.locator("button.lane").count() == 9
    for lane in page.locator("button.lane").all():
        lane.click()
        sample_id = re.search(r"Sample (\w+)", page.locator("#viewer-small-print").text_content())[1]
        row = stored.filter(sample_id=sample_id).row(0, named=True)
        kinds = [event["kind"] for event in row["events"]]
        assert lane.locator(".fork").count() == row["forks"]
        assert lane.locator(".trial").count() == kinds.count("trial")
        assert lane.locator(".critique").count() == kinds.count("critique")
        dots = page.locator("#viewer-plot circle:not(.boundary)")
        assert dots.count() == kinds.count("spike") + kinds.count("attempt")
        # Each reading of the boundary signal is charged as one token.
        reads = row["label"].startswith("turns")
        assert ("boundary signal" in page.locator("#viewer-plot-title").text_content()) == reads
        assert page.locator("#viewer-plot .boundary").count() == reads * row["probe_tokens"]
        assert page.locator("#viewer-candidates tbody tr").count() == (len(row["candidates"]) if row["forks"] else 0)
        # The stop's mark stands exactly between the thinking and the answer.
        after = page.evaluate("""() => {
            let text = "", node = document.querySelector("#viewer-text .mark.stop");
            while ((node = node.nextSibling)) text += node.textContent;
            return text;
        }""")
        assert after.lstrip("\n").startswith("</think>")
        assert row["candidates"][-1]["text"] in after


def test_the_viewer_shows_only_the_response_of_a_sample_that_it_has_no_room_for(decoded, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(outline, "SECTIONS", [("Samples", viewer.blocks)])
    monkeypatch.setattr(viewer, "_path", lambda *_: [])
    write_report(decoded, tmp_path)
    assert visit(tmp_path).locator("#viewer-text").text_content() in samples(decoded)["response"]
