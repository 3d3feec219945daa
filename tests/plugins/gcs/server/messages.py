"""Requests, responses and errors, whether they travel alone or in a batch."""

import json
import re
from dataclasses import dataclass, field
from http.client import responses
from urllib.parse import unquote

PHRASES = responses | {308: "Resume Incomplete", 499: "Client Closed Request"}


@dataclass
class Response:
    """A dict as the body is sent as JSON, after `fields` has been applied."""

    status: int
    body: dict | list | bytes | memoryview = b""
    headers: dict = field(default_factory=dict)

    def encode(self):
        """Returns the head and the body as they are sent."""
        body, headers = self.body, dict(self.headers)
        if isinstance(body, dict | list):
            body = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            headers["Content-Type"] = "application/json; charset=UTF-8"
        if self.status in (204, 304):
            body = b""
        elif "Transfer-Encoding" in headers:
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        else:
            headers["Content-Length"] = len(body)
        head = f"HTTP/1.1 {self.status} {PHRASES[self.status]}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"{head}\r\n".encode(), body


class ApiError(Exception):
    def __init__(self, status, reason, message, headers=None):
        super().__init__(message)
        detail = {"domain": "global", "reason": reason, "message": message}
        error = {"code": status, "message": message, "errors": [detail]}
        self.response = Response(status, {"error": error}, headers or {})


def invalid(message):
    return ApiError(400, "invalid", message)


def required(what):
    return ApiError(400, "required", f"Required: {what}")


def natural(value, what):
    """Parses an int64 that may not be negative. None stays None."""
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,19}", str(value)) or int(value) >= 1 << 63:
        raise invalid(f"Invalid value for {what}: {value!r}")
    return int(value)


def percent_decode(text):
    if re.search(r"%(?![0-9A-Fa-f]{2})", text):
        raise invalid(f"Malformed percent-encoding: {text}")
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise invalid(f"Not UTF-8: {text}") from None


def parse_headers(lines):
    """Names come back in lower case, and repeated headers joined by commas."""
    headers = {}
    for line in lines:
        name, colon, value = line.decode(errors="replace").partition(":")
        if not colon:
            raise invalid(f"Malformed header: {name!r}")
        name, value = name.lower(), value.strip()
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


def parse_json(headers, body):
    """An empty body counts as an empty object."""
    if not body:
        return {}
    if not headers.get("content-type", "").startswith("application/json"):
        raise ApiError(400, "badContent", "The body must be application/json.")
    try:
        document = json.loads(body.decode())
        # An escaped lone surrogate parses, but is not Unicode text.
        json.dumps(document, ensure_ascii=False).encode()
    except ValueError as error:
        raise ApiError(400, "parseError", f"Parse error: {error}") from None
    if not isinstance(document, dict):
        raise ApiError(400, "parseError", "The body must be a JSON object.")
    return document


class Request:
    """`path` stays percent-encoded, so that %2F differs from a slash."""

    def __init__(self, line, headers, body):
        match = re.fullmatch(rb'([A-Z]+) (?:http://[^/]+)?(/[!"$-~]*) HTTP/1\.1', line)
        if not match:
            raise invalid(f"Malformed request line: {line!r}")
        self.method, self.target = match[1].decode(), match[2].decode()
        self.path, _, query = self.target.partition("?")
        self.headers, self.body, self.query = headers, body, {}
        for pair in filter(None, query.replace("+", " ").split("&")):
            name, _, value = map(percent_decode, pair.partition("="))
            if name in self.query:
                raise invalid(f"Repeated parameter: {name}")
            self.query[name] = value

    def number(self, name):
        return natural(self.query.get(name), name)

    def json(self):
        return parse_json(self.headers, self.body)
