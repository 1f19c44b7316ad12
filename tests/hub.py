"""Enough of the Hugging Face hub, on loopback, for the real client to download from."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.routes, self.asked = f"http://127.0.0.1:{self.server_port}", {}, []

    def add(self, repo, kind, files, commit="c" * 40):
        info = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        tree = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        api = {"": info, "/revision/main": info, f"/revision/{commit}": info, f"/tree/{commit}": tree}
        self.routes |= {f"/api/{kind}s/{repo}{path}": (json.dumps(body).encode(), commit) for path, body in api.items()}
        prefix = "/datasets" if kind == "dataset" else ""
        self.routes |= {f"{prefix}/{repo}/resolve/{commit}/{name}": (data, commit) for name, data in files.items()}
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append(path)
        body, commit = self.server.routes.get(path, (b"", None))
        self.send_response(200 if commit else 404)
        for name, value in {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest()}.items():
            self.send_header(name, str(value))
        if commit:
            self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
