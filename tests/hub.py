"""File servers on loopback for the real clients to download from: a plain one, and enough of the Hugging Face hub."""

import base64
import hashlib
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit


class Files(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.routes, self.asked = f"http://127.0.0.1:{self.server_port}", {}, []
        self.sent = []  # each body's path and first byte
        self.cuts = {}  # by path: how many more times to hang up halfway
        self.login = None  # "user:password", taken from wget alone, as PhysioNet does
        self.ranges = True

    def serve(self, path, data, commit=None):
        self.routes[path] = (data, commit)


class Hub(Files):
    def add(self, repo, kind, files, commit="c" * 40):
        info = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        tree = [_listing(name, data) for name, data in files.items()]
        api = {"": info, "/revision/main": info, f"/revision/{commit}": info, f"/tree/{commit}": tree}
        for path, body in api.items():
            self.serve(f"/api/{kind}s/{repo}{path}", json.dumps(body).encode(), commit)
        for name, data in files.items():
            self.serve(f"{'/datasets' if kind == 'dataset' else ''}/{repo}/resolve/{commit}/{name}", data, commit)
        return commit


def _listing(name, data):
    """Git knows a large file only by a pointer to it."""
    large = name.endswith((".parquet", ".zip", ".safetensors"))
    blob = b"a pointer" if large else data
    oid = hashlib.sha1(b"blob %d\0" % len(blob) + blob).hexdigest()
    lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": len(blob)}
    return {"type": "file", "path": name, "size": len(data), "oid": oid} | ({"lfs": lfs} if large else {})


@contextmanager
def running(server):
    with server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.route = unquote(urlsplit(self.path).path)
        self.server.asked.append(self.route)
        body, commit = self.server.routes.get(self.route, (None, None))
        self.start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0]) if self.server.ranges else 0
        status = self._refusal(body) or (206 if self.start else 200)
        headers = {"WWW-Authenticate": 'Basic realm="files"'} if status == 401 else {}
        if status < 400:
            headers["ETag"] = hashlib.sha1(body).hexdigest()
            headers |= {"X-Repo-Commit": commit} if commit else {}
            headers |= {"Content-Range": f"bytes {self.start}-{len(body) - 1}/{len(body)}"} if self.start else {}
        body = body[self.start :] if status < 400 else b""
        self.send_response(status)
        self.send_header("Connection", "close")  # or wget may ask again on a closing socket, and lose a try
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def _refusal(self, body):
        if login := self.server.login:
            if not self.headers.get("User-Agent", "").startswith("Wget/"):
                return 403
            if self.headers.get("Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}":
                return 401
        return 404 if body is None else 416 if self.start and self.start >= len(body) else None

    def do_GET(self):
        if body := self.do_HEAD():
            self.server.sent.append((self.route, self.start))
            if self.server.cuts.get(self.route):
                self.server.cuts[self.route] -= 1
                body = body[: len(body) // 2]
            self.wfile.write(body)

    def log_message(self, *_):
        pass
