"""A stand-in, on loopback, for the service that tells an EC2 instance of its end."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        is_right = self.path == "/latest/api/token" and "X-aws-ec2-metadata-token-ttl-seconds" in self.headers
        self._reply(200 if is_right else 400, b"token")

    def do_GET(self):
        is_there = self.server.notice and self.path == "/latest/meta-data/spot/instance-action"
        has_token = self.headers["X-aws-ec2-metadata-token"] == "token"
        self._reply(401 if not has_token else 200 if is_there else 404, b'{"action": "terminate"}')

    def _reply(self, code, body):
        self.send_response(code)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def spot_service(*, notice):
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.notice = notice
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
