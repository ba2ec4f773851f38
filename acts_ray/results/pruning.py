"""Deletes a run's traces, and keeps what its samples need of them.

The part that grading needs is written first, and from then on the run counts as pruned. So a kill leaves either a whole
run or a pruned one, of whose traces some may still wait to be deleted.
"""

from acts_analysis.io.layout import PRUNED, table_of
from acts_analysis.io.locations import part_sizes
from acts_ray.results import manifest, recovery, retirement
from acts_ray.results.cut_offs import CutOffs, is_pruned
from acts_ray.results.folder import RunFolder
from acts_ray.results.status import read_status
from acts_ray.support.errors import InputError

# What a status counts from traces.
_TOTALS = ("decoded_tokens", "submitted_tokens", "cached_tokens", "cacheable_tokens", "prefix_cache_share")


def trace_bytes(folder: RunFolder) -> int:
    return sum(part_sizes(folder.path, "traces").values())


def drop_traces(folder: RunFolder) -> None:
    """Prune a run that is whole, or finish pruning it. The caller is its writer."""
    recovery.check(folder)
    if not is_pruned(folder):
        manifest.amend(folder)  # format 1 knows a run to be whole only by its traces
        retirement.follow_manifest(folder)
        folder.write_table(PRUNED, CutOffs(folder).of_all_samples())
    if "pruned" not in manifest.read(folder):
        status = read_status(folder.path, verify=False)
        manifest.amend(folder, pruned={name: getattr(status, name) for name in _TOTALS})
    # The latest first, since a segment rests on earlier ones.
    folder.remove_parts(sorted((name for name in folder.checksums() if table_of(name) == "traces"), reverse=True))


def refuse_decoding(folder: RunFolder, samples: int) -> None:
    """New samples would come from new traces, and yet be compared with the stored ones as if they shared theirs."""
    if samples and is_pruned(folder):
        raise InputError(
            f"{folder} was pruned, and the {samples:,} samples that this job lacks there could not share the deleted "
            "traces with the stored ones; give --out another folder"
        )
