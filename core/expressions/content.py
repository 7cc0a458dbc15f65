"""Binary and XML values, which travel as `{"$content-type": ..., "$content": base64}`."""

from base64 import b64decode, b64encode
from typing import Any

from rerail.core.expressions.errors import ExpressionError
from rerail.core.expressions.limits import check_length

BINARY = "application/octet-stream"
XML = "application/xml;charset=utf-8"

_NO_WHITESPACE = str.maketrans("", "", " \t\r\n")
# The encodings that .NET always has. Python's other codecs include some that are no character sets at all.
_CHARSETS = {
    "utf-8": "utf-8",
    "utf-16": "utf-16-le",
    "utf-16le": "utf-16-le",
    "utf-16be": "utf-16-be",
    "utf-32": "utf-32-le",
    "us-ascii": "ascii",
    "ascii": "ascii",
    "iso-8859-1": "latin-1",
    "latin1": "latin-1",
    "windows-1252": "cp1252",
}


def to_base64(data: bytes) -> str:
    check_length(len(data) * 4 // 3)
    return b64encode(data).decode("ascii")


def from_base64(text: str) -> bytes:
    """Decodes base64, in which whitespace does not count but padding does."""
    packed = text.translate(_NO_WHITESPACE)
    try:
        if len(packed) % 4 == 0 and not packed.endswith("==="):
            return b64decode(packed, validate=True)
    except ValueError:
        pass
    raise ExpressionError("the text is not valid base64.")


def content(media_type: str, encoded: str) -> dict[str, str]:
    return {"$content-type": media_type, "$content": encoded}


def xml_content(text: str) -> dict[str, str]:
    return content(XML, to_base64(text.encode()))


def content_text(value: dict[str, Any]) -> str:
    """The text in a binary or XML value, read in the character set that its type names."""
    charset = value["$content-type"].lower().partition("charset=")[2].partition(";")[0].strip(' "') or "utf-8"
    if charset not in _CHARSETS:
        raise ExpressionError(f"the character set must be one of {', '.join(_CHARSETS)}.")
    return from_base64(value["$content"]).decode(_CHARSETS[charset], "replace")
