"""Each shipped job keeps its purpose on the simulator, and on a small model as far as its context goes."""

from collections import Counter, defaultdict

import pytest

from acts_analysis.curves.verdict import MIN_POINTS
from acts_ray.job.source import shipped_jobs
from acts_ray.runs.plan import make_plan
from shared_data import DATA, needs_data

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SWAPS = {"sim": {"models": "sim"}, "engine": {"models.engine": "sim"}, "small": {"models": SMALL}}
# Prompts are over the cap on purpose where the cap is what the job varies.
VARIES_THE_CAP = {"phasepilot-scaling"}
GENERATED = {"quickstart", *(name for name in shipped_jobs() if name.startswith("phasepilot-"))}
GENERATED -= {"phasepilot-external", "phasepilot-heads"}


def cases():
    for name in shipped_jobs():
        for swap in SWAPS:
            thinks = not name.startswith("phasepilot-") and name != "acts-table4"
            if not (thinks if swap == "small" else name == "phasepilot-heads"):  # `sim` has no heads
                yield pytest.param(name, swap, marks=[] if name in GENERATED else [needs_data])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The benchmark files, with stand-ins for the two that are not among them."""
    folder = tmp_path_factory.mktemp("data")
    for each in DATA.glob("*"):
        (folder / each.name).symlink_to(each)
    (folder / "gpqa").mkdir()
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3"
    (folder / "gpqa" / "test.csv").write_text(f"{header}\nWhich is a metal?,iron,neon,argon,helium\n")
    (folder / "math").symlink_to(DATA / "math500")
    return folder


@pytest.mark.parametrize(("name", "swap"), list(cases()))
def test_no_skipped_prompt_spoils_a_job(name, swap, data):
    plan = make_plan(name, data_dir=data, limit=8, overrides=SWAPS[swap] | {"orderings": 1})
    curves, usable = defaultdict(set), Counter()
    for group in plan.groups:
        for index, config in enumerate(group.configs):
            curve = group.model.name, group.dataset.task.name, config.label
            curves[curve].add(len(group.demos))
            usable[curve] += bool(group.demos) and not group.skipped(index)
            if group.skipped(index) and name not in VARIES_THE_CAP:
                assert (swap, config.prompt_budget) == ("small", None), f"{curve} is over a cap of the job's own"
    for curve, counts in curves.items():
        assert usable[curve] >= min(MIN_POINTS, len(counts - {0})), curve


def test_the_suite_fits_the_smallest_context_of_the_papers_models():
    plan = make_plan("phasepilot-suite", limit=8, overrides={"models": {"id": "sim", "context": 32_768}})
    assert {len(group.demos) for group in plan.groups} == {0, 1, 2, 4, 8, 16, 32, 64}
    assert all(group.cuts is None for group in plan.groups)
