"""HTTP/1.1 framing. A request has no effect until all of it has arrived."""

import contextlib
import re
import socketserver
import threading
import traceback

import batch
import routes
from messages import ApiError, Request, invalid, natural, parse_headers
from store import Store


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        # A client may die at any byte.
        with contextlib.suppress(EOFError, OSError):
            try:
                while self.exchange():
                    pass
            except ApiError as error:
                # The start of the next request is unknown.
                error.response.headers["Connection"] = "close"
                self.wfile.write(b"".join(error.response.encode()))

    def exchange(self):
        """Answers one request, and returns whether another may follow."""
        line = self.read_line()
        headers = parse_headers(iter(self.read_line, b""))
        if headers.get("expect", "").lower() == "100-continue":
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.read_body(line, headers)
        head, body = self.server.answer(line, headers, body).encode()
        self.wfile.write(head)
        if body and not line.startswith(b"HEAD "):
            self.wfile.write(body)
        return headers.get("connection", "").lower() != "close"

    def read_body(self, line, headers):
        if headers.get("transfer-encoding") == "chunked":
            return b"".join(iter(self.read_chunk, b""))
        if "content-length" not in headers and line.startswith((b"POST ", b"PUT ")):
            raise ApiError(411, "lengthRequired", "Content-Length is required.")
        return self.read(natural(headers.get("content-length", 0), "Content-Length"))

    def read_chunk(self):
        size = self.read_line()
        if not re.fullmatch(rb"[0-9A-Fa-f]{1,8}", size):
            raise invalid(f"Malformed chunk size: {size!r}")
        chunk = self.read(int(size, 16))
        if self.read_line():
            raise invalid("A chunk is longer than its stated size.")
        return chunk

    def read_line(self):
        line = self.rfile.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line.rstrip(b"\r\n")

    def read(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise EOFError
        return data


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Connection)
        self.store = Store()
        # Makes each call atomic. It is never held while a socket is waited on.
        self.lock = threading.Lock()

    def answer(self, line, headers, body):
        try:
            request = Request(line, headers, body)
            is_batch = (request.method, request.path) == ("POST", "/batch/storage/v1")
            with self.lock:
                return (batch.run if is_batch else routes.call)(self.store, request)
        except ApiError as error:
            return error.response
        except Exception:  # noqa: BLE001
            # The server prints nothing, so its own bugs go to the failing test.
            return ApiError(500, "internalError", traceback.format_exc()).response
