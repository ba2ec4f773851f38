"""Judges a night against the last one that passed and against the reference, and moves the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from acts_analysis.decide.gate import MIN_PAIRED, Limits, Verdict, gate
from acts_ray import grading
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.results.nights import Night, StoredVerdict, read_nights, reference, reference_number
from acts_ray.results.revise import regrade
from acts_ray.results.status import read_status
from acts_ray.support.errors import InputError, unknown
from acts_ray.support.progress import note


@dataclass(frozen=True, kw_only=True)
class NightVerdict:
    verdict: Verdict
    roles: list[str]  # for each of its checks, what the old night is
    stored: StoredVerdict


def judge_tonight(tonight: RunFolder, limits: Limits) -> NightVerdict:
    """Earlier nights that finished without a verdict are judged first, so that none counts as passed unseen."""
    nights = read_nights(tonight.path.parent)
    position = [night.name for night in nights].index(tonight.path.name)
    for index, night in enumerate(nights[:position]):
        if night.verdict is None and _has_finished(night):
            note(f"{night.name} had no verdict: {_judge(night, nights[:index], limits).verdict.outcome}")
    return _judge(nights[position], nights[:position], limits)


def accept(out: str, name: str | None) -> Night:
    """Make a night the reference, and count it as passed. By default it is the latest."""
    nights = {night.name: night for night in read_nights(out)}
    if not nights:
        raise InputError(f"{out} holds no night; give the folder that `acts run --nightly` had as --out")
    name = list(nights)[-1] if name is None else name.rstrip("/").rpartition("/")[2]
    if name not in nights:
        raise InputError(unknown("night", name, list(nights)[-10:]))
    night = nights[name]
    alone = gate(night.folder.path, [], Limits(max_failed=1 - MIN_PAIRED))
    if alone.faults:
        raise InputError(f"{night.folder} cannot be the reference: {alone.faults[0]}. Run its job again to finish it")
    number = reference_number(list(nights.values())) + 1
    judged = night.verdict.model_dump() if night.verdict else {"outcome": "untested"}
    night.store(StoredVerdict(**judged | {"accepted": True, "reference_number": number, "is_reference": True}))
    return night


def _judge(night: Night, earlier: Sequence[Night], limits: Limits) -> NightVerdict:
    number, anchor = reference_number(earlier), reference(earlier)
    # To accept an older night sets aside those that passed after it.
    since = [each for each in earlier if each.verdict and each.verdict.reference_number == number]
    last_passed = next((each for each in reversed(since) if each.passed), None)
    roles = {"the reference": anchor, "the last night that passed": last_passed}
    if anchor is last_passed:
        roles = {"the reference and the last night that passed": anchor}
    olds = {role: old for role, old in roles.items() if old}
    for old in olds.values():
        _grade_alike(old, night)
    verdict = gate(night.folder.path, [old.folder.path for old in olds.values()], limits)
    if number and anchor is None:  # any other night in its place would hide the drift since
        verdict = replace(verdict, faults=[*verdict.faults, "the reference night is gone"])

    moves = verdict.outcome == "passed" and (anchor is None or verdict.checks[0].improved)
    standing = {"reference_number": number + 1 if moves else number, "is_reference": moves}
    if night.verdict and night.verdict.accepted:
        standing = night.verdict.model_dump(include={"accepted", "reference_number", "is_reference"})
    checks = [{"role": role} | check.to_dict() for role, check in zip(olds, verdict.checks, strict=True)]
    stored = StoredVerdict.model_validate(verdict.to_dict() | standing | {"checks": checks})
    night.store(stored)
    return NightVerdict(verdict=verdict, roles=list(olds), stored=stored)


def _grade_alike(old: Night, new: Night) -> None:
    """After an upgrade, a change in the graders must not pass for a change in the model."""
    before, now = (manifest.read(night.folder)["grading_version"] for night in (old, new))
    if now == grading.VERSION and before != now:
        with old.folder.writing():
            note(f"graded {old.name} again with today's graders; {regrade(old.folder)['changed']:,} verdicts changed")
        old.folder = RunFolder(old.folder.path)


def _has_finished(night: Night) -> bool:
    """A run with failed samples has finished; one that was cut short has not."""
    status = read_status(night.folder.path)
    return status.samples_done + status.samples_failed >= status.samples_planned
