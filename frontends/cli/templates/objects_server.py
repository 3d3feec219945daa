"""An object store in memory, on loopback, for tests: python3 server.py COMMAND...

It serves while the command runs. {server} in the command stands for its HOST:PORT.
"""

import re
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote

# The content, the time and the version of each object, by "/BUCKET/KEY".
objects: dict[str, tuple[bytes, int, str]] = {}
lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, format: str, *args: object) -> None:
        """Says nothing of the requests that the relay cuts short."""

    def reply(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content_Length": str(len(body))}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if query:
            return self.list(unquote(path), dict(parse_qsl(query)))
        if (found := objects.get(unquote(path))) is None:
            return self.reply(404)
        content, seconds, version = found
        date = self.date_time_string(seconds)
        about = {"ETag": f'"{version}"', "Last_Modified": date}
        if not (asked := re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            return self.reply(200, content, **about)
        first, last = map(int, asked.groups())
        if not (part := content[first : last + 1]):
            return self.reply(416, b"", Content_Range=f"bytes */{len(content)}")
        span = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
        self.reply(206, part, Content_Range=span, **about)

    def list(self, root: str, query: dict[str, str]) -> None:
        prefix, after = root + query.get("prefix", ""), query.get("after", "")
        found = sorted(
            f"{quote(path.removeprefix(root))} {len(content)} {seconds} {version}\n"
            for path, (content, seconds, version) in objects.copy().items()
            if path.startswith(prefix) and quote(path.removeprefix(root)) > after
        )
        page = found[: int(query.get("most", 1000))]
        last = page[-1].split()[0] if page != found else ""
        self.reply(200, "".join(page).encode(), X_Next=last)

    def do_PUT(self) -> None:
        path, version = unquote(self.path), uuid.uuid4().hex
        content = self.rfile.read(size := int(self.headers["Content-Length"] or -1))
        with lock:
            status = 200 if len(content) == size else 400  # Never store a part.
            if status == 200:
                objects[path] = content, int(time.time()), version
        self.reply(status, b"", ETag=f'"{version}"')

    def do_DELETE(self) -> None:
        self.reply(200 if objects.pop(unquote(self.path), None) else 404)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(error := sys.exc_info()[1], ConnectionError):
            print(f"server.py: {error!r}", file=sys.stderr)


server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
address = f"127.0.0.1:{server.server_port}"
sys.exit(subprocess.call([word.replace("{server}", address) for word in sys.argv[1:]]))
