import json
import shutil
from collections import Counter

import pytest

from acts_ray.job.source import parse_overrides, shipped_jobs
from acts_ray.runs.plan import make_plan
from real_model import SMALL
from running import SIM, acts, run_locally
from shared_data import DATA, needs_data

TYPED = """\
# Größe
models: sim
tasks:
  - {name: modarith, depth: 2, limit: 3}
methods:
  - name: n_spike
    threshold: [1e-5, 0.1]
    label: früh
"""


def ids(job, **options):
    return {config.label: config.id for group in make_plan(job, **options).groups for config in group.configs}


@pytest.mark.parametrize(
    "saved",
    [
        TYPED.encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        TYPED.replace("\n", "\r\n").encode(),
        ("---\n" + TYPED.replace("\n", "  \n\n")).rstrip().encode(),
        TYPED.replace("1e-5", "1.0E-05").encode(),
    ],
)
def test_a_job_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "clean.yaml").write_text(TYPED, "utf-8")
    (tmp_path / "saved.yaml").write_bytes(saved)
    assert ids(tmp_path / "saved.yaml") == ids(tmp_path / "clean.yaml")
    assert list(ids(tmp_path / "saved.yaml")) == ["früh(threshold=1e-05)", "früh(threshold=0.1)"]


@pytest.mark.parametrize(
    ("changes", "samples", "units"),
    [
        ({}, 36, 12),
        ({"share": False}, 36, 36),
        ({"tasks": {"name": "modarith", "depth": [2, 3], "limit": 6}}, 72, 24),
        ({"prompts": {"style": ["cot", "direct"], "demos": [0, 1, 2, 3]}, "orderings": 4}, 36 * 2 * 8, 12 * 2 * 8),
        ({"prompts": {"demos": [0, 4], "demo_seed": [0, 1, 2]}}, 36 * 4, 12 * 4),
        ({"sampling": {"temperature": [0, 1], "top_p": [0.5, 1]}}, 18 + 2 * 36, 12),  # greedy runs once
        ({"models": {"id": "sim", "profile": "plain"}, "budget": {"think": [10, 20]}}, 36, 12),
        ({"models": {"id": "sim", "profile": ["qwen3", "prompted"]}}, 72, 24),
        ({"methods": ["baseline", "baseline", {"name": "wait", "budget": {"think": [5, 6]}}]}, 36, 12),
        ({"budget": [{"think": 10, "answer": 10}, {"think": 20, "answer": 20}]}, 72, 12),
    ],
)
def test_axes_multiply_and_cells_that_cannot_differ_run_once(changes, samples, units):
    counts = make_plan(SIM | changes).counts()
    assert (counts["samples"], counts["units"]) == (samples, units)


@pytest.mark.parametrize(
    "assignment",
    ["name=other", "replicas.max=4", "share=false", "seeds=9", "tasks.limit=2", "models.options.step_time=1"],
)
def test_what_does_not_decide_a_generation_keeps_its_id(assignment):
    assert ids(SIM, overrides=parse_overrides([assignment])) == ids(SIM)


@pytest.mark.parametrize(
    "assignment",
    ["sampling.top_k=5", "budget.answer=9", "prompts.demos=1", "models.0.profile=s1", "models.options.spread=1"],
)
def test_what_does_gives_a_new_one(assignment):
    assert not set(ids(SIM, overrides=parse_overrides([assignment])).values()) & set(ids(SIM).values())


def test_set_reaches_into_entries_written_as_names():
    job = {"models": "sim", "tasks": ["modarith"], "prompts": ["direct"], "methods": "wait"}
    changes = ["models.profile=s1", "tasks.limit=2", "prompts.demos=3", "methods.n=4"]
    (group,) = make_plan(job, overrides=parse_overrides(changes)).groups
    assert (group.model.chat_format.profile.name, group.samples, len(group.demos)) == ("s1", 2, 3)
    assert group.configs[0].label.startswith("wait(n=4) direct")


def test_a_model_folder_is_known_by_its_content_not_its_path(tmp_path):
    from transformers import AutoConfig, AutoTokenizer

    for part in AutoConfig, AutoTokenizer:
        part.from_pretrained(SMALL).save_pretrained(tmp_path / "a")
    (tmp_path / "a" / "model.safetensors").write_text("weights")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    original = ids(SIM | {"models": str(tmp_path / "a")})
    assert ids(SIM | {"models": str(tmp_path / "b")}) == original
    (tmp_path / "b" / "model.safetensors").write_text("retrain")
    assert ids(SIM | {"models": str(tmp_path / "b")}) != original


