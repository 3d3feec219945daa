"""Turns a status into the built-in exception that a Python program expects."""

import errno
import io
import re
from typing import NoReturn

from . import _native

# In the order of their numbers in mortise/core.h.
_CODES = (
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
)
_REASONS = {
    1: "NOT_A_DIRECTORY",
    2: "IS_A_DIRECTORY",
    3: "NOT_EMPTY",
    4: "VERSION_CHANGED",
    5: "LINK_LOOP",
    6: "NO_SPACE",
    7: "CROSS_DEVICE",
    8: "OUTCOME_UNKNOWN",
    9: "DEVICE_LOST",
}
ALREADY_EXISTS = 6
FAILED_PRECONDITION = 9
NOT_A_DIRECTORY = (9, 1)


def throw(code: int, reason: int, notes: list[tuple[str, str]]) -> NoReturn:
    """The note that has no name is the message, and the rest are details."""
    details = dict(notes)
    code_name, reason_name = _CODES[code], _REASONS.get(reason)
    detail = details.get("errno", "")
    is_number = detail.isdecimal() and len(detail) < 10
    number = _native.errno_of(code, reason, int(detail) if is_number else 0)
    message = details.pop("", "") or code_name
    kind = {"UNIMPLEMENTED": io.UnsupportedOperation, "UNAVAILABLE": ConnectionError}
    error: Exception
    if code_name == "INVALID_ARGUMENT" and number == errno.EINVAL:
        error = ValueError(message)
    else:  # OSError itself picks the subclass that goes with an errno.
        error = kind.get(code_name, OSError)(number, message)
    vars(error).update(code=code_name, reason=reason_name, details=details)
    try:
        raise error
    finally:
        del error  # A cycle through this frame would keep the callers' files open.


def shown(uri: object) -> str:
    """Gives a URI for a message that is made here, and so is not blanked by the host.

    The login and the query of a URL are left out, wherever in the URI it lies.
    """
    text = re.sub(r"(?is)(https?://[^?]*\?).*", r"\1(secret)", str(uri))
    return re.sub(r"(?i)(https?://)[^/]*@", r"\1(secret)@", text)


def code_of(error: Exception) -> str | None:
    return getattr(error, "code", None)
