"""Statistics for evaluation results, as functions from Polars frames to Polars frames."""

from acts_analysis.errors import AnalysisError
from acts_analysis.loading import load_samples
from acts_analysis.preferences import win_rates
from acts_analysis.report import Report, write_report
from acts_analysis.summary import summarize

__all__ = ["AnalysisError", "Report", "load_samples", "summarize", "win_rates", "write_report"]
