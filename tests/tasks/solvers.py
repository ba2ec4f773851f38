"""Reads generated questions back from their text and solves them, sharing no code with the generators."""

import re
from itertools import accumulate

PAIRS = ("()", "[]", "{}", "<>")


def read_rules(question):
    body, goal = re.fullmatch(r"(.*)\. Does (\w+) follow\? Answer yes or no\.", question).groups()
    *rules, facts = body.split(". ")
    sides = (re.split(" impl(?:y|ies) ", rule) for rule in rules)
    return [(left.split(" and "), right) for left, right in sides], re.findall(r"[A-Z]\d*", facts), goal


def read_rule_lists(layout):
    rules, facts, goal = re.fullmatch(
        r"RULES=\[(.*)\]\nFACTS=\[(.*)\]\nGOAL=(\w+) follows, yes or no\?", "\n".join(layout)
    ).groups()
    sides = (rule.split(" -> ") for rule in rules.split(", "))
    return [(left.split(" & "), right) for left, right in sides], facts.split(", "), goal


def rounds_to_derive(rules, facts):
    """Forward chaining: each symbol that follows, with the height of its shortest proof."""
    known = dict.fromkeys(facts, 0)
    while new := {head for premises, head in rules if head not in known and known.keys() >= set(premises)}:
        known |= dict.fromkeys(new, max(known.values()) + 1)
    return known


def read_relations(question):
    facts, query = re.fullmatch(r"(.*)\. Do the facts show that (.*)\? Answer yes or no\.", question).groups()
    return _relations(facts.split(". "), query)


def read_relation_lists(layout):
    facts, query = re.fullmatch(r"FACTS=\[(.*)\]\nGOAL=FACTS show (.*), yes or no\?", "\n".join(layout)).groups()
    return _relations(facts.split(", "), query)


def _relations(facts, query):
    start, *hops, goal = re.split("'s | is ", query)
    return [tuple(re.split("'s | is ", fact)) for fact in facts], start, hops, goal


def reached(facts, start, hops):
    people = {start}
    for hop in hops:
        people = {other for owner, relation, other in facts if owner in people and relation == hop}
    return people


def routes(facts, start, goal, seen=()):
    """Every list of facts that leads from one person to another, by any relations."""
    if start == goal:
        return [[]]
    onward = (fact for fact in facts if fact[0] == start and fact[2] not in seen)
    return [[fact, *rest] for fact in onward for rest in routes(facts, fact[2], goal, (*seen, start))]


def read_brackets(question):
    return "".join(question.splitlines()[1].split())


def unmatched(brackets):
    """What is left once adjacent pairs are struck out, again and again."""
    while pair := next((pair for pair in PAIRS if pair in brackets), None):
        brackets = brackets.replace(pair, "")
    return brackets


def heights(brackets):
    return list(accumulate(1 if bracket in "([{<" else -1 for bracket in brackets))
