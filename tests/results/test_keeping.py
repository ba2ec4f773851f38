"""Edits that cannot change a sample keep it, and those that can, do not."""

from collections import namedtuple

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from acts_ray.formats.sampling import Sampling
from acts_ray.job.schema import Budget
from acts_ray.support.fingerprint import fingerprint
from running import all_samples, job_file, run_locally, samples

SOURCE = """
import math

LIMIT = 5
OTHER_LIMIT = 6

def where():
    return math.floor(LIMIT)

async def first(think):
    await think.until(position=where())
    return await think.answer()

async def second(think):
    await think.until(position=OTHER_LIMIT + 1)
    return await think.answer()
"""


def test_an_edit_to_one_method_keeps_the_samples_of_the_other(tmp_path):
    job = job_file(tmp_path, methods=["edited:first", "edited:second"], seeds=1)
    for source in SOURCE, SOURCE.replace("+ 1", "+ 2"):
        (tmp_path / "edited.py").write_text(source)
        run_locally(job, out=tmp_path / "run", limit=1, report=False)
    assert sorted(all_samples(tmp_path / "run")["think_tokens"]) == [5, 7, 8]
    assert sorted(samples(tmp_path / "run")["think_tokens"]) == [5, 8]


@pytest.mark.parametrize(
    ("edited", "is_kept"),
    [
        (SOURCE.replace("OTHER_LIMIT = 6", "OTHER_LIMIT = 7"), True),
        (SOURCE.replace("import math", "import math, json  # a comment"), True),
        (SOURCE + "\ndef helper():\n    return 1\n", True),
        (SOURCE.replace("LIMIT = 5", "LIMIT = 4"), False),
        (SOURCE.replace("floor", "ceil"), False),
        (SOURCE.replace("import math", "import numpy as math"), False),
        (SOURCE + "\nLIMIT += 1\n", False),
        (SOURCE + "\ndef reset():\n    global LIMIT\n    LIMIT = 1\n\nreset()\n", False),
        (SOURCE + "\n@register\ndef rule():\n    return 1\n", False),
    ],
)
def test_a_fingerprint_follows_what_the_method_can_reach(tmp_path, edited, is_kept):
    found = []
    for source in SOURCE, edited:
        (tmp_path / "printed.py").write_text(source)
        found.append(fingerprint("printed:first", tmp_path))
    assert (found[0] == found[1]) is is_kept


def test_a_method_that_looks_names_up_follows_every_edit(tmp_path):
    found = set()
    for limit in "6", "7":
        (tmp_path / "dynamic.py").write_text(
            SOURCE.replace("floor(LIMIT)", "floor(globals()[name])").replace("6", limit)
        )
        found.add(fingerprint("dynamic:first", tmp_path))
    assert len(found) == 2


def test_a_larger_generated_task_keeps_the_finished_work(tmp_path):
    def run(size):
        task = {"name": "modarith", "depth": 2, "modulus": 7, "size": size}
        run_locally(job_file(tmp_path, tasks=task), out=tmp_path / "run", report=False)
        return samples(tmp_path / "run")

    small, large = run(7), run(14)
    assert (len(small), len(large), len(all_samples(tmp_path / "run"))) == (42, 84, 84)
    assert large["task"].n_unique() == 1
    kept = large.filter(pl.col("sample_id").is_in(small["sample_id"].implode()))
    assert_frame_equal(kept.drop("task"), small.drop("task"))


def test_a_field_that_is_added_changes_no_id_while_it_has_its_default():
    defaults = Sampling._field_defaults | {"added": 0}
    later_sampling = namedtuple("later_sampling", defaults, defaults=defaults.values())
    assert Sampling.key(later_sampling(0.6)) == Sampling(0.6).key() == [0.6, 1.0, 0, 0.0]
    assert Sampling.key(later_sampling(0.6, added=1)) != Sampling(0.6).key()

    class LaterBudget(Budget):
        added: int = 0

    assert LaterBudget(think=5).later_fields() == [] != LaterBudget(added=1).later_fields()
