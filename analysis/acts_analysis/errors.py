"""The one error of this package."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl


class AnalysisError(Exception):
    """The input cannot be analysed. The message says where and why, and needs no traceback."""


@contextmanager
def using(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise AnalysisError(f"{path}: {error.strerror or error}") from None
    except (AnalysisError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]  # Polars goes on with advice for programmers
        raise AnalysisError(f"{path}: {cause}") from None
