"""The one error of this package."""


class AnalysisError(Exception):
    """The input cannot be analysed. The message says where and why, and needs no traceback."""
