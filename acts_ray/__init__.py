"""Find out how a language model should spend its test-time budget."""

import sys
from pathlib import Path

import lazy_loader

# `ray job submit --working-dir .` runs a checkout that is not installed, perhaps beside another release that is.
_ANALYSIS = Path(__file__).parents[1] / "analysis"
if (_ANALYSIS / "acts_analysis").is_dir() and str(_ANALYSIS) not in sys.path:
    sys.path.insert(0, str(_ANALYSIS))

# `__init__.pyi` lists the public names. Each is imported on first use, since few processes of a run need them all.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
