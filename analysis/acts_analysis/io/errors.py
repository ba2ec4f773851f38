"""Puts a file's name into the errors that reading it raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa

from acts_analysis.support.errors import AnalysisError, FileError


@contextmanager
def using(path: object) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise AnalysisError(f"{path}: {error.strerror or error}") from None
    except (AnalysisError, pl.exceptions.PolarsError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]  # Polars goes on with advice for programmers
        raise AnalysisError(f"{path}: {cause}") from None
