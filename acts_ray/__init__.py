"""Find out how a language model should spend its test-time budget."""

import os
import sys
from pathlib import Path

import lazy_loader

# `ray job submit --working-dir .` runs a checkout that is not installed, perhaps beside another release that is.
_ANALYSIS = Path(__file__).parents[1] / "analysis"
if (_ANALYSIS / "acts_analysis").is_dir() and str(_ANALYSIS) not in sys.path:
    sys.path.insert(0, str(_ANALYSIS))

# By default torch's threads spin for milliseconds while they wait for each other, and beside another busy process a CPU
# then decodes up to thirty times more slowly. With no spinning it loses a quarter of its speed on a quiet machine, so
# they spin for a tenth of a millisecond. OpenMP reads these once, when torch is imported.
if not os.environ.keys() & {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"}:
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="5000")

# `__init__.pyi` lists the public names. Each is imported on first use, since few processes of a run need them all.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
