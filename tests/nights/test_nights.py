"""`acts run --nightly` over many nights."""

import shutil

import pytest

from running import acts


def test_the_gate_stays_red_until_the_model_recovers(nights):
    assert nights.codes(160, 120, 120, 160) == [0, 1, 1, 0]
    stored = nights.verdict("2030-01-03")
    assert stored["outcome"] == "regressed"
    (regression,) = stored["checks"][0]["regressions"]
    assert regression.endswith("fell from 80.0% to 60.0%")


def test_a_drift_is_found_though_no_single_night_drops(nights):
    assert nights.codes(160, 156, 152, 148, 144, 140) == [0, 0, 1, 1, 1, 1]


def test_a_drop_from_the_last_night_that_passed_is_found_though_the_reference_is_lower(nights):
    assert nights.codes(160, 165, 156) == [0, 0, 1]
    assert [len(check["regressions"]) for check in nights.verdict("2030-01-03")["checks"]] == [0, 1]


def test_the_reference_moves_only_to_a_significantly_better_night(nights):
    assert nights.codes(120, 123, 160, 160, 123) == [0, 0, 0, 0, 1]
    assert nights.references() == [None, 1, 1, 3, 3]


def test_an_accepted_night_is_the_reference(nights):
    assert nights.night(160).code == 0
    red = nights.night(120)
    assert (red.code, f"acts accept {nights.out} 2030-01-02" in red.out) == (1, True)
    assert acts("accept", nights.out).code == 0
    assert nights.run().code == 0  # as when a scheduler tries the job again
    assert nights.codes(120, 100) == [0, 1]
    assert nights.references() == [None, 1, 2, 2]
    assert nights.verdict("2030-01-02")["outcome"] == "regressed"


def test_an_earlier_night_can_be_accepted(nights):
    assert nights.codes(120, 160) == [0, 0]
    assert acts("accept", nights.out, "2030-01-01").code == 0
    assert nights.codes(120) == [0]


def test_what_cannot_be_accepted(nights):
    nights.out.mkdir()
    assert "holds no night" in acts("accept", nights.out).err
    nights.plant(160)
    unknown = acts("accept", nights.out, "2030-01-11")
    assert (unknown.code, "2030-01-01" in unknown.err) == (2, True)


def test_nights_without_a_verdict_are_judged_first(nights):
    for right in (160, 120):
        nights.plant(right)
    assert nights.night(120).code == 1
    assert [nights.verdict(f"2030-01-0{day}")["outcome"] for day in (1, 2)] == ["passed", "regressed"]


def test_a_night_can_be_renamed(nights):
    assert nights.codes(160) == [0]
    (nights.out / "2030-01-01").rename(nights.out / "2029-06-01")
    assert nights.codes(120) == [1]


def test_a_deleted_reference_is_not_replaced_unseen(nights):
    assert nights.codes(160, 157) == [0, 0]
    shutil.rmtree(nights.out / "2030-01-01")
    gone = nights.night(154)
    assert (gone.code, "the reference night is gone" in gone.out) == (3, True)
    assert acts("accept", nights.out).code == 0
    assert nights.codes(154) == [0]


def test_a_damaged_verdict_is_named(nights):
    assert nights.codes(160) == [0]
    (nights.out / "2030-01-01" / "verdict.json").write_text("{")
    ended = nights.night(160)
    assert (ended.code, "2030-01-01/verdict.json is damaged" in ended.err) == (2, True)


def test_the_limits_apply_to_a_night(nights):
    assert nights.codes(160) == [0]
    assert nights.night(150, "--max-loss", 0.06).code == 0
    assert nights.night(160, "--max-cost-rise", 0.2, tokens=150).code == 1


def test_a_night_with_fewer_instances_is_untested_and_no_baseline(nights):
    assert nights.codes(160) == [0]
    assert nights.night(160, "--limit", 20).code == 3
    assert nights.codes(120) == [1]


def test_a_second_checkpoint_on_the_same_day_does_not_displace_the_first(nights):
    assert nights.codes(200) == [0]
    before = acts("status", nights.out / "2030-01-01", "--json").out
    other = ["--set", "models={id: sim, options: {think_length: 20}}"]
    assert [nights.run(*other).code, nights.run(*other).code, nights.run().code] == [1, 1, 0]
    assert sorted(path.name for path in nights.out.iterdir()) == ["2030-01-01", "2030-01-01.2"]
    assert acts("status", nights.out / "2030-01-01", "--json").out == before


@pytest.mark.parametrize("command", [["run"], ["submit", "--address", "http://127.0.0.1:9"]])
def test_a_limit_needs_nightly(command, tmp_path):
    ended = acts(*command, "nightly", "--out", tmp_path, "--max-loss", 0.02)
    assert (ended.code, "needs --nightly" in ended.err) == (2, True)


def test_a_damaged_night_without_a_verdict_does_not_hold_up_the_gate(nights):
    assert nights.codes(160) == [0]
    (nights.plant(160).path / "samples/part-000000.parquet").write_text("torn")
    red = nights.night(120)
    assert (red.code, "2030-01-02 has no verdict, and cannot be given one" in red.err) == (1, True)
