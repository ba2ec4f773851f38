import json

import pytest


@pytest.fixture
def probed(tmp_path):
    """Write a pool of one problem, whose gold answer is 1, from branches as [probes, tokens, final answer]."""

    def write(branches, every=10, name="probed.json"):
        problem = {"question": "Which?", "gold_answer": "1", "probe_freq": every, "each_branch": branches}
        (tmp_path / name).write_text(json.dumps([problem]))
        return {"path": str(tmp_path / name), "grader": "exact"}

    return write
