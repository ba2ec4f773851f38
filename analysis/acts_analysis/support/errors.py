"""The errors of this package."""


class AnalysisError(Exception):
    """The input cannot be analysed. The message says where and why, and needs no traceback."""


class FileError(AnalysisError):
    """A user's file cannot be read. The message already names the file."""
