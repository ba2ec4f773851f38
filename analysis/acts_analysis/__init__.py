"""Statistics for evaluation results, as functions from Polars frames to Polars frames."""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, since few processes of a run need them all.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
