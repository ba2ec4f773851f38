"""Takes the marks out of worked solutions."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


def unbox(solution: str) -> tuple[str, list[str]]:
    """The solution with its boxes opened, and what they held."""
    prose, answers, position = "", [], 0
    while box := _BOX.search(solution, position):
        start = box.end()
        if solution.startswith("{", start):
            depth, end = 0, None
            for brace in _BRACE.finditer(solution, start):
                depth += {"{": 1, "}": -1}.get(brace[0], 0)
                if not depth:
                    end = brace.end()
                    break
            if end is None:
                break
            answer = solution[start + 1 : end - 1]
        else:  # `$\boxed 2$`
            answer = solution[start:].partition("$")[0]
            end = start + len(answer)
        prose += solution[position : box.start()]
        prose += (" " if prose[-1:].isalpha() else "") + answer  # `\approx\boxed{x}` must not become `\approxx`
        answers.append(answer.strip())
        position = end
    return prose + solution[position:], answers


def without_calculator(working: str) -> str:
    """The working less the marks that GSM8K puts around each calculation."""
    return re.sub(r"<<[^<>]*>>", "", working).strip()
