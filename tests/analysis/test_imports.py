import subprocess
import sys

import pytest

import acts_analysis

# What the driver and the replicas of a run import before there is anything to analyse.
STARTUP = """
import sys
import acts_analysis
assert "polars" not in sys.modules
from acts_analysis import AnalysisError, load_samples, write_report
from acts_analysis.io import locations, manifest
from acts_analysis.curves import choose_demos
from acts_analysis.heads import select_heads, trials
print(*{"scipy", "altair", "jinja2"} & set(sys.modules))
"""


def test_a_run_starts_without_scipy_or_the_page():
    assert subprocess.run([sys.executable, "-c", STARTUP], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.parametrize("package", [acts_analysis, acts_analysis.curves, acts_analysis.heads])
def test_every_export_resolves(package):
    assert set(package.__all__) <= set(dir(package))
    for name in set(package.__all__) - {"curves", "heads", "signals"}:
        assert getattr(package, name).__name__ == name
    assert not hasattr(package, "absent")
