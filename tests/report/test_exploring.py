"""The page in a browser: its decision, the reader's choices, its charts and its tables."""

import io
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from acts_analysis import write_report
from browsing import PHONE
from running import samples
from tuned_jobs import tune, write_prompts

SECOND = "modarith(depth=3, modulus=7)"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    write_prompts(folder)
    row = tune(folder).row
    write_report(folder / "run", folder / "report", resamples=100)
    return folder, row


def test_the_first_screen_has_the_policy_its_saving_its_bound_and_its_use(tuned, reader):
    folder, row = tuned
    page = reader.open(folder / "report")
    assert " ".join(reader.text(".verdict").split()) == f"Deploy {row['label']} certified"
    saving, bound, _ = page.locator(".tiles strong").all_text_contents()
    assert saving == f"{row['saving']:.0%}"
    assert 0 <= float(bound.removesuffix(" points")) - 100 * row["loss_bound"] < 0.1
    use = page.locator(".card pre").nth(1)
    assert str(folder / "run/policy.yaml") in use.text_content() and (folder / "run/policy.yaml").is_file()
    box = use.bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]


def test_a_margin_that_is_given_holds_on_a_tuned_run_too(tuned, reader, tmp_path):
    write_report(tuned[0] / "run", tmp_path, margin=0.02, resamples=100)
    reader.open(tmp_path)
    assert reader.text(".verdict").split()[0] == "Keep" and "within 2 points" in reader.text(".card")


def test_it_says_to_keep_the_baseline_and_why(decoded, reader):
    reader.open(decoded / "report")
    assert reader.text(".verdict").split()[:3] == ["Keep", "the", "baseline"]
    assert "instances" in reader.text(".card") and reader.page.locator(".tiles").count() == 0
    for card in reader.page.locator(".card").all_text_contents():
        assert card.count("Keep the baseline") == 1
        assert ("Best guess:" in card) == ("The best guess's accuracy" in card)


def test_the_file_works_alone_and_has_only_sections_with_something_to_say(decoded, reader, tmp_path):
    shutil.copy(decoded / "report/index.html", tmp_path)
    reader.open(tmp_path)
    titles = reader.tour()
    assert titles[0] == "Decision" and {"Frontiers", "Accuracy", "Differences", "Samples", "The signal"} < set(titles)
    assert not {"Models", "Win rates", "Demonstrations", "Attention heads"} & set(titles)
    links = reader.page.locator(".files a").evaluate_all("all => all.map(link => link.getAttribute('href'))")
    assert links and all((decoded / "report" / link).is_file() for link in links)


def test_every_point_names_itself_to_the_pointer_and_the_keyboard(decoded, reader):
    page = reader.open(decoded / "report", "frontiers", task=SECOND)
    names = {mark.partition(": ")[0] for mark in reader.marks()}
    assert len(names) == samples(decoded)["label"].n_unique()
    point = page.locator(".chart:visible [aria-label^='wait']").first
    point.hover(force=True)
    assert "wait" in reader.text("#tip") and "generated tokens: " in reader.text("#tip")
    page.mouse.move(0, 0)
    page.locator(".chart:visible").first.focus()
    page.keyboard.press("ArrowRight")
    name = reader.text("#tip b")
    page.keyboard.press("Enter")
    reader.drawn()
    assert {row["configuration"] for row in reader.rows()} == {name}
    assert reader.text("#sample-count b") == "24 samples"


def test_a_choice_holds_in_every_section_and_survives_back_and_reload(decoded, reader):
    page = reader.open(decoded / "report", "accuracy")
    reader.choose("Task", SECOND)
    reader.choose("Method", "n_spike")
    for title in "Differences", "Tokens", "Frontiers":
        reader.go_to(title)
        assert [SECOND in each for each in page.locator(".panel:visible > h3").all_text_contents()] == [True]
        assert all(mark.startswith(("n_spike", "idle", "turns")) for mark in reader.marks())
    assert "baseline" not in reader.text(".chart:visible .role-mark.mark-text >> nth=-1")
    reader.go_to("Samples")
    reader.reload()
    assert reader.text("#sample-count b") == "96 samples"
    for _ in range(5):
        reader.back()
    assert (reader.text("section:visible h2"), len(reader.rows())) == ("Accuracy", 9)
    assert page.locator("#choices select:visible").evaluate_all("all => all.map(each => each.value)") == [SECOND, ""]


