"""Judges a night against the last one that passed and against the reference, and moves the reference."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from acts_analysis import AnalysisError
from acts_analysis.decide.gate import MIN_PAIRED, Limits, gate
from acts_analysis.decide.night_summary import summarize_night
from acts_analysis.decide.nights import (
    LAST_PASSED,
    REFERENCE,
    Night,
    StoredVerdict,
    last_passed,
    no_nights,
    read_nights,
    reference,
    reference_number,
)
from acts_ray import grading
from acts_ray.results import manifest
from acts_ray.results.folder import RunFolder
from acts_ray.results.night_files import store_summary, store_verdict
from acts_ray.results.nights import has_finished
from acts_ray.results.revise import regrade
from acts_ray.support.errors import InputError, unknown
from acts_ray.support.progress import note


def judge_tonight(tonight: RunFolder, limits: Limits, errors: Sequence[str] = ()) -> StoredVerdict:
    """Earlier nights that finished without a verdict are judged first, so that none counts as passed unseen."""
    nights = read_nights(tonight.path.parent)
    position = [night.name for night in nights].index(tonight.path.name)
    for index, night in enumerate(nights[:position]):
        if night.verdict is None and _can_be_judged(night):
            note(f"{night.name} had no verdict: {_judge(night, nights[:index], limits).outcome}")
    return _judge(nights[position], nights[:position], limits, errors)


def accept(out: str, name: str | None) -> Night:
    """Make a night the reference, and count it as passed. By default it is the latest."""
    if not (nights := {night.name: night for night in read_nights(out)}):
        raise no_nights(out)
    name = list(nights)[-1] if name is None else name.rstrip("/").rpartition("/")[2]
    if name not in nights:
        raise InputError(unknown("night", name, list(nights)[-10:]))
    night = nights[name]
    alone = gate(night.path, [], Limits(max_failed=1 - MIN_PAIRED))
    if alone.faults:
        raise InputError(f"{night.path} cannot be the reference: {alone.faults[0]}. Run its job again to finish it")
    number = reference_number(list(nights.values())) + 1
    judged = night.verdict or StoredVerdict(outcome="untested", faults=["the night was accepted before it was judged"])
    standing = {"id": _id(night), "accepted": True, "reference_number": number, "is_reference": True}
    store_verdict(night, judged.model_copy(update=standing))
    return night


def _can_be_judged(night: Night) -> bool:
    """A damaged night without a verdict is never tested against, so it need not hold up the others."""
    try:
        return has_finished(RunFolder(night.path)) and bool(summarize_night(night.path))
    except (InputError, AnalysisError) as error:
        note(f"warning: {night.name} has no verdict, and cannot be given one: {error}")
        return False


def _judge(night: Night, earlier: Sequence[Night], limits: Limits, errors: Sequence[str] = ()) -> StoredVerdict:
    number, anchor, passed = reference_number(earlier), reference(earlier), last_passed(earlier)
    roles = {f"{REFERENCE} and {LAST_PASSED}": anchor} if anchor is passed else {REFERENCE: anchor, LAST_PASSED: passed}
    olds = {role: old for role, old in roles.items() if old}
    for old in olds.values():
        _grade_alike(old, night)
    verdict = gate(night.path, [old.path for old in olds.values()], limits)
    if number and anchor is None:  # any other night in its place would hide the drift since
        verdict = replace(verdict, faults=[*verdict.faults, "the reference night is gone"])

    moves = verdict.outcome == "passed" and (anchor is None or verdict.checks[0].improved)
    standing = {"reference_number": number + 1 if moves else number, "is_reference": moves}
    if night.verdict and night.verdict.accepted:
        standing = night.verdict.model_dump(include={"accepted", "reference_number", "is_reference"})
    checks = [
        {"role": role, "old_id": old.verdict and old.verdict.id} | check.to_dict()
        for (role, old), check in zip(olds.items(), verdict.checks, strict=True)
    ]
    stored = StoredVerdict.model_validate(verdict.to_dict() | standing | {"id": _id(night), "checks": checks})
    store_verdict(night, stored, errors)
    return stored


def _id(night: Night) -> str:
    return (night.verdict and night.verdict.id) or uuid4().hex


def _grade_alike(old: Night, new: Night) -> None:
    """After an upgrade, a change in the graders must not pass for a change in the model."""
    before, now = (manifest.read(RunFolder(night.path))["grading_version"] for night in (old, new))
    if now == grading.VERSION and before != now:
        with (folder := RunFolder(old.path)).writing():
            note(f"graded {old.name} again with today's graders; {regrade(folder)['changed']:,} verdicts changed")
        store_summary(RunFolder(old.path))
