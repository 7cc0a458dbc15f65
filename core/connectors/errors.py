"""How reading and writing data fails."""

from rerail.core.errors import RerailError


class DataError(RerailError):
    """A fault in a store, a file or a value, under the name that Azure puts after `ErrorCode=`."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(name, message)
        self.name = name
        self.message = message

    def __str__(self) -> str:
        return self.message


def unsupported(what: str) -> DataError:
    """The refusal of something that Azure may accept and that would change the result."""
    return DataError("NotSupportedByRerail", f"Rerail does not support {what}.")
