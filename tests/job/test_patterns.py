"""A pattern as a model's `id`, over folders as trainers leave them."""

import json
import shutil

import pytest

import acts_ray
from acts_ray.job.model_entries import read_entries
from acts_ray.job.package import pack_job
from acts_ray.job.section import Section
from acts_ray.runs.plan import make_plan
from acts_ray.support.errors import InputError
from real_model import SMALL
from running import acts, job_file
from trainer import job_of, save_checkpoint


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for step in 2, 10, 9:
        save_checkpoint(folder / f"step-{step}", step)
    return folder


@pytest.fixture
def ckpt(saved, tmp_path):
    """The job's own folder has a name that could be taken for a pattern."""
    return shutil.copytree(saved, tmp_path / "sweep[1]" / "ckpt")


def listed(ckpt, pattern="ckpt/step-*", **entry):
    return read_entries(Section("models", {"id": pattern} | entry), ckpt.parent)


def names(*arguments, **entry):
    return [each.entry.name for each in listed(*arguments, **entry)]


def test_each_match_is_a_model_in_natural_order_and_the_same_as_when_it_is_named(ckpt):
    models = make_plan(job_file(ckpt.parent, **job_of("ckpt/step-*"), methods="baseline")).models
    assert [(model.name, model.spec.id) for model in models] == [(f"step-{n}", f"{ckpt}/step-{n}") for n in (2, 9, 10)]
    assert make_plan(job_of(ckpt / "step-9")).models[0].identity == models[1].identity
    assert names(ckpt, f"{ckpt}/step-?/") == ["step-2", "step-9"]


def test_names_and_the_choice_among_matches(ckpt):
    assert names(ckpt, name="sft") == ["sft/step-2", "sft/step-9", "sft/step-10"]
    assert names(ckpt, last=2) == ["step-9", "step-10"]
    assert [(each.entry.name, each.entry.id) for each in listed(ckpt, last=1, name="sft")] == [("sft", "ckpt/step-10")]
    assert names(ckpt, exclude=["step-9", "*0"]) == ["step-2"]
    shutil.copytree(ckpt / "step-2", ckpt.parent / "other" / "step-2")
    assert names(ckpt, "*/step-2") == ["ckpt", "other"]
    assert names(ckpt, "*/step-[12]*") == ["ckpt/step-2", "ckpt/step-10", "other/step-2"]
    assert len(set(names(ckpt, ["ckpt/step-*", "other/step-*"]))) == 4


def test_logs_and_archives_are_named_in_a_warning_and_links_add_nothing(ckpt):
    for name in "step-10.log", "step-9.tar.gz", "step-2_optimizer.pt", "latest":
        (ckpt / name).write_text("?")
    (ckpt / ".step-11.tmp").mkdir()
    (ckpt / "best").symlink_to("step-9")
    found = listed(ckpt, "ckpt/*")
    assert [each.entry.name for each in found] == ["step-2", "step-9", "step-10"]
    assert "not models: latest, step-2_optimizer.pt, step-9.tar.gz and 1 more" in found[0].warnings[0]
    assert names(ckpt, "ckpt/*", last=1) == ["step-10"]


def test_a_copy_runs_once_under_the_steps_name_and_cannot_pass_for_the_last(ckpt):
    shutil.copytree(ckpt / "step-2", ckpt / "best")
    (ckpt / "log.txt").touch()
    plan = make_plan(job_of(ckpt / "*"))
    assert [model.name for model in plan.models] == ["step-2", "step-9", "step-10"]
    assert [warning for warning in plan.warnings if "best is a copy of step-2" in warning or "log.txt" in warning][1]
    (ckpt / "best").rename(ckpt / "step-best")
    with pytest.raises(InputError, match="whether step-10 or step-best is the later"):
        listed(ckpt, last=1)


def cut(file):
    file.write_bytes(file.read_bytes()[:-1])


def shard(folder):
    return max(folder.glob("model-*.safetensors"))


def only(folder, *files):
    shutil.rmtree(folder)
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")


