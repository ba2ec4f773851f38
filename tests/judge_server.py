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
    headers: dict  # by lower-case name
    body: dict
    time: float

    @property
    def authorization(self):
        return self.headers.get("authorization")

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]

    @property
    def limit(self):
        return self.body.get("max_tokens") or self.body.get("max_completion_tokens")


def token(text, top=None):
    """`top` maps the likeliest tokens to their probabilities."""
    ranked = [{"token": other, "logprob": math.log(p)} for other, p in (top or {text: 1}).items() if p > 0]
    return {"token": text, "top_logprobs": ranked}


def completion(text, top=None, *, tokens=None, finish="stop", **message):
    """With `top`, the text is one token."""
    tokens = [token(text, top)] if top else tokens
    message = {"role": "assistant", "content": text, **message}
    choice = {"message": message, "finish_reason": finish, "logprobs": tokens and {"content": tokens}}
    return Reply(body={"choices": [choice]})


def refusal(message):
    return Reply(400, {"error": {"message": message, "type": "invalid_request_error"}})


def gpt5_rules(request):
    if "max_tokens" in request.body:
        return refusal(
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    if "temperature" in request.body:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    return no_logprobs(request)


def no_logprobs(request):
    return refusal("unsupported parameter: logprobs") if request.body.get("logprobs") else None


class JudgeServer:
    """`judge` maps a prompt to the probability of the first choice, or to a Reply.

    The replies in `script` are used up first, one for each request; None there is an ordinary answer.
    With `key`, any other key gets 401. `rules` maps a request to a refusal, or to None.

    A `style` is how it writes: "letter", "bold", or after thinking that favours the other letter, in "tags" within
    the content, in a reasoning "field", or "hidden". It keeps to the request's limit on tokens.
    """

    def __init__(self, judge=lambda prompt: 0.5, *, key=None, rules=None, style="letter", logprobs=True, script=()):
        self.judge, self.key, self.rules, self.style, self.logprobs = judge, key, rules, style, logprobs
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
        if refused := self.rules and self.rules(request):
            return refused
        verdict = self.judge(request.prompt)
        return verdict if isinstance(verdict, Reply) else self._write(request, verdict)

    def _write(self, request, preference):
        top = {"A": preference, "B": 1 - preference}
        letter, other = sorted(top, key=top.get, reverse=True)
        answer, thinking = [token(letter, top)], []
        if self.style == "bold":
            answer = [token("**"), *answer, token("**")]
        elif self.style != "letter":
            thinking = [token("<think>"), *[token(other), token("\n")] * 50, token("</think>")]
        tokens = (thinking + answer)[: request.limit]
        texts = [each["token"] for each in tokens]
        start = 0 if self.style == "tags" else len(thinking)
        return completion(
            "".join(texts[start:]) or None,
            tokens=tokens if self.logprobs and request.body.get("logprobs") else None,
            finish="stop" if tokens == thinking + answer else "length",
            reasoning="".join(texts[1 : start - 1]) if self.style == "field" else None,
        )


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # the default of 5 would drop a burst of connections


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = owner.answer(Request(path=self.path, headers=headers, body=body, time=time.monotonic()))
        if reply.stall:
            owner.closing.wait()
        if reply.stall or reply.status is None:
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        headers = {"Content-Length": len(content), "Content-Type": "application/json", **reply.headers}
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
