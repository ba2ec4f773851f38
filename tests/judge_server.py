"""An OpenAI-compatible judge on loopback.

with JudgeServer(lambda prompt: 0.8) as server:
    server.script = [Reply(429, headers={"Retry-After": "1"})]
    ...  # ask server.url
    assert server.prompts == [...]
"""

import json
import math
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    status: int | None = 200  # None hangs up without a word
    body: object = ""  # text as it is, anything else as JSON
    headers: dict = field(default_factory=dict)
    stall: bool = False  # sends nothing until the server closes


@dataclass
class Request:
    path: str
    authorization: str | None
    body: dict
    time: float

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]


def completion(text, top=None):
    """A reply of one token. `top` maps the likeliest tokens to their probabilities."""
    logprobs = None
    if top is not None:
        ranked = [{"token": token, "logprob": math.log(p)} for token, p in top.items() if p > 0]
        logprobs = {"content": [{"token": text, "top_logprobs": ranked}]}
    return Reply(body={"choices": [{"message": {"role": "assistant", "content": text}, "logprobs": logprobs}]})


class JudgeServer:
    """`judge` maps a prompt to the probability of the first choice, or to a Reply.

    The replies in `script` are used up first, one for each request; None there is an ordinary answer.
    With `key`, any other key gets 401. `logprobs` is "given", "ignored" or "rejected".
    """

    def __init__(self, judge=lambda prompt: 0.5, *, key=None, logprobs="given", choices=("A", "B"), script=()):
        self.judge, self.key, self.logprobs, self.choices = judge, key, logprobs, choices
        self.script = list(script)
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            scripted = self.script.pop(0) if self.script else None
        if scripted:
            return scripted
        if request.path != "/v1/chat/completions":
            return Reply(404, {"error": {"message": "no such path"}})
        if self.key and request.authorization != f"Bearer {self.key}":
            return Reply(401, {"error": {"message": f"wrong key: {request.authorization}"}})
        wanted = request.body.get("logprobs")
        if wanted and self.logprobs == "rejected":
            return Reply(400, {"error": {"message": "unsupported parameter: logprobs"}})
        verdict = self.judge(request.prompt)
        if isinstance(verdict, Reply):
            return verdict
        top = dict(zip(self.choices, (verdict, 1 - verdict), strict=True))
        return completion(max(top, key=top.get), top if wanted and self.logprobs == "given" else None)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # the default of 5 would drop a burst of connections


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = owner.answer(Request(self.path, self.headers["Authorization"], body, time.monotonic()))
        if reply.stall:
            owner.closing.wait()
        if reply.stall or reply.status is None:
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
