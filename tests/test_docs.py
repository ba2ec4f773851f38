"""The manual's examples work, and its links lead somewhere. Those of one's own code run in that code's tests."""

import re
from pathlib import Path

import jsonschema
import pytest
import typer
from ruamel.yaml import YAML

from acts_ray.cli.app import app
from acts_ray.job.json_schema import job_schema
from acts_ray.runs.plan import make_plan
from harness_tasks import library_task
from manual import PAGES, ROOT, blocks, commands
from running import SIM, acts, run_locally
from shared_data import DATA, needs_data

APART = ("docs/extending.md", "docs/lm-eval.md", "docs/tutorial.md")  # their jobs need files of their own


@needs_data
@pytest.mark.parametrize("page", [page for page in PAGES if blocks("yaml", page) and page not in APART])
def test_jobs_and_parts_of_jobs_plan(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.csv").write_text("question,answer\nOne and one?,2\n")
    for part in map(YAML(typ="safe").load, blocks("yaml", page)):
        if "pools" in part:
            Path("samples.csv").write_text("instance_id,answer,tokens,gold\n" + "a,2,100,2\n" * 16)
            assert make_plan(part).samples
        elif isinstance(part, dict):  # the lists are single tasks, which need files of their own
            job = {"models": "sim", "tasks": "modarith"} | part
            engine = {} if "heads" in job else {"models.engine": "sim"}  # a job for a server can be rehearsed too
            small = {"models": "HuggingFaceTB/SmolLM2-135M-Instruct"} if "heads" in job else {}
            assert make_plan(job | small, data_dir=DATA, limit=16, overrides=engine).samples


def test_the_job_of_lm_evals_tasks_plans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library_task(tmp_path, "gsm8k")
    library_task(tmp_path / "tasks", "triviaqa").rename("tasks/our_quiz.yaml")
    job = YAML(typ="safe").load(blocks("yaml", "docs/lm-eval.md")[0])
    job["tasks"][0]["path"] = "gsm8k"
    jsonschema.validate(job, job_schema())
    assert len(make_plan(job | {"models": "sim"}).datasets) == 3


def test_every_command_has_the_options_that_it_is_shown_with():
    program = typer.main.get_command(app)
    shown = [command for page in PAGES for command in commands(page)]
    assert len(shown) > 10
    for name, *arguments in shown:
        program.commands[name].make_context(name, arguments)


def test_the_analysis_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = [*SIM["methods"], {"name": "fork", "threshold": 0.01, "min_score": 3}]
    run_locally(SIM | {"methods": methods, "prompts": {"demos": [1, 2, 4]}}, out="runs/stopping", report=False)
    Path("runs/sweep").symlink_to("stopping")
    Path("theirs.csv").write_text(blocks("csv", "docs/lm-eval.md")[0])
    for page in "analysis", "tuning", "report", "results", "phasepilot":
        (code,) = blocks("python", f"docs/{page}.md")
        *steps, last = code.splitlines()
        exec("\n".join(steps), names := {})
        assert eval(last, names).columns
    for command in commands("docs/tuning.md"):
        if "runs/stopping" in command:
            assert "(simulated)" in acts(*command).out


def prose(file):
    return re.sub(r"^ *```.*?^ *```", "", file.read_text("utf-8"), flags=re.S | re.M)


def anchors(file):
    headings = re.findall(r"^#+ (.*)", prose(file), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", prose(ROOT / page)):
        target, _, anchor = link.partition("#")
        file = (ROOT / page).parent / target if target else ROOT / page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(link)
    assert broken == []


def test_the_pages_that_the_code_names_exist():
    sources = [*ROOT.glob("*.yaml"), *ROOT.glob("cluster/*"), *ROOT.glob("jobs/*")]
    sources += [file for folder in ("acts_ray", "analysis", "benchmarks") for file in (ROOT / folder).rglob("*.py")]
    assert {page for file in sources for page in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8"))} <= set(PAGES)


def test_every_option_is_in_the_manual():
    shown = set(re.findall(r"--[\w-]+", "".join(PAGES.values())))
    options = (option for command in typer.main.get_command(app).commands.values() for option in command.params)
    spellings = ({*option.opts, *option.secondary_opts} for option in options if not getattr(option, "hidden", False))
    assert [names for names in spellings if min(names).startswith("--") and not names & shown] == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]
