"""Serves a live page, and any of its samples, to a browser on this machine."""

import json
import secrets
import traceback
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from acts_analysis.io.locations import Location
from acts_analysis.report.finder import Query
from acts_analysis.report.live import LivePage
from acts_analysis.support.errors import AnalysisError

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
_TEXT = "text/plain; charset=utf-8"


class Reply(NamedTuple):
    content: bytes
    kind: str = _TEXT
    status: HTTPStatus = HTTPStatus.OK


class Viewer(ThreadingHTTPServer):
    """Other users of the machine, and pages of other sites, can reach loopback. So every path starts with a secret."""

    def __init__(self, live: LivePage, port: int, is_running: Callable[[Location], bool]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self._live, self._is_running, self._secret = live, is_running, secrets.token_urlsafe(16)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self._secret}/"

    def reply(self, target: str) -> Reply:
        parts = urlsplit(target)
        secret, slash, name = parts.path.removeprefix("/").partition("/")
        if not (slash and secrets.compare_digest(secret.encode(), self._secret.encode())):
            return Reply(b"Open the whole address that `acts view` printed.", status=HTTPStatus.FORBIDDEN)
        try:
            return self._found(name, dict(parse_qsl(parts.query))) or Reply(b"Not found.", status=HTTPStatus.NOT_FOUND)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'The query'}: {first['msg']}"
            return Reply(cause.encode(), status=HTTPStatus.BAD_REQUEST)
        except AnalysisError as error:
            return Reply(str(error).encode(errors="replace"), status=HTTPStatus.SERVICE_UNAVAILABLE)

    def _found(self, name: str, given: dict[str, str]) -> Reply | None:
        edition = self._live.edition
        if not name:
            return Reply(edition.html, "text/html; charset=utf-8")
        if name == "status":
            return _json(self._status())
        if name == "samples":
            return _json(edition.finder.search(Query.model_validate_json(given.get("query", "{}"))))
        if name == "sample":
            return _json(edition.finder.open(given.get("id", "")))
        if name in edition.page.texts:
            return Reply(edition.page.texts[name])
        drawing = edition.page.drawings.get(name.removesuffix(".pdf"))
        return Reply(drawing.pdf, "application/pdf") if drawing else None

    def _status(self) -> dict[str, object]:
        edition = self._live.edition
        runs = [(each.path, each.rows, each.manifest) for each in edition.data.results.sources if each.manifest]
        is_running = any(self._is_running(path) for path, _, _ in runs if path)
        is_race = any(manifest.contests for _, _, manifest in runs)  # which drops policies, and so ends early
        return {
            "version": edition.version,
            "is_running": is_running,
            "is_behind": self._live.follow(is_running=is_running) or edition is not self._live.edition,
            "stored": sum(rows for _, rows, _ in runs),
            "planned": None if is_race else sum(manifest.samples_planned for _, _, manifest in runs),
            "error": self._live.error,
        }


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        try:
            reply = self.server.reply(self.path)
        except Exception:
            traceback.print_exc()
            reply = Reply(b"The viewer failed; its terminal says why.", status=HTTPStatus.INTERNAL_SERVER_ERROR)
        with suppress(ConnectionError):  # the reader has gone on
            self.send_response(reply.status)
            for name, value in {**_HEADERS, "Content-Type": reply.kind, "Content-Length": len(reply.content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.content)

    def log_message(self, format: str, *args: object) -> None:
        """A log of requests would hold the secret."""


def _json(content: object) -> Reply:
    return Reply(json.dumps(content, allow_nan=False).encode(), "application/json")
