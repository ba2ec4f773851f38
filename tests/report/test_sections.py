"""Every section is drawn, on a desktop and on a phone, for each kind of run that has it."""

import json

import numpy as np
import polars as pl

from acts_analysis import write_report
from analysis.made_samples import cell, stack
from running import SIM, run_locally


def test_several_models_over_numbers_of_demonstrations(reader, tmp_path):
    def model(name, n_c):
        options = {"accuracy": 0.9, "floor": 0.1, "n_c": n_c, "think_length": 4, "think_needed": 0, "answer_length": 2}
        return {"id": "sim", "name": name, "options": options}

    job = {"models": [model("untrained", 8), model("step-1000", 4)], "budget": {"think": 20, "answer": 64}}
    job |= {"tasks": {"name": "modarith", "depth": 1, "size": 60}}
    run_locally(job | {"prompts": {"style": "direct", "demos": [1, 2, 4, 8, 16, 32]}}, out=tmp_path, report=False)
    write_report(tmp_path, tmp_path / "report", resamples=100)
    page = reader.open(tmp_path / "report")
    assert {"Models", "Demonstrations", "Checks on N_c"} < set(reader.tour())
    reader.choose("Model", "step-1000")
    for title in "Decision", "Accuracy", "Tokens":
        reader.go_to(title)
        assert [text.split()[0] for text in page.locator(".panel:visible > h3").all_text_contents()] == ["step-1000"]
    reader.go_to("Samples")
    assert reader.text("#sample-count b") == "360 samples"


def test_win_rates_and_strata_of_another_harness(reader, tmp_path):
    random, levels = np.random.default_rng(0), [json.dumps({"level": index % 3}) for index in range(60)]
    graded = [cell(random.random(60) < 0.6, label, meta=levels, total_tokens=9 + len(label)) for label in ("a", "bb")]
    graded = [each.with_columns(metric=pl.lit("accuracy"), score=pl.col("correct") * 1.0) for each in graded]
    judged = [
        cell(np.ones(60), label, task="chat", metric="win_rate", score=random.random(60), gold="Hello.").with_columns(
            correct=None, response=pl.Series(["word " * count for count in random.integers(1, 9, 60)])
        )
        for label in ("a", "bb")
    ]
    stack(*graded, *judged).write_parquet(tmp_path / "theirs.parquet")
    write_report(tmp_path / "theirs.parquet", tmp_path, "a", resamples=100)
    reader.open(tmp_path)
    assert {"Win rates", "Strata"} < set(reader.tour())
    reader.go_to("Strata")
    reader.click("section:visible td a[href*=stratum]")
    assert reader.text("#sample-count").startswith("20 samples with level = 0")
    reader.open(tmp_path, "samples", task="chat", label="bb")
    reader.click("#sample-rows td a")
    assert [f"preferred {round(100 * each['score'][0])}%" for each in judged] == [
        reader.text(f"#pane-{side} p") for side in ("right", "left")
    ]


def test_votes_on_prompts_with_no_gold_answers(reader, tmp_path):
    (tmp_path / "mine.csv").write_text("\n".join(["question", *(f"Number {index}?" for index in range(20))]))
    job = {"tasks": {"name": "mine", "path": str(tmp_path / "mine.csv"), "grader": "number", "target": None}}
    job["methods"] = [{"name": "baseline"}, {"name": "self_consistency", "samples": [3, 5]}]
    run_locally(SIM | job, out=tmp_path / "run")
    reader.open(tmp_path / "run/report")
    titles = reader.tour()
    assert "Agreement" in titles and "Accuracy" not in titles
