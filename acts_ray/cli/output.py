"""Tables and summaries for the terminal."""

import inspect
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from acts_ray.support.progress import printable

console = Console(markup=False, highlight=False, emoji=False)
if not console.is_terminal:
    console.width = 240  # a log has no width to fit


def say(text: str = "", style: str | None = None) -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def hours(value: float) -> str:
    """Give three digits, so that a rehearsal's seconds do not read as nothing."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.001 else f"{value:.4f}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        number = index >= text_columns
        table.add_column(header, justify="right" if number else "left", no_wrap=number, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console.print(table)


def print_catalogue() -> None:
    from acts_ray.job.source import shipped_jobs
    from acts_ray.methods.registry import METHODS
    from acts_ray.support.settings import schema_of
    from acts_ray.tasks import catalogue

    tasks = ((task.name, task.description, task.grader, task.licence) for task in catalogue())
    print_table(["task", "what it is", "grader", "licence"], tasks, 4)
    say()
    methods = (
        (name, inspect.getdoc(method) or "", ", ".join(schema_of(method, skip=1).model_fields))
        for name, method in METHODS.items()
    )
    print_table(["method", "what it does", "settings"], methods, 3)
    say()
    jobs = ((name, path.read_text("utf-8").partition("\n")[0].lstrip("# ")) for name, path in shipped_jobs().items())
    print_table(["job", "what it runs"], jobs, 2)


def print_lines(lines: Iterable[tuple[str, str, str]]) -> None:
    """Each has a question, perhaps a configuration's name, and a detail."""
    for question, name, detail in lines:
        say(f"{question}: {f'{name}. ' if name else ''}{detail}")
