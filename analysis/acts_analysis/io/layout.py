"""The names of a run's files."""

FORMAT_VERSION = 2  # format 1 has no checksums, and keeps the rows of earlier settings in `samples/`

MANIFEST = "manifest.json"
CHECKSUMS = "checksums.json"
SELECTIONS = "heads/selections.json"  # by study id: the conditions that follow from its selection
VERDICT = "verdict.json"  # the gate's, on a night
VERDICT_MARKDOWN, VERDICT_JUNIT = "verdict.md", "verdict.xml"
SUMMARY = "summary.json"  # a night's means; it is used only while it is that of the samples
POLICY, POLICIES = "policy.yaml", "policies"  # one model and task has the file, and several share the folder
REPORT = "report"
LEDGER = ".report.json"  # in a report's folder: the files that it wrote
RETIRED = "retired/samples"  # each part holds the rows of earlier settings that left its namesake in `samples/`
ORPHANED = "orphaned"  # rows whose traces were lost; nothing reads them
PRUNED = "pruned/part-000000.parquet"  # in a run that has given up its traces: what grading needs of them
ANSWER_GROUPS = "answers/part-000000.parquet"  # which spellings of an instance's answers are the same
TABLES = ("samples", RETIRED, "traces", "judgments", "ratings", "heads", "pruned", "answers")


def table_of(part: str) -> str:
    """The table of a part, which is named by its path inside the run."""
    return part.rpartition("/")[0]


def retired_twin(part: str) -> str:
    return f"{RETIRED}/{part.rpartition('/')[2]}"


def samples_twin(part: str) -> str:
    return f"samples/{part.rpartition('/')[2]}"
