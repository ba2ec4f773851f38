"""Reads a user's question, which may be a chat."""

import re

from acts_ray.formats.messages import History, read_chat
from acts_ray.support.errors import InputError
from acts_ray.tasks.readers.row import Row
from acts_ray.tasks.user.cells import intact, intact_text

_WRITTEN_OUT = re.compile(r"""\s*\[\s*\{\s*["'](?:role|content|from|value)["']\s*:""")
_HAS_ROLE = re.compile(r"""["'](?:role|from)["']\s*:\s*["'](?:user|human)["']""", re.IGNORECASE)


def question_of(row: Row, column: str) -> tuple[History, str]:
    """Give the turns before the question, and the question. A chat may be written out as JSON or Python text."""
    chat = row.get(column)
    if isinstance(chat, str) and (_WRITTEN_OUT.match(chat) or chat.startswith("[{")) and _HAS_ROLE.search(chat):
        chat = row.literal(chat, column)
    if not isinstance(chat, list | tuple):
        if not (question := intact_text(row, chat, column)):
            raise row.fault(f"{column!r} is empty")
        return (), question
    try:
        history, question = read_chat(chat)
    except InputError as error:
        raise row.fault(f"{column!r}: {error}") from None
    for text in [*(turn.content for turn in history), question]:
        row.as_text(intact(row, text, column), column)
    return history, question
