"""String functions."""

from collections.abc import Callable
from typing import Any

from rerail.core.expressions import utf16
from rerail.core.expressions.errors import ExpressionError
from rerail.core.expressions.limits import check_items, check_length
from rerail.core.expressions.scope import Scope
from rerail.core.expressions.values import need_integer, need_text, to_text

# What .NET trims. Python would also take U+001C to U+001F.
_WHITESPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_TO_THE_END: Any = object()


def concat(*values: Any) -> str:
    return utf16.join([value if type(value) is str else to_text(value) for value in values])


def substring(text: Any, start: Any, count: Any = _TO_THE_END) -> str:
    length = utf16.length(need_text(text))
    need_integer(start, "the start")
    end = length if count is _TO_THE_END else start + need_integer(count, "the length")
    if not 0 <= start < length:
        raise ExpressionError(f"the start must be inside the string, whose length is {length}.")
    if end < start:
        raise ExpressionError("the length must not be negative.")
    if end > length:
        raise ExpressionError(f"the start plus the length must not exceed the string's length of {length}.")
    return utf16.cut(text, start, end)


def replace(text: Any, old: Any, new: Any) -> str:
    source = need_text(text)
    if not need_text(old, "the text to replace"):
        raise ExpressionError("the text to replace must not be empty.")
    if (growth := len(need_text(new, "the replacement")) - len(old)) > 0:
        check_length(len(source) + growth * source.count(old))
    return source.replace(old, new)


def split(text: Any, separator: Any) -> list[str]:
    source = need_text(text)
    if not need_text(separator, "the separator"):
        return [source]
    check_items(source.count(separator) + 1)
    return source.split(separator)


def trim(text: Any) -> str:
    return need_text(text).strip(_WHITESPACE)


def to_lower(text: Any) -> str:
    return _recase(need_text(text), str.lower)


def to_upper(text: Any) -> str:
    return _recase(need_text(text), str.upper)


def _recase(text: str, change: Callable[[str], str]) -> str:
    """Changes case one character for one, as .NET does, so that positions hold."""
    if text.isascii():
        return change(text)
    changes = {old: change(old) for old in set(text) - {"\N{LATIN SMALL LETTER DOTLESS I}"}}
    return text.translate({ord(old): new for old, new in changes.items() if len(new) == 1})


def _sought(text: Any) -> str:
    return _recase(need_text(text, "the text to find"), str.upper)


def starts_with(text: Any, sought: Any) -> bool:
    return to_upper(text).startswith(_sought(sought))


def ends_with(text: Any, sought: Any) -> bool:
    return to_upper(text).endswith(_sought(sought))


def index_of(text: Any, sought: Any) -> int:
    return _in_units(text, to_upper(text).find(_sought(sought)))


def last_index_of(text: Any, sought: Any) -> int:
    # Python searches forwards in linear time, but not backwards.
    backwards = to_upper(text)[::-1].find(_sought(sought)[::-1])
    return -1 if backwards < 0 else _in_units(text, len(text) - len(sought) - backwards)


def _in_units(text: str, index: int) -> int:
    return index if index < 0 else utf16.length(text[:index])


def guid(scope: Scope, layout: Any = "D") -> str:
    if need_text(layout, "the format") not in ("D", "N", "B", "P", "X"):
        raise ExpressionError("the format must be 'N', 'D', 'B', 'P' or 'X'.")
    bits = scope.random().getrandbits(128)
    digits = f"{bits:032x}"
    # A version 4 GUID fixes its 13th digit and half of its 17th.
    groups = (
        digits[:8],
        digits[8:12],
        "4" + digits[13:16],
        "89ab"[bits >> 60 & 3] + digits[17:20],
        digits[20:],
    )
    if layout == "X":
        last_bytes = bytes.fromhex(groups[3] + groups[4]).hex(",").replace(",", ",0x")
        return "{0x" + ",0x".join(groups[:3]) + ",{0x" + last_bytes + "}}"
    if layout == "N":
        return "".join(groups)
    return {"D": "{}", "B": "{{{}}}", "P": "({})"}[layout].format("-".join(groups))
