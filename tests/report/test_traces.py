"""From a number to its samples, and from a sample to its trace, in the file and from the viewer."""

import re
from threading import Thread

import polars as pl
import pytest

from acts_analysis import write_report
from acts_analysis.report import outline
from acts_analysis.report.live import LivePage
from acts_analysis.report.options import Options
from acts_analysis.report.samples import packing, survey
from acts_analysis.report.server import Viewer
from running import SIM, run_locally, samples

FIRST = "modarith(depth=2, modulus=7)"
_AFTER_THE_STOP = """(pane) => {
    const range = document.createRange(), text = pane.querySelector("pre");
    range.selectNodeContents(text);
    range.setStartAfter(text.querySelector(".mark.stop"));
    const rest = range.cloneContents();
    rest.querySelectorAll(".mark").forEach((mark) => mark.remove());
    return rest.textContent;
}"""


@pytest.fixture(scope="module")
def viewer(decoded):
    with Viewer(LivePage([decoded], Options(resamples=100)), 0, lambda _: False) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server.url
        server.shutdown()


@pytest.fixture(params=["file", "viewer"])
def place(request, decoded):
    return decoded / "report" if request.param == "file" else request.getfixturevalue("viewer")


def open_id(reader, side):
    return re.search(r"Sample (\w+)\.$", reader.text(f"#pane-{side}"))[1]


def losses(run):
    """Give each sample that is wrong where the baseline's is right, with the id of that `twin`."""
    rows = samples(run)
    twins = rows.filter(method="baseline", correct=True).select("task", "instance_id", "seed", twin="sample_id")
    return rows.filter(correct=False).join(twins, on=["task", "instance_id", "seed"])


def test_a_number_leads_to_its_samples_each_beside_the_baselines(decoded, place, reader):
    lost = max(losses(decoded).partition_by("task", "label"), key=len)
    page = reader.open(place, "differences", task=lost["task"][0])
    reader.click(page.get_by_role("button", name="samples lost"))
    lost = losses(decoded).filter(task=lost["task"][0], label=reader.rows()[0]["configuration"])
    assert int(reader.rows()[0]["samples lost"]) == len(lost) > 1
    reader.click("a[href*='show=lost']:visible")
    reader.click("#sample-rows td a")
    seen = [(open_id(reader, "left"), open_id(reader, "right"))]
    while (following := page.locator("#sample-steps a[href]", has_text="Next")).count():
        reader.click(following)
        seen.append((open_id(reader, "left"), open_id(reader, "right")))
    assert sorted(seen) == sorted(lost["sample_id", "twin"].rows())
    assert page.locator(".pane .parting").count() == 2


def test_back_and_reload_show_each_trace_under_its_own_name(decoded, place, reader):
    def look():
        row = stored.filter(sample_id=open_id(reader, "left")).row(0, named=True)
        assert reader.text("#sample-title") == f"Instance {row['instance_id']} of {row['task']}"
        assert row["response"] in reader.page.locator("#pane-left").evaluate(_AFTER_THE_STOP)
        return row["sample_id"]

    page, stored = reader.open(place, "samples", method="accumulated"), samples(decoded)
    reader.click(page.locator("#sample-rows td a").nth(7))
    first = look()
    reader.click(page.locator("#sample-steps a", has_text="Next"))
    assert look() != first
    reader.go_to("Frontiers")
    reader.back()
    reader.back()
    assert look() == first
    reader.reload()
    assert look() == first


def test_a_trace_shows_what_was_stored(decoded, place, reader):
    rows = samples(decoded).filter(task=FIRST, seed=0)
    instance = rows.filter(pl.col("forks") > 0, method="fork")["instance_id"][0]
    for row in rows.filter(instance_id=instance).to_dicts():
        pane = reader.open(place, "samples", left=row["sample_id"]).locator("#pane-left")
        kinds = [event["kind"] for event in row["events"]]
        for kind in "fork", "trial", "critique", "spike", "attempt", "stop":
            assert pane.locator(f".plot .{kind}").count() == pane.locator(f"pre .{kind}").count() == kinds.count(kind)
        # Each reading of the boundary signal is charged as one token.
        assert pane.locator(".plot .boundary").count() == row["label"].startswith("turns") * row["probe_tokens"]
        if "stop" in kinds:  # it stands exactly between the thinking and the answer
            assert pane.evaluate(_AFTER_THE_STOP).lstrip("\n").startswith("</think>")
        assert len(reader.rows("#sample-others table")) == 9


