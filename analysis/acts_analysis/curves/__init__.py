"""Accuracy against the number of demonstrations, and the studies that build on it."""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, since few processes of a run need them all.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
