"""Finds secrets, and makes the masked copy of a value that goes into the log.

Every function here gives back the very object that it was given when there was nothing to hide, so
`shown is not value` is how the engine knows that a value holds a secret.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from rerail.core.expressions import expression_text, member
from rerail.store.events import MASK
from rerail.store.values import dump

Path = Sequence[str | int]

DECLARED = 4
"""The shortest text that is scrubbed from other values if it was declared a secret."""

INFERRED = 8
"""The same for text found in a secure input or output, which also holds words such as `GET`."""

_MOST_INFERRED = 500
_LARGE = 50


class Secrets:
    """The secret text that a runner has met, which it scrubs from everything that it records."""

    def __init__(self) -> None:
        self.in_play = False
        self._declared: set[str] = set()
        self._inferred: dict[str, None] = {}
        self._texts: list[str] = []
        self._searched: dict[tuple[int, int], tuple[Any, bool]] = {}
        self._scrubbed: dict[int, tuple[Any, Any]] = {}

    def declare(self, texts: Iterable[str]) -> None:
        new = {text for text in texts if len(text) >= DECLARED and text not in MASK} - self._declared
        if new:
            self._declared |= new
            self._changed()

    def infer(self, value: Any) -> None:
        """Learns the text in a secure input or output. Only the newest are kept, to bound the cost."""
        self.in_play = True
        texts = islice(_likely_secrets(value, "value"), _MOST_INFERRED)
        new = [text for text in texts if text and text not in self._inferred]
        if new:
            self._inferred = dict.fromkeys([*self._inferred, *new][-_MOST_INFERRED:])
            self._changed()

    def is_declared_in(self, text: str) -> bool:
        return any(secret in text for secret in self._declared)

    def is_masked_at(self, shown: Any, path: Path) -> bool:
        """As the function of that name, but a large list that a loop passes on is searched once."""
        part = part_at(shown, path)
        if isinstance(part, dict) and len(part) < _LARGE:
            return any(self.is_masked_at(inner, ()) for inner in (*part, *part.values()))
        if not isinstance(part, list | dict) or len(part) < _LARGE:
            return is_masked_at(part, ())
        key = id(part), len(part)  # A variable's list may have grown.
        if key not in self._searched:
            if len(self._searched) > _LARGE:
                self._searched.clear()
            self._searched[key] = part, is_masked_at(part, ())
        return self._searched[key][1]

    def scrub(self, value: Any, also: Iterable[str] = ()) -> Any:
        """Masks the known secret text, and some more, wherever it stands in a value."""
        if more := sorted({text for text in also if len(text) >= DECLARED}, key=len, reverse=True):
            value = _map_texts(value, lambda text: _replace(text, more))
        return self._scrub(value) if self._texts else value

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) < 1000:
            return _replace(value, self._texts)
        if isinstance(value, dict) and len(value) < _LARGE:
            return _rebuild(value, self._scrub, lambda key: _replace(key, self._texts))
        if not isinstance(value, str | list | dict):
            return value
        # A large value that a loop passes on is searched once.
        if id(value) not in self._scrubbed:
            if len(self._scrubbed) > _LARGE:
                del self._scrubbed[next(iter(self._scrubbed))]
            self._scrubbed[id(value)] = value, _map_texts(value, lambda text: _replace(text, self._texts))
        return self._scrubbed[id(value)][1]

    def _changed(self) -> None:
        self.in_play = True
        self._texts = sorted({*self._declared, *self._inferred}, key=len, reverse=True)
        self._scrubbed.clear()


def hide_credentials(value: Any, found: list[str], *, most_items: int | None = None) -> Any:
    """Masks what is a credential by its shape or its key, and adds the literal ones to `found`.

    Lists longer than `most_items` are data that passes through, and are left alone.
    """

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return _hide_in_text(part, found)
        if isinstance(part, list):
            return part if most_items and len(part) > most_items else _rebuild(part, visit)
        if not isinstance(part, dict):
            return part
        is_secure = str(part.get("type")).lower() == "securestring"
        masks = {
            key: mask(inner)
            for key, inner in part.items()
            if (is_secure and key in {"value", "defaultValue"}) or _names_a_credential(key)
        }
        if isinstance(headers := part.get("authHeaders"), dict):
            masks["authHeaders"] = {name: mask(value) for name, value in headers.items()}
        hidden = {key: inner for key, inner in masks.items() if inner is not part[key]}
        return _rebuild({**part, **hidden} if hidden else part, visit)

    def mask(part: Any) -> Any:
        if isinstance(part, dict):
            keys = part.keys() & {"value", "defaultValue"}
            return {**part, **{key: mask(part[key]) for key in keys}} if keys else part
        if not isinstance(part, str) or part.lower() in {"", "true", "false"}:
            return part
        if expression_text(part) is None:
            _hide_in_text(part, found)
            found.extend((part, part.removeprefix("Bearer ").removeprefix("Basic ")))
        return MASK

    return visit(value)


def mask_at(value: Any, path: Path) -> Any:
    """A copy in which the part at `path` is masked, if there is one."""
    if not path:
        return MASK
    key, rest = path[0], path[1:]
    if isinstance(value, dict) and key in value:
        return {**value, key: mask_at(value[key], rest)}
    if isinstance(value, list) and isinstance(key, int) and key < len(value):
        return [*value[:key], mask_at(value[key], rest), *value[key + 1 :]]
    return value


def part_at(value: Any, path: Path) -> Any:
    """The part at `path`, or the deepest one on the way there."""
    for key in path:
        if isinstance(value, dict) and (part := member(value, str(key), value)) is not value:
            value = part
        elif isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value):
            value = value[key]
        else:
            break
    return value


def is_masked_at(shown: Any, path: Path) -> bool:
    return MASK.encode() in dump(part_at(shown, path))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def _likely_secrets(value: Any, key: str) -> Iterator[str]:
    """For each text in a value, that text or else nothing. A plain word counts only under a telling key."""
    if isinstance(value, str):
        is_word = value.isalpha() and len(value) < 20
        is_telling = key.lower().endswith(("value", "secret", "token", "key")) or _names_a_credential(key)
        yield value if len(value) >= INFERRED and value not in MASK and (is_telling or not is_word) else ""
    elif isinstance(value, dict | list):
        for name, part in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _likely_secrets(part, name)


def _replace(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if secret in text:
            text = text.replace(secret, MASK)
    return text


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        return _rebuild(part, visit, change) if isinstance(part, dict | list) else part

    return visit(value)


def _rebuild(value: Any, visit: Callable[[Any], Any], visit_key: Callable[[str], str] | None = None) -> Any:
    """A list or object with `visit` applied to its parts: the same object if none of them changed."""
    old = list(value.values()) if isinstance(value, dict) else value
    new = [visit(part) for part in old]
    is_same = all(map(lambda a, b: a is b, old, new))
    if isinstance(value, list):
        return value if is_same else new
    keys = list(map(visit_key, value)) if visit_key else list(value)
    return value if is_same and keys == list(value) else dict(zip(keys, new, strict=True))


_CREDENTIAL_KEYS = (
    *("password", "passwd", "pwd", "passphrase", "pfx", "privatekeycontent", "credstring", "credential"),
    *("accountkey", "accesskey", "apikey", "functionkey", "functionskey", "subscriptionkey", "principalkey"),
    *(
        "clientsecret",
        "sastoken",
        "accesstoken",
        "refreshtoken",
        "securitytoken",
        "apitoken",
        "authorization",
    ),
)


@lru_cache(maxsize=4096)
def _names_a_credential(key: str) -> bool:
    return key.lower().replace("-", "").replace("_", "").endswith(_CREDENTIAL_KEYS)


def _hide_in_text(text: str, found: list[str]) -> str:
    def hide(match: re.Match[str]) -> str:
        secret = match["secret"]
        found.append(secret.strip("'\"{}"))
        return match[0][: -len(secret)] + MASK

    if "=" not in text and ":" not in text:
        return text
    hidden, count = _credentials_in_text().subn(hide, text)
    return hidden if count and hidden != text else text


@cache
def _credentials_in_text() -> re.Pattern[str]:
    """Connection strings, signed addresses and JSON bodies. What an expression supplies is passed over."""
    return re.compile(
        r"""(?ix)
        (?: \b(?P<setting> password | pwd | accountkey | sharedaccess(?:key|signature) ) =
          | \b(?:password | secret) \s*=\s* N? (?=')
          | (?: [?&](?:sig | api_?key | access_token) | client_secret
              | /api/[^\s?]{1,200}\?(?:[^\s&]{1,200}&){0,20}code ) =
          | "(?:password | client_?secret | api_?key)" \s?:\s? (?=")
          | ://[^/:@\s]{1,200}: (?=[^/@\s]{1,200}@)
        )
        (?! @ | "@ | '\s*[,)] )
        (?P<secret> "[^"]+" | '[^']+' | \{[^}]+} | (?(setting) [^;\r\n"']+ | [^&@\s"';]+ ) )
        """
    )
