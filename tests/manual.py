"""The README and the pages of docs/, with their examples as a reader would copy them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.S | re.M)


def command_lines(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]


def commands(page):
    """The arguments of each `acts` command."""
    return [line[1:] for block in blocks("sh", page) for line in command_lines(block) if line[:1] == ["acts"]]


def readme_command(name):
    (command,) = (command for command in commands("README.md") if command[0] == name)
    return command


def save_files(page, folder):
    """Write each block that the page asks its reader to save."""
    for name, text in re.findall(r"[Ss]ave\s+this\s+as\s+`(\S+)`:\n\n```\w+\n(.*?)^```", PAGES[page], re.S | re.M):
        (folder / name).write_text(text, "utf-8")
