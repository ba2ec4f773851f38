"""Tunes with a known truth, through the referee that `acts tune` uses."""

import numpy as np

from acts_analysis.decide.referee import Referee, Rules, Sample
from acts_analysis.io.tuning import Contest, Round

ACCURACY, RISES = 0.8, 0.05  # the baseline's, and the share of its wrong answers that a candidate puts right
TROUBLES = ("none", "failures", "resumes", "repeats", "added candidates")


def contest_of(configs, order, max_loss=0.05, later=()):
    return Contest(
        model="m",
        task="t",
        baseline="baseline",
        terms={},
        order=order,
        rubrics=[],
        rounds=[Round(configs=list(configs), start=0), *later],
        max_loss=max_loss,
        cost="tokens",
    )


def referee_of(contest, **rules):
    present = {config for each in contest.rounds for config in each.configs}
    return Referee(contest, Rules(**{"expected": lambda *_: 1, "present": present, "has_labels": True} | rules))


def simulated_tune(seed, trouble="none", *, loss=0.05, candidates=20, instances=600):
    """Give the record of a tune at a tolerance of 0.05, all of whose candidates truly lose `loss`."""
    rng, copies = np.random.default_rng([seed, TROUBLES.index(trouble)]), 1 + (trouble == "repeats")
    order = [[f"{place}.{copy}" for copy in range(copies)] for place in range(instances)]
    names = [f"c{index}" for index in range(candidates)]
    later = []
    if trouble == "added candidates":
        later = [Round(configs=[f"{name}+{start}" for name in names[:5]], start=start) for start in (100, 200)]
    contest = contest_of(names, order, later=later)
    names += [config for each in later for config in each.configs]
    theirs = rng.random(instances) < ACCURACY
    falls = (loss + (1 - ACCURACY) * RISES) / ACCURACY
    right = np.c_[
        theirs, theirs[:, None] ^ (rng.random((instances, len(names))) < np.where(theirs, falls, RISES)[:, None])
    ]
    failed = np.zeros_like(right)
    if trouble == "failures":  # half of a candidate's wrong answers are failures, and the baseline fails at random
        failed = np.c_[rng.random(instances) < 0.02, ~right[:, 1:] & (rng.random(right[:, 1:].shape) < 0.5)]
    costs = [1000.0, *np.linspace(100, 900, len(names))]
    samples = [
        Sample(config, instance, 0, 0, None, None, None)
        if fails
        else Sample(config, instance, 0, 0, verdict, "a", cost)
        for place, verdicts, failures in zip(order, right.tolist(), failed.tolist(), strict=True)
        for config, verdict, fails, cost in zip(["baseline", *names], verdicts, failures, costs, strict=True)
        for instance in place
    ]
    referee = referee_of(contest)
    if trouble == "resumes":  # right answers finish first, and a kill comes before the wrong ones do
        samples.sort(key=lambda sample: not sample.correct)
        referee.add(samples[: len(samples) // 2])
        referee = referee_of(referee.result())
    referee.add(samples)
    return referee.result()


def certifies(contest):
    return any(each.loss_bound <= contest.max_loss for each in contest.standings)
