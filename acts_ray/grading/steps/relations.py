"""Follows a trace that hops from person to person."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from acts_ray.grading.steps.lines import Finding, misrecorded, past_restatement, with_updates

_NAME = r"\b(?!(?:The|This|That|It|There|Here|Who|What|Let|Not|None|Unknown)\b)[A-Z][a-z]{1,15}\b"
_HOPS = r"(?:(?:'s |\.)[a-z]{1,15}\b){1,40}"
_IS = r"(?: is(?: indeed| also)? | ?(?:=|->|→) ?|: )"
_UNKNOWN = r"(?i:not (?:given|stated|known|mentioned|listed|specified)|unknown|none)\b"
_STEP = re.compile(
    rf"(?:(?P<owner>{_NAME})(?P<hops>{_HOPS})|\b(?P<hop>[a-z]{{1,15}}) of (?P<of>{_NAME}))"
    rf"{_IS}(?:(?P<other>{_NAME})(?!'s)|{_UNKNOWN})"
    rf"|(?P<first>{_NAME}) is (?:(?P<whose>{_NAME})(?P<roles>{_HOPS})|the (?P<role>[a-z]{{1,15}}) of (?P<to>{_NAME}))"
)


class Claim(NamedTuple):
    owner: str
    hops: tuple[str, ...]
    other: str | None  # None: it is said not to be given


def follow(proof: Mapping[str, Any], text: str) -> Finding | None:
    problem = _Problem(proof)
    steps = [(claim, updates) for claim, updates in _claims(text) if claim != problem.query]
    return past_restatement(steps, [claim for claim, _ in steps], problem.facts, problem.judge)


def _claims(text: str) -> Iterator[tuple[Claim, list[set[str]]]]:
    for step, updates in with_updates(_STEP, text):
        owner = step["owner"] or step["of"] or step["whose"] or step["to"]
        hops = step["hops"] or step["hop"] or step["roles"] or step["role"]
        yield Claim(owner, tuple(re.findall("[a-z]+", hops.replace("'s", ""))), step["other"] or step["first"]), updates


class _Problem:
    def __init__(self, proof: Mapping[str, Any]) -> None:
        listed = (fact.split() for fact in proof["facts"].split(","))
        self.facts = [Claim(owner, (relation,), other) for owner, relation, other in listed]
        start, *asked, self.goal = proof["query"]
        self.query = Claim(start, tuple(asked), self.goal)
        lookup: dict[tuple[object, ...], str | None] = {(fact.owner, *fact.hops): fact.other for fact in self.facts}
        self.walk: list[str | None] = [start]  # None from the hop that is not given
        for relation in asked:
            self.walk.append(lookup.get((self.walk[-1], relation)))
        self.last = self.walk.index(None) if None in self.walk else len(asked)
        # No irrelevant fact leads to the path, so it can be walked back from its end.
        leading_to, person = {fact.other: fact for fact in self.facts}, self.goal
        self.path = []
        for _ in asked:
            self.path.append(leading_to[person])
            person = self.path[-1].owner

    def judge(self, steps: Sequence[tuple[Claim, list[set[str]]]]) -> Finding:
        done = 0
        for claim, updates in steps:
            start = self.walk.index(claim.owner) if claim.owner in self.walk[: done + 1] else -1
            end = start + len(claim.hops)
            if start < 0 or claim.hops != self.query.hops[start:end]:
                return "distractor" if claim in self.facts and claim not in self.path else "chain"
            if claim.other != self.walk[end]:
                # Giving up, or guessing at several hops at once, is losing track.
                return "computation" if claim.other and end <= done + 1 else "chain"
            if claim.other and misrecorded(updates, {claim.other}, self.goal):
                return "computation"
            done = max(done, end)
        return "sound" if done >= self.last else "chain"
