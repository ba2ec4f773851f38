"""A small HTTP server for the mocks, with the faults that real ones have."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

from clusters.nodes import free_port


@dataclass
class Call:
    path: str
    headers: dict  # by lower-case name
    body: dict | None
    events: int = 0  # that were sent
    aborted: bool = False  # the client closed the stream


@dataclass
class Answer:
    """`body` is JSON, or text, or else an iterator of a stream's events."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_after: int | None = None  # events; the connection is then dropped


def error(status, message, **headers):
    return Answer({"error": {"message": message, "code": status}}, status, headers)


class Loopback:
    """A subclass answers. `fault(call, answer)` may give another answer in place of that to a request that decodes."""

    model, decoding_path = "", ""

    def __init__(self, *, key=None, fault=None):
        self.key, self.fault, self.calls = key, fault, []
        self.in_flight = self.most_in_flight = 0
        self._port, self._lock, self._sockets = free_port(), threading.Lock(), set()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def decodes(self):
        return [call for call in self.calls if call.path == self.decoding_path]

    def entry(self, **keys):
        return {"id": self.model, "engine": "server", "url": self.url} | keys

    def start(self):
        self._server = _Server(("127.0.0.1", self._port), _Handler)
        self._server.owner = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def kill(self):
        self._server.shutdown()
        self._server.server_close()
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def answer(self, call):
        raise NotImplementedError

    def _answer(self, call):
        self.calls.append(call)
        if self.key and (given := call.headers.get("authorization")) != f"Bearer {self.key}":
            return error(401, f"wrong key: {given}")
        answer = self.answer(call)
        return (self.fault and call.path == self.decoding_path and self.fault(call, answer)) or answer

    def _count(self, change):
        with self._lock:
            self.in_flight += change
            self.most_in_flight = max(self.most_in_flight, self.in_flight)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients hang up, and a test sees any other fault in what it is sent."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        self.server.owner._sockets.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.owner._sockets.discard(self.connection)

    def do_POST(self):
        owner, content = self.server.owner, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(path=self.path, headers=headers, body=json.loads(content) if content else None)
        answer = owner._answer(call)
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        if isinstance(answer.body, dict | str):
            content = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        else:
            self._stream(call, answer)

    do_GET = do_POST

    def _stream(self, call, answer):
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.server.owner._count(1)
        try:
            for event in islice(answer.body, answer.cut_after):
                self._chunk(f"data: {json.dumps(event, ensure_ascii=False)}\n\n")
                call.events += 1
        except OSError:
            call.aborted = True
        finally:
            self.server.owner._count(-1)
        if call.aborted or answer.cut_after is not None:
            self.close_connection = True
        else:
            self._chunk("data: [DONE]\n\n")
            self._chunk("")

    def _chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def log_message(self, *_):
        pass
