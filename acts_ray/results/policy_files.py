"""Removes a run's policies, when new ones replace them or their evidence ends."""

from acts_analysis.io.layout import POLICIES, POLICY
from acts_analysis.io.locations import Location
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder


def remove_policies(run: Location) -> None:
    """A file that we did not write stays."""
    for path in [run / POLICY, *(run / POLICIES).glob("*.yaml")]:
        if path.is_file() and path.read_bytes().startswith(b"policy_version:"):
            path.unlink()


def void_certificates(folder: RunFolder) -> None:
    """Withdraw what a tune concluded from verdicts that are about to change."""
    if contests := manifest.read(folder)["tuning"]:
        cause = "verdicts have changed; tune the job again, which judges them anew"
        manifest.amend(folder, tuning=[each | {"void": cause} for each in contests])
        remove_policies(folder.path)
