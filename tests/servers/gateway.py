"""Stands before a real server, and hides some of what it can do."""

import json

import httpx

from servers.loopback import Answer, Loopback, error


class Gateway(Loopback):
    """It passes on only the `paths` that are given, and no request's `without` fields."""

    def __init__(self, server, *, paths, without=(), **settings):
        super().__init__(**settings)
        self.server, self.model, self.paths, self.without = server, server.model, paths, without

    def entry(self, **keys):
        return self.server.entry(url=self.url, **keys)

    def answer(self, call):
        if call.path not in self.paths:
            return error(404, "no such path")
        body = call.body and {key: value for key, value in call.body.items() if key not in self.without}
        reply = httpx.request(
            "POST" if body else "GET",
            self.server.url + call.path,
            json=body,
            headers={"Authorization": call.headers["authorization"]},
            timeout=120,
            trust_env=False,
        )
        if "event-stream" not in reply.headers["content-type"]:
            return Answer(reply.json(), reply.status_code)
        return Answer(json.loads(line[6:]) for line in reply.text.split("\n") if line.startswith("data: {"))
