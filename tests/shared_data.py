"""Benchmark files that are kept outside the repository, since some of their licences forbid copying them."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("ACTS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no benchmark files: point ACTS_TEST_DATA at a data folder")
