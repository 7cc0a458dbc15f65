"""Lengths and positions as .NET counts them: in UTF-16 units, of which an emoji takes two."""

from collections.abc import Sequence

from rerail.core.expressions.limits import check_length

_REPLACEMENT = "\ufffd"


class _CutText(str):
    """Text that was cut through a surrogate pair.

    It holds U+FFFD in place of each half, so that it can always be written as UTF-8, and remembers its
    true units, so that `join` can put the pair together again.
    """

    units: bytes


def length(text: str) -> int:
    return len(text) if text.isascii() else len(_units(text)) // 2


def cut(text: str, start: int, end: int | None = None) -> str:
    """`text[start:end]`, counted in units."""
    if text.isascii():
        return text[start:end]
    return _from_units(_units(text)[2 * start : None if end is None else 2 * end])


def join(parts: Sequence[str], separator: str = "") -> str:
    """`separator.join(parts)`, within the limit on length."""
    check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    text = separator.join(parts)
    return _from_units(_units(separator).join(map(_units, parts))) if _REPLACEMENT in text else text


def well_formed(text: str) -> str:
    """`text` with its surrogate pairs combined and U+FFFD for each half that is left over."""
    return text if text.isascii() else _units(text).decode("utf-16-le", "replace")


def _units(text: str) -> bytes:
    return text.units if isinstance(text, _CutText) else text.encode("utf-16-le", "surrogatepass")


def _from_units(units: bytes) -> str:
    try:
        return units.decode("utf-16-le")
    except UnicodeDecodeError:
        text = _CutText(units.decode("utf-16-le", "replace"))
        text.units = units
        return text