def test_each_vote_opens_its_own_trace(reader, tmp_path):
    run_locally(SIM | {"methods": {"name": "self_consistency", "samples": 3}, "seeds": 1}, out=tmp_path)
    row = samples(tmp_path).row(0, named=True)
    page = reader.open(tmp_path / "report", "samples", left=row["sample_id"])
    assert [vote["answer"][2:] for vote in reader.rows(".votes")] == [each["answer"] for each in row["candidates"]]
    texts = set()
    for index, candidate in enumerate(row["candidates"]):
        reader.click(page.locator(".votes a").nth(index))
        texts.add(text := reader.text("#pane-left pre"))
        assert candidate["text"] in text
    assert len(texts) == 3


def test_two_prompts_that_differ_are_both_shown(reader, tmp_path):
    systems = [f"{'Think it through. ' * 6}{ending}" for ending in ("Be brief.", "Be thorough.")]
    run_locally(SIM | {"methods": "baseline", "prompts": {"system": systems}, "seeds": 1}, out=tmp_path)
    left, right = samples(tmp_path).sort("instance_id")["sample_id"][:2]
    page = reader.open(tmp_path / "report", "samples", left=left, right=right)
    prompts = page.locator("#sample-question .ending").all_text_contents()
    assert sorted([system in prompt for system in systems] for prompt in prompts) == [[False, True], [True, False]]
    assert page.locator("#choices label:has-text('system') option").count() == 3


def test_a_spike_on_a_newline_can_be_seen(decoded, reader):
    stopped = samples(decoded).filter(pl.col("label").str.starts_with("turns"), stop_reason="policy")
    page = reader.open(decoded / "report", "samples", left=stopped["sample_id"][0])
    newline = page.locator("#pane-left .signal[data-glyph='↵']").last
    assert newline.text_content().startswith("\n") and newline.evaluate("node => node.getClientRects()[0].width") > 5


def test_samples_are_found_by_their_text(decoded, place, reader):
    stored = samples(decoded)
    page = reader.open(place, "samples")
    reader.type("#sample-find", "WAIT")  # only in the thinking, where one method wrote it
    reader.choose("Method", "wait")
    has_waited = pl.col("events").list.eval(pl.element().struct["kind"] == "inject").list.any()
    assert reader.text("#sample-count b") == f"{len(stored.filter(has_waited, method='wait'))} samples"
    reader.click("#sample-rows td a")
    assert page.locator("#pane-left mark").first.text_content() == "Wait"
    reader.open(place, "samples", find=stored["sample_id"][5])
    assert reader.text("#sample-count b") == "1 sample"
    reader.type("#sample-find", ".*")
    assert reader.text("#sample-count b") == "0 samples"
    reader.back()
    reader.type("#sample-find", "other")
    reader.back()
    assert reader.text("#sample-count b") == "1 sample"
    reader.open(place, "samples", page=9999)
    assert "401–432 of 432" in reader.text("#sample-rows .pager")


def test_a_page_with_little_room_keeps_the_losses_and_says_what_it_lacks(decoded, reader, tmp_path, monkeypatch):
    monkeypatch.setattr(outline, "SECTIONS", [each for each in outline.SECTIONS if each[0] == "Samples"])
    monkeypatch.setattr(survey, "SAMPLES", 60)
    monkeypatch.setattr(packing, "TOKENS", 1)
    write_report(decoded, tmp_path, resamples=100)
    reader.open(tmp_path)
    assert re.match("60 samples in this page, which has no room for 372 more.*acts view", reader.text("#sample-count"))
    reader.choose("Show", "lost")
    assert len(reader.rows()) > 10
    reader.click("#sample-rows td a")
    assert (open_id(reader, "left"), open_id(reader, "right")) in losses(decoded)["sample_id", "twin"].rows()
    assert reader.text("#pane-left pre") in samples(decoded)["response"]
    assert "Its trace is not in this page" in reader.text("#pane-left")
