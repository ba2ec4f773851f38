"""Follows a trace over if-then rules, forward from the facts or backward from the goal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from acts_ray.grading.steps.lines import Finding, misrecorded, past_restatement, with_updates

_SYMBOL = r"\b[A-Z]\d{0,2}\b(?!')"
_TRUE = r"(?: (?:is|are)(?: both| all)? true| holds?)?"
_AND = r"(?:,? and | ?(?:&&?|∧|\\land|\\wedge) ?)"
_ALL = rf"{_SYMBOL}(?:(?:, {_SYMBOL}){{0,8}}(?:{_AND}{_SYMBOL}){{1,8}})?"
_ARROW = (
    r"(?: ?(?:--?>|=>|[→⇒⟹]|\\(?:to|[Rr]ightarrow|implies)\b) ?"
    r"|(?:,? which| together| also)? (?:impl(?:y|ies)|leads? to|gives?|entails?)(?: that)? )"
)
_NEEDS = r"(?: ?(?:<-|←) ?| (?:needs|requires|follows from|is implied by|depends on)(?: both)? )"
_STEP = re.compile(
    rf"(?P<dead_end>\b(?i:no rule (?:starts|gives)|nothing (?:gives|implies|follows from))(?: at| with)? {_SYMBOL})"
    rf"|(?:(?P<premises>{_ALL})\)?{_ARROW}|\b[Ii]f (?P<supposed>{_ALL}){_TRUE},? then |(?P<onward>{_ARROW}))"
    rf"(?P<conclusion>{_SYMBOL})"
    rf"|(?P<wanted>{_SYMBOL}){_NEEDS}(?P<needed>{_ALL})"
)


class Rule(NamedTuple):
    premises: frozenset[str]
    conclusion: str


class Use(NamedTuple):
    rule: Rule
    backward: bool  # it is worded so
    updates: list[set[str]]


def follow(proof: Mapping[str, Any], text: str) -> Finding | None:
    problem = _Problem(proof)
    uses = list(_uses(text, problem.rule_for))
    if not uses and any(step["dead_end"] for step in _STEP.finditer(text)):
        return "chain"
    return past_restatement(uses, [use.rule for use in uses], problem.rules, problem.judge)


def _uses(text: str, rule_for: Mapping[str, Rule]) -> Iterator[Use]:
    last, end = "", -1
    for step, updates in with_updates(_STEP, text):
        if step["dead_end"] or (step["onward"] and step.start() != end):
            continue
        stated = last if step["onward"] else step["premises"] or step["supposed"] or step["needed"]
        last, end = step["conclusion"] or step["wanted"], step.end()
        rule = Rule(frozenset(re.findall(_SYMBOL, stated)), last)
        # A step may leave some premises unsaid.
        real = rule_for.get(last)
        yield Use(real if real and rule.premises <= real.premises else rule, bool(step["wanted"]), updates)


class _Problem:
    def __init__(self, proof: Mapping[str, Any]) -> None:
        listed = (rule.split() for rule in proof["rules"].split(","))
        self.rules = [Rule(frozenset(premises), conclusion) for *premises, conclusion in listed]
        self.rule_for = {rule.conclusion: rule for rule in self.rules}  # no symbol has two
        self.facts, self.goal = frozenset(proof["facts"].split()), proof["goal"]
        self.is_chain = len(self.facts) == 1
        self.tree = [self.rule_for[self.goal]]
        for rule in self.tree:
            self.tree += [self.rule_for[premise] for premise in rule.premises if premise in self.rule_for]

    def judge(self, uses: Sequence[Use]) -> Finding:
        # "The facts imply the goal" is the question or the answer, not a step.
        claim = Rule(self.facts, self.goal)
        uses = [use for use in uses if use.rule != claim or claim in self.tree]
        if not uses or uses[0].rule.conclusion != self.goal:
            return self._forward(uses)
        # A chain's trace that starts with the goal's rule has jumped there, unless it goes on backward.
        goes_on = any(use.rule.conclusion in uses[0].rule.premises for use in uses[1:2])
        return self._backward(uses) if uses[0].backward or goes_on or not self.is_chain else self._forward(uses)

    def _forward(self, uses: Sequence[Use]) -> Finding:
        relevant = set(self._from_fact() if self.is_chain else self.tree)
        known, latest = set(self.facts), self.facts
        for rule, _, updates in uses:
            if rule.premises <= known and rule.conclusion in known:
                continue  # said again, or summed up
            if self.rule_for.get(rule.conclusion) != rule:
                return "computation" if rule.premises & latest else "chain"
            if rule not in relevant:
                return "distractor"
            if not rule.premises <= known:
                return "chain"
            if misrecorded(updates, {rule.conclusion}, self.goal):
                return "computation"
            known.add(rule.conclusion)
            latest = frozenset([rule.conclusion])
        return "chain" if any(r.premises <= known and r.conclusion not in known for r in relevant) else "sound"

    def _backward(self, uses: Sequence[Use]) -> Finding:
        pending, used = {self.goal}, set()
        for rule, _, updates in uses:
            if rule in used:
                continue
            if self.rule_for.get(rule.conclusion) != rule:
                return "computation" if rule.conclusion in pending else "chain"
            if rule not in self.tree:
                return "distractor"
            if rule.conclusion not in pending:
                return "chain"
            if misrecorded(updates, set(rule.premises - self.facts), self.goal):
                return "computation"
            used.add(rule)
            pending = (pending - {rule.conclusion}) | (rule.premises - self.facts)
        return "chain" if pending and pending <= self.rule_for.keys() else "sound"

    def _from_fact(self) -> Iterator[Rule]:
        starting_at, at = {rule.premises: rule for rule in self.rules}, self.facts
        while rule := starting_at.get(at):
            yield rule
            at = frozenset([rule.conclusion])
