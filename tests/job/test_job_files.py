"""`acts init`, `acts schema` and `acts --version`."""

import json
import re

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from acts_ray.job.source import shipped_jobs
from running import acts

load = YAML(typ="safe").load


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(acts("schema").out)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize("options", [[], *(["--from", name] for name in shipped_jobs())], ids=str)
def test_every_job_to_start_from_fits_the_schema(validator, tmp_path, options):
    assert acts("init", tmp_path / "job.yaml", *options).code == 0
    validator.validate(load(tmp_path / "job.yaml"))


@pytest.mark.parametrize(
    "fault",
    [
        "seed: 3",
        "methods: nspike",
        "methods: {name: n_spike, treshold: 0.1}",
        "methods: {name: n_spike, threshold: [0.5, 1.5]}",
        "prompts: {style: chain}",
        "budget: {thinking: 5}",
        "tasks: {name: modarith, dept: 2}",
        "tasks: {name: mine, path: mine.csv, imput: question}",
        "models: {id: sim, gpu: 1}",
    ],
)
def test_the_schema_finds_a_slip(validator, fault):
    good = {"models": "sim", "tasks": "modarith", "methods": {"name": "mine:own", "anything": 1}}
    assert validator.is_valid(good) and not validator.is_valid(good | load(fault))


def test_a_job_that_is_not_shipped_is_refused(tmp_path):
    result = acts("init", tmp_path / "job.yaml", "--from", "quikstart")
    assert (result.code, "did you mean 'quickstart'" in result.err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_version():
    assert re.fullmatch(r"acts-ray \d+\.\d+\.\d+\n", acts("--version").out)