def test_demonstrations_are_nested_balanced_and_only_reordered():
    small, large = make_plan(SIM | {"prompts": {"demos": [3, 14]}, "orderings": 4}).groups
    assert large.demos[:3] == small.demos
    assert set(Counter(demo.gold for demo in large.demos).values()) == {2}
    prefixes = [small.prefix(ordering) for ordering in range(4)]
    assert len(set(prefixes)) == 4
    assert len({tuple(sorted(prefix.split("\n\n"))) for prefix in prefixes}) == 1
    assert all(demo.solution in prefixes[0] for demo in small.demos)
    (direct,) = make_plan(SIM | {"prompts": {"style": "direct", "demos": 3}}).groups
    assert not any(demo.solution in direct.prefix(0) for demo in direct.demos)


def test_a_benchmark_read_in_part_says_so_in_the_plan_and_the_report(tmp_path):
    golds = [*map(str, range(5)), "it depends"]
    rows = [json.dumps({"question": f"How many is {gold}?", "answer": f"#### {gold}"}) for gold in golds]
    (tmp_path / "test.jsonl").write_text("\n".join(rows))
    job = SIM | {"tasks": {"name": "gsm8k", "path": str(tmp_path / "test.jsonl")}}
    run_locally(job, out=tmp_path / "run")
    assert acts("report", tmp_path / "run", "--out", tmp_path / "report").code == 0
    for said in " ".join(make_plan(job).warnings), (tmp_path / "report" / "index.html").read_text():
        assert "published set has 1,319" in said
        assert "1 of 6 questions are left out" in said


PAPER = {"acts-table1": 10, "acts-table2": 3, "acts-table4": 48, "acts-table5": 51, "acts-table6": 14, "acts-table7": 5}


@needs_data
@pytest.mark.parametrize("name", PAPER)
def test_each_of_the_papers_tables_plans_with_one_swap(name):
    result = acts(
        "plan", name, "--set", f"models={SMALL if name == 'acts-table4' else 'sim'}", "--data-dir", DATA, "--json"
    )
    assert json.loads(result.out)["configurations"] == PAPER[name]


STUDIES = {"suite": 24, "baselines": 14, "ablations": 39, "audits": 35, "transfer": 5, "scaling": 80}  # for each task
STUDIES["distractors"] = 18


@pytest.mark.parametrize("study", STUDIES)
def test_each_phasepilot_study_plans(study):
    models = [{"id": SMALL}, {"id": SMALL, "name": "verifier", "evaluate": False}]
    smaller = {"models": models, "orderings": 1} | ({"tasks.depth": 8} if study == "scaling" else {})
    plan = make_plan(f"phasepilot-{study}", limit=2, overrides=smaller)
    counts = Counter(sweep.dataset for sweep in plan.sweeps)
    for group in plan.groups:
        counts[group.dataset] += len(group.configs)
    assert {count for dataset, count in counts.items() if dataset.task.split == "test"} == {STUDIES[study]}


@needs_data
def test_the_external_study_plans_with_each_tasks_own_demonstrations(tmp_path):
    for folder in DATA.iterdir():
        (tmp_path / folder.name).symlink_to(folder)
    (tmp_path / "gpqa").mkdir()
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3"
    (tmp_path / "gpqa" / "test.csv").write_text(f"{header}\nWhich is a metal?,iron,neon,argon,helium\n")
    (tmp_path / "math").symlink_to(DATA / "math500")
    plan = make_plan("phasepilot-external", data_dir=tmp_path, limit=1, overrides={"models": SMALL})
    demos = {(group.dataset.task.name, len(group.demos)) for group in plan.groups}
    assert demos > {("gsm8k", 4), ("bbh/navigate", 3), ("proofwriter", 2), ("gpqa", 0)}
    assert len(demos) == len(plan.datasets) == 38


@needs_data
def test_the_nightly_job_plans():
    assert make_plan("nightly", data_dir=DATA, limit=1, overrides={"models": "sim"}).samples == 2 * 6 * 2 * 2


def test_the_quick_start_and_the_template_plan(tmp_path):
    studies = (f"phasepilot-{study}" for study in [*STUDIES, "external"])
    assert set(shipped_jobs()) - {"phasepilot-heads"} == {"quickstart", "nightly", *PAPER, *studies}
    assert "1,500 samples in 300 units" in acts("plan", "quickstart").out
    assert acts("init", tmp_path / "job.yaml").code == 0
    assert "96 samples in 16 units" in acts("plan", tmp_path / "job.yaml").out
    listed = acts("list").out
    assert all(name in listed for name in ("gpqa", "CC BY-NC-SA", "n_critique", "acts-table7"))
