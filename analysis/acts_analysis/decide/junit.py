"""A verdict as JUnit XML. A regression is a failure, and what could not be tested is an error."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

from acts_analysis.decide.gate import name_test
from acts_analysis.decide.nights import StoredCheck, StoredVerdict
from acts_analysis.decide.verdict_text import FIRST_NIGHT, describe_change, visible

_Kind = Literal["failure", "error", "skipped"]
_COUNTS: dict[_Kind, str] = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class _Case(NamedTuple):
    name: str
    kind: _Kind | None = None
    messages: Sequence[str] = ()
    output: str = ""


def to_junit(verdict: StoredVerdict | None, title: str, errors: Sequence[str] = ()) -> str:
    """`errors` are the command's own, such as the one that kept it from reaching a verdict."""
    suites = {"run": [_Case("the run finished", "error" if errors else None, errors)]}
    if verdict:
        complete = _Case("the samples have verdicts", "error" if verdict.faults else None, verdict.faults)
        suites["run"] += _as_accepted([complete], verdict)
        if not verdict.checks and verdict.outcome == "passed":
            suites["run"].append(_Case("comparison", "skipped", [FIRST_NIGHT]))
        for check in verdict.checks:
            suites[f"against {check.role or 'the old run'}"] = _as_accepted(list(_cases(check, verdict)), verdict)
    everything = [case for cases in suites.values() for case in cases]
    root = ElementTree.Element("testsuites", {"name": visible(title), **_counts(everything)})
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", {"name": name, **_counts(cases)})
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", classname=name, name=visible(case.name))
            if case.kind:
                result = ElementTree.SubElement(element, case.kind, message=visible("; ".join(case.messages)))
                result.text = "\n".join(map(visible, case.messages))
            if case.output:
                ElementTree.SubElement(element, "system-out").text = case.output
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cases(check: StoredCheck, verdict: StoredVerdict) -> Iterator[_Case]:
    rows = [*check.pooled, *check.comparisons]
    told = {text for row in rows for text in row.get("findings", ())}
    gaps = [gap for gap in check.gaps if gap not in told]
    yield _Case("the runs can be compared", "error" if gaps else None, gaps)
    if not verdict.faults and (others := [text for text in check.regressions if text not in told]):
        yield _Case("no regression", "failure", others)
    for row in rows:
        yield _Case(name_test(row), *_result(row, check, verdict), describe_change(row))
    for row in check.unpaired:
        yield _Case(name_test(row), "skipped", [f"not compared, since {row['reason']}"])


def _result(row: dict[str, Any], check: StoredCheck, verdict: StoredVerdict) -> tuple[_Kind | None, Sequence[str]]:
    if verdict.faults:
        return "error", [f"not tested, since {verdict.faults[0]}"]
    if findings := row.get("findings"):
        return "error" if set(findings).isdisjoint(check.regressions) else "failure", findings
    return (None, []) if row["testable"] else ("skipped", ["too few instances for any drop to be significant"])


def _as_accepted(cases: list[_Case], verdict: StoredVerdict) -> list[_Case]:
    """An accepted night exits 0, so what it failed neither fails nor passes."""
    return [
        case._replace(kind="skipped", messages=[f"accepted: {text}" for text in case.messages])
        if verdict.accepted and case.kind in ("failure", "error")
        else case
        for case in cases
    ]


def _counts(cases: Sequence[_Case]) -> dict[str, str]:
    counts = {name: sum(case.kind == kind for case in cases) for kind, name in _COUNTS.items()}
    return {name: str(count) for name, count in ({"tests": len(cases)} | counts).items()}
