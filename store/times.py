"""The log's times are microseconds since 1970, in UTC."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def wall_time() -> int:
    return time.time_ns() // 1000


def to_datetime(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def timestamp(at: int) -> str:
    """The time as Azure writes it, with seven fraction digits."""
    return to_datetime(at).isoformat(timespec="microseconds").replace("+00:00", "0Z")
