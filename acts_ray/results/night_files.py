"""Writes what a night holds besides its run: the gate's verdict in three forms, and the summary for the trend."""

import json
from collections.abc import Sequence

from acts_analysis.decide.junit import to_junit
from acts_analysis.decide.markdown import to_markdown
from acts_analysis.decide.night_summary import summarize_night
from acts_analysis.decide.nights import Night, StoredVerdict
from acts_analysis.io.layout import SUMMARY, VERDICT, VERDICT_JUNIT, VERDICT_MARKDOWN
from acts_ray.results.folder import RunFolder


def store_verdict(night: Night, verdict: StoredVerdict, errors: Sequence[str] = ()) -> None:
    """`errors` fail the command without being the gate's, so they go only into the files for CI."""
    folder = RunFolder(night.path)
    store_summary(folder)
    folder.write(VERDICT_MARKDOWN, to_markdown(verdict, night.name, errors).encode())
    folder.write(VERDICT_JUNIT, to_junit(verdict, night.name, errors).encode())
    # Last, so that after a kill the night is judged again.
    folder.write(VERDICT, json.dumps(verdict.model_dump(), indent=1).encode())
    night.verdict = verdict


def store_summary(folder: RunFolder) -> None:
    if (content := summarize_night(folder.path).model_dump_json().encode()) != folder.read(SUMMARY):
        folder.write(SUMMARY, content)
