"""A pipeline variable, which all the iterations of a run share."""

from collections.abc import Awaitable, Callable
from hashlib import blake2b
from typing import Any

from rerail.core.errors import ActivityError
from rerail.core.expressions import type_name
from rerail.store.values import dump

Fetch = Callable[[], Awaitable[Any]]


class Variable:
    def __init__(self, name: str, kind: str | None, value: Any, shown: Any) -> None:
        self.name = name
        self.type = kind
        self.led_by: dict[int, None] = {}
        """Failures on whose paths the variable was changed."""
        self.unreal: str | None = None
        self.last_writer: Any = None
        self.set(value, shown)

    def set(self, value: Any, shown: Any, origin: bytes = b"") -> None:
        """`origin` tells a secret value from another, since a rerun cannot compare the secrets themselves."""
        self.value = value
        self.shown = shown
        """The value as the log has it: the same object, unless there is a secret in it."""
        self.is_shared = True
        """Whether others hold the list too. If not, an append need not copy it, so appends stay linear."""
        self.withheld: list[tuple[int | None, Fetch]] = []
        """In a rerun: the value, or elements of it, that are only masks so far, and how to get each."""
        self._origin = origin
        self._hash: Any = None
        self._hashed = 0

    def append(self, element: Any, shown: Any, origin: bytes = b"") -> None:
        has_secret = self.shown is not self.value or shown is not element
        if self.is_shared or (has_secret and self.shown is self.value):
            self.value, self.shown = list(self.value or ()), list(self.shown or ()) if has_secret else None
            self.is_shared = False
        self.value.append(element)
        if has_secret:
            self.shown.append(shown)
            self._origin = blake2b(self._origin + origin, digest_size=16).digest()
        else:
            self.shown = self.value

    def check(self, value: Any) -> None:
        """Azure does not convert what it stores in a variable."""
        if value is not None and self.type not in (None, type_name(value)):
            raise ActivityError(
                "BadRequest",
                f"The variable '{self.name}' of type '{self.type}' cannot be initialized or updated with "
                f"value of type '{type_name(value)}'. The variable '{self.name}' only supports values of "
                f"types '{self.type}'.",
            )

    def identity(self) -> bytes:
        """Equal for equal values. A growing array is hashed once, element by element."""
        shown = self.shown
        if not isinstance(shown, list):
            if self._hash is None:
                text = dump(shown)
                self._hash = text if len(text) < 64 else blake2b(text).digest()
            return self._origin + bytes(self._hash)
        if not hasattr(self._hash, "update"):
            self._hash = blake2b(digest_size=16)
        if self._hashed < len(shown):
            self._hash.update(dump(shown[self._hashed :])[1:-1] + b",")
            self._hashed = len(shown)
        return self._origin + bytes(self._hash.digest())

    async def recover(self) -> None:
        withheld, self.withheld = self.withheld, []
        try:
            for index, fetch in withheld:
                value = await fetch()
                if index is not None:
                    value = [*self.value[:index], value, *self.value[index + 1 :]]
                self.value = value
        except BaseException:
            self.withheld = withheld
            raise
