"""As much of the Hub's interface as `datasets` needs, on loopback."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_FILE = re.compile(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_API = re.compile(r"/api/datasets/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+)(?:/(.+))?)?")


class HubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.refs = {}, {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def push(self, repository, folder, *tags):
        """Make the folder's files the newest commit, and give its hash."""
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        self.commits[commit] = files
        self.refs |= {(repository, name): commit for name in ("main", commit, *tags)}
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        asked = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        if found := _FILE.fullmatch(path):
            repository, kind, revision, name = found[1], "file", found[2], unquote(found[3])
        else:
            repository, kind, revision, name = _API.fullmatch(path).groups()
        if (commit := self.server.refs.get((repository, unquote(revision or "main")))) is None:
            return self._send(404, {"X-Error-Code": "RevisionNotFound"})
        files, headers = self.server.commits[commit], {"X-Repo-Commit": commit}
        if kind == "file" and name in files:
            return self._send(200, headers | {"ETag": hashlib.sha1(files[name]).hexdigest()}, files[name])
        entries = [{"type": "file", "path": key, "size": len(value), "oid": "0"} for key, value in files.items()]
        entries += [{"type": "directory", "path": key, "oid": "0"} for key in {_parent(key) for key in files} - {""}]
        if kind == "tree":
            name, is_deep = unquote(name or ""), "recursive=true" in self.path.lower()
            reply = [e for e in entries if _parent(e["path"]) == name or (is_deep and e["path"].startswith(name))]
        elif kind == "paths-info":
            reply = [entry for entry in entries if entry["path"] in asked["paths"]]
        else:
            reply = {"id": repository, "sha": commit}
        if kind == "file" or (kind == "tree" and not reply):
            return self._send(404, headers | {"X-Error-Code": "EntryNotFound"})
        return self._send(200, headers, json.dumps(reply).encode())

    do_HEAD = do_POST = do_GET

    def _send(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


def _parent(path):
    return path.rpartition("/")[0]
