"""Nested modular arithmetic."""

from collections.abc import Sequence
from math import gcd

from pydantic import Field

from acts_ray.tasks.generated.generator import STATE_NAMES, Draws, GeneratedEntry, generator
from acts_ray.tasks.task import Instance, Step, TaskInfo

VALUE, MODULUS = STATE_NAMES["modarith"]


class ModArithEntry(GeneratedEntry):
    depth: int = Field(4, ge=1, le=256)
    modulus: int = Field(17, ge=2, le=10_000)


class ModArith:
    """Problems are built backward from their answer.

    Every step can be undone, since factors are coprime to the modulus. So each answer has equally many problems, and
    no step wipes out the ones before it, as a product with zero would: a problem is as deep as it looks.
    """

    grader = "number"

    def __init__(self, entry: ModArithEntry) -> None:
        self.depth, self.modulus = entry.depth, entry.modulus
        operands = range(1, self.modulus)
        self.steps = [(sign, operand) for sign in "+-" for operand in operands]
        self.steps += [("*", operand) for operand in operands[1:] if gcd(operand, self.modulus) == 1]
        self.answers: Sequence[str] = [str(value) for value in range(self.modulus)]
        self.per_answer = len(self.steps) ** self.depth
        self.branching = len({sign for sign, _ in self.steps})

    def make(self, answer: str, draws: Draws) -> Instance:
        modulus, after = self.modulus, int(answer)
        steps = [draws.choice(self.steps) for _ in range(self.depth)]
        lines, trace = [], []
        for sign, operand in reversed(steps):
            if sign == "*":
                before = after * pow(operand, -1, modulus) % modulus
                exact = before * operand
            else:
                change = operand if sign == "+" else -operand
                before = (after - change) % modulus
                exact = before + change
            lines.append(f"{before} {sign} {operand} = {exact}, and {exact} mod {modulus} = {after}.")
            trace.append(Step(f"{before}{sign}{operand}={exact}, mod {modulus} is {after}", VALUE, str(after)))
            after = before
        operations = [f"{sign}{operand}" for sign, operand in steps]
        expression = "(" * self.depth + str(after) + "".join(f" {sign} {operand})" for sign, operand in steps)
        return Instance(
            id="",
            question=f"What is {expression} mod {modulus}?",
            gold=answer,
            solution="\n".join(reversed(lines)),
            meta={"depth": self.depth, "branching": self.branching, "modulus": modulus},
            layout=(f"START={after}", f"OPS=[{', '.join(operations)}]", f"GOAL=apply OPS in order, mod {modulus}"),
            state={VALUE: str(after), MODULUS: str(modulus)},
            steps=trace[::-1],
            proof={"kind": "arithmetic", "start": after, "operations": " ".join(operations), "modulus": modulus},
        )


_INFO = TaskInfo(
    name="modarith",
    description="Nested modular arithmetic of a chosen depth",
    grader="number",
    source="generated",
    licence="none needed",
)
BUILTINS = [generator(_INFO, ModArithEntry, ModArith)]
