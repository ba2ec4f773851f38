import pytest

from tuned_jobs import write_prompts


@pytest.fixture
def folder(tmp_path):
    write_prompts(tmp_path)
    return tmp_path
