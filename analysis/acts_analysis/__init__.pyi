from . import curves as curves, heads as heads, signals as signals
from .decide.answers import answers as answers
from .decide.changes import Changes as Changes, compare_runs as compare_runs
from .decide.recommendation import recommend as recommend
from .io.samples import load_samples as load_samples
from .report.writer import Report as Report, write_report as write_report
from .results.frames import Results as Results
from .results.reader import read_results as read_results
from .support.errors import AnalysisError as AnalysisError
from .tables.agreements import agreement as agreement
from .tables.breakdowns import (
    error_classes as error_classes,
    strata as strata,
    strictness as strictness,
    token_use as token_use,
)
from .tables.comparisons import (
    compare_cells as compare_cells,
    comparisons as comparisons,
    suite_comparisons as suite_comparisons,
)
from .tables.frontiers import frontiers as frontiers
from .tables.model_comparisons import model_comparisons as model_comparisons
from .tables.model_summary import model_summary as model_summary
from .tables.repeats import (
    majority_at_k as majority_at_k,
    pass_at_k as pass_at_k,
    spread as spread,
    variance_split as variance_split,
)
from .tables.rivals import rivals as rivals
from .tables.suites import suite_summary as suite_summary
from .tables.summary import coverage as coverage, summarize as summarize
from .tables.win_rates import win_rates as win_rates