INDEX = "model.safetensors.index.json"
FAULTS = {
    "which its index names": lambda folder: shard(folder).unlink(),
    "shorter than its header says": lambda folder: cut(shard(folder)),
    "shards, and no index": lambda folder: [path.unlink() for path in (shard(folder), folder / INDEX)],
    "not an index of weights": lambda folder: (folder / INDEX).write_text('{"weight_map": {"a'),
    "needs config.json and weights": lambda folder: only(folder, "config.json", "optimizer.safetensors"),
    "only an adapter": lambda folder: only(folder, "config.json", "adapter_config.json", "adapter_model.safetensors"),
    "config.json in its folder hf": lambda folder: only(folder, "hf/config.json"),
    "convert the trainer's sharded state": lambda folder: only(folder, "__0_0.distcp"),
    "there is no folder": lambda folder: [only(folder), folder.symlink_to("deleted")],
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_match_that_is_not_a_whole_model_stops_the_job_until_it_is_excluded(ckpt, cause):
    FAULTS[cause](ckpt / "step-10")
    for entry in {}, {"last": 1}:
        with pytest.raises(InputError, match=f"{cause}.*add 'step-10' to `exclude`"):
            listed(ckpt, **entry)
    assert names(ckpt, exclude="step-10") == ["step-2", "step-9"]
    with pytest.raises(InputError, match=cause):
        make_plan(job_of(ckpt / "step-10"))


def test_a_checkpoint_that_is_a_file_or_is_not_exported_yet_is_not_passed_over(ckpt):
    for step in 2, 9:
        shutil.copytree(ckpt / "step-10", ckpt / f"step-{step}" / "hf")
    night = acts(
        "run", job_file(ckpt.parent, **job_of("ckpt/step-*/hf", last=1)), "--nightly", "--out", ckpt / "nights"
    )
    assert (night.code, f"there is no folder {ckpt}/step-10/hf" in night.err) == (2, True)
    assert not (ckpt / "nights").exists()
    (found,) = listed(ckpt, "ckpt/step-*/hf", exclude="step-10", last=1)
    assert (found.entry.name, found.entry.id) == ("step-9", "ckpt/step-9/hf")
    (ckpt / "step-20.pt").touch()
    with pytest.raises(InputError, match=r"step-20\.pt is a file"):
        listed(ckpt)


def test_a_folders_real_name_comes_before_a_pattern(ckpt):
    (ckpt / "step-10").rename(ckpt / "step-[29]")
    assert [(each.entry.id, each.pattern) for each in listed(ckpt, "ckpt/step-[29]")] == [("ckpt/step-[29]", None)]
    assert make_plan(job_of(ckpt / "step-[29]")).models[0].spec.id == f"{ckpt}/step-[29]"


@pytest.mark.parametrize(
    ("pattern", "entry", "cause"),
    [
        ("ckpt/epoch-*", {}, "names no model: no folder matches it"),
        ("gone/step-*", {}, "names no model"),
        ("ckpt/step-*", {"exclude": "*"}, "`exclude` leaves no folder"),
        ("**/step-2", {}, "one `.` for each level"),
        ("ckpt/step-2", {"last": 1}, "no effect unless `id` is a pattern"),
    ],
)
def test_bad_patterns(ckpt, pattern, entry, cause):
    with pytest.raises(InputError, match=cause):
        listed(ckpt, pattern, **entry)


def test_the_doctor_and_generate_take_a_pattern(ckpt):
    shown = acts("doctor", ckpt / "step-*", "--set", f"tokenizer={SMALL}", "--set", "engine=torch", "--json")
    found = {each["subject"]: each["detail"] for each in json.loads(shown.out)}
    assert (shown.code, found["matches"]) == (0, "step-2, step-9, step-10; the rest is of step-10")
    with pytest.raises(InputError, match="should be one model"):
        acts_ray.generate(job_of(ckpt / "step-*")["models"], ["Hi"])


def test_submitting_leaves_an_absolute_pattern_to_the_head_and_refuses_a_relative_one(ckpt, tmp_path):
    def pack(**job):
        return pack_job(str(job_file(ckpt.parent, **job)), tmp_path / "packed", data_dir=None, overrides={})

    assert pack(**job_of("/only/on/the/head/step-*")) == pack(**job_of("s3://bucket/step-*")) == ["job/job.yaml"]
    with pytest.raises(InputError, match=r"models\.id: weights are not packed"):
        pack(**job_of("ckpt/step-*"))
    with pytest.raises(InputError, match=r"models\.tokenizer: tokenizers are not packed"):
        pack(**job_of("/ckpt/step-1", tokenizer="ckpt"))
