"""A mirror of the hub on this machine, with the faults that real ones have."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0ffee" + "0" * 34


class Mirror(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.url = files, f"http://127.0.0.1:{self.server_port}"
        self.paths, self.sent = [], 0
        self.honours_ranges = True
        self.longest_answer = None  # The connection breaks after this many bytes.
        self.allowance = float("inf")  # The same, counted over all answers.
        self.shift = 0  # Of a range, from where it was asked for.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server, self.path.partition("?")[0]
        mirror.paths.append(path)
        if path.startswith("/api/") and "xet" not in path:
            return self._answer(200, {}, json.dumps(self._listing(path)).encode())
        if "/resolve/" not in path or (content := mirror.files.get(path.split("/")[-1])) is None:
            return self._answer(404, {}, b"")
        digest = hashlib.sha256(content).hexdigest()
        headers = {
            "ETag": f'"{digest}"',
            "X-Repo-Commit": COMMIT,
            # Mirrors pass these on, and they send the hub's client to the Xet service.
            "X-Xet-Hash": digest,
            "X-Xet-Refresh-Route": f"{mirror.url}/api/xet-read-token",
        }
        status, asked = 200, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if asked and mirror.honours_ranges:
            first, last = int(asked[1]) + mirror.shift, int(asked[2])
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            status, content = 206, content[first : last + 1]
        limit = min(mirror.longest_answer or len(content), len(content), mirror.allowance)
        if self.command == "GET":
            mirror.sent, mirror.allowance = mirror.sent + limit, mirror.allowance - limit
        return self._answer(status, headers, content, limit)

    do_HEAD = do_GET

    def _listing(self, path):
        files = self.server.files
        if "/tree/" in path:
            return [
                {"type": "file", "path": n, "size": len(files[n]), "oid": COMMIT} for n in files
            ]
        return {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}

    def _answer(self, status, headers, content, limit=None):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(content)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(content[:limit])

    def log_message(self, *_):
        pass


@contextmanager
def serve_mirror(files):
    with Mirror(files) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.005], daemon=True).start()
        yield mirror
        mirror.shutdown()
