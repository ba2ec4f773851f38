"""Keeps a change in how runs were graded from passing for a change in a model."""

from collections.abc import Sequence

from acts_analysis.decide.counterparts import NothingPairs
from acts_analysis.results.frames import Source


def check_graded_alike(sources: Sequence[Source]) -> None:
    """Refuse two runs whose verdicts follow different rules. A file of samples does not say how it was graded."""
    old, new = sources
    if old.manifest is None or new.manifest is None:
        return
    before = {task["name"]: task for task in old.manifest.raw["tasks"] if task["split"] == "test"}
    shared = [(before[task["name"]], task) for task in new.manifest.raw["tasks"] if task["name"] in before]
    for first, second in shared:
        identities = {first["grader_identity"], second["grader_identity"]} - {None}
        if first["grader"] != second["grader"] or len(identities) > 1:
            raise NothingPairs(
                f"the {'judge' if second['judge'] else 'grader'} of {second['name']} is not the same in both runs; "
                f"run the job of {old.path} again with the new one, which decodes nothing"
            )
    versions = [old.manifest.grading_version, new.manifest.grading_version]
    if any(not task["judge"] for _, task in shared) and (None in versions or versions[0] != versions[1]):
        behind = new if (versions[1] or 0) < (versions[0] or 0) else old
        raise NothingPairs(
            f"the runs were graded by different versions of the rules; run `acts grade {behind.path}`, "
            "or its job if it has a grader of your own, and nothing is decoded"
        )
