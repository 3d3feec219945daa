"""URLs through the Python package."""

import contextlib
import http.server
import threading

import mortise
import pytest
from mortise.fsspec import MortiseFileSystem


@contextlib.contextmanager
def site():
    """Gives its authority, and the Authorization header of each request."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n")
            self.wfile.write(b"Connection: close\r\n\r\n1\r\nx\r\n0\r\n\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
            thread.join()


def test_no_message_shows_a_password_or_a_query():
    with site() as (authority, _):
        url = f"http://me:hunter2@{authority}/a?sig=hunter2"
        files = MortiseFileSystem("http")
        with mortise.open(url, "rb", buffering=0) as file:
            for attempt in (
                lambda: file.seek(0, 2),
                lambda: file.seek(-1),
                lambda: mortise.open(url, "xb"),
                lambda: mortise.open(f"bundle://{url}!/b", "rb"),
                lambda: files.modified(url),
                lambda: files.open(url + "/", "wb"),
            ):
                with pytest.raises(Exception, match=r"\(secret\)") as caught:
                    attempt()
                assert "hunter2" not in str(caught.value)


def test_a_token_goes_to_one_origin():
    files = MortiseFileSystem("http", token="hunter2", skip_instance_cache=True)
    with site() as (first, seen_by_first), site() as (second, seen_by_second):
        for authority in (first, second, first):
            assert files.cat_file(f"http://{authority}/a") == b"x"
    assert seen_by_first == ["Bearer hunter2"] * 2
    assert seen_by_second == [None]