def test_a_table_sorts_and_filters_by_each_setting(decoded, reader):
    page = reader.open(decoded / "report", "accuracy", task=SECOND)
    reader.click(page.get_by_role("button", name="generated tokens"))
    tokens = [int(row["generated tokens"]) for row in reader.rows()]
    assert tokens == sorted(tokens, reverse=True) and tokens[0] > tokens[-1]
    reader.click(page.locator("th.setting:visible", has_text="threshold").get_by_role("button"))
    assert [row["threshold"] for row in reader.rows()][:6] == ["0.02", "0.05", "0.05", "0.05", "0.99", "–"]
    page.get_by_role("button", name="Settings").click()
    reader.choose("threshold", "0.05")
    reader.type("input[type=search]:visible", "N_SPIKE")
    reader.reload()
    assert [row["n"] for row in reader.rows()] == ["1", "3"]
    reader.open(decoded / "report", "accuracy", task=SECOND, **{"set.signal": "boundary"})
    assert [(row["configuration"], row["signal"]) for row in reader.rows()] == [("turns", "boundary")]


def test_a_thousand_configurations_are_all_there_and_few_are_in_the_document(reader, tmp_path):
    labels = pl.DataFrame({"label": [f"m{index}" for index in range(1000)], "total_tokens": range(1, 1001)})
    rows = labels.join(pl.DataFrame({"task": "t", "instance_id": range(4)}), how="cross")
    rows.with_columns(correct=np.random.default_rng(0).random(4000) < 0.5).write_parquet(tmp_path / "in.parquet")
    write_report(tmp_path / "in.parquet", tmp_path, resamples=100)
    page = reader.open(tmp_path, "accuracy")
    assert "60 of 1,000 configurations" in reader.text("section:visible figcaption")
    reader.click(page.get_by_role("button", name="generated tokens"))
    reader.click(page.get_by_role("link", name="Next →"))
    assert [row["configuration"] for row in reader.rows()] == [f"m{index}" for index in range(949, 899, -1)]
    reader.type("input[type=search]:visible", "m77")
    assert len(reader.rows()) == 11
    reader.go_to("Frontiers")
    assert len({mark.partition(": ")[0] for mark in reader.marks()}) == 1000


def test_the_page_saves_what_is_shown_as_the_files_have_it(decoded, reader):
    page = reader.open(decoded / "report", "differences", task=SECOND)
    save = page.locator(".downloads:visible").get_by_role
    for title, suffix in ("Markdown", "md"), ("LaTeX", "tex"):
        saved = reader.download(save("button", name=title)).decode().splitlines()
        filed = (decoded / f"report/tables/differences.{suffix}").read_text().splitlines()
        rows = [line for line in saved if "[" in line and "n\\_spike" in line]  # these also have their settings
        assert len(rows) == 2 and all(any(row.startswith(line.rstrip("\\")) for line in filed if line) for row in rows)
    reader.choose("Method", "wait")
    table = pl.read_csv(io.BytesIO(reader.download(save("button", name="CSV"))))
    stored = pl.read_csv(decoded / "report/comparisons.csv").filter(
        pl.col("label").str.starts_with("wait"), task=SECOND
    )
    assert table["configuration", "delta", "simulated"].rows() == stored["label", "delta", "simulated"].rows()
    assert table["n", "set.threshold"].rows() == [(12, None)]
    words = " ".join(ElementTree.fromstring(reader.download(save("button", name="SVG"))).itertext())
    assert ("Simulated" in words, "wait" in words, "n_spike" in words) == (True, True, False)
    assert reader.download(save("button", name="PDF")).startswith(b"%PDF")


def test_dark_follows_the_system_until_the_reader_chooses(decoded, reader):
    def is_dark():
        return reader.page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"

    reader.page.emulate_media(color_scheme="dark")
    reader.open(decoded / "report")
    assert is_dark()
    reader.click("#theme")
    reader.reload()
    assert not is_dark()


def test_a_sample_is_reached_by_keyboard_alone_on_a_phone(decoded, reader):
    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                page.keyboard.press("Enter")
                return reader.drawn()
        pytest.fail(f"Tab does not reach {selector}")

    reader.page.set_viewport_size(PHONE)
    page = reader.open(decoded / "report")
    tab_to("nav [data-section=samples]")
    tab_to("#sample-rows td a")
    assert page.locator("#pane-left pre").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    opened = reader.text("#pane-left")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    reader.drawn()
    assert reader.text("#pane-left") != opened and "2 of 432" in reader.text("#sample-steps")


def test_hostile_text_stays_text(hostile, reader):
    page = reader.open(hostile)
    assert "Strata" in reader.tour()
    reader.go_to("Frontiers")
    page.locator(".chart:visible").first.press("ArrowRight")
    assert "</script><img src=x" in reader.text("#tip")
    reader.go_to("Samples")
    reader.choose("Method", "fork")
    reader.type("#sample-find", "<img src=x")
    reader.click("#sample-rows td a")
    for part in "h1", ".card", "#choices", "#sample-title", "#sample-question", "#pane-left pre", ".votes":
        assert "</script><img src=x" in reader.text(part)
    assert page.evaluate("[window.hacked, document.querySelector('img')]") == [None, None]
