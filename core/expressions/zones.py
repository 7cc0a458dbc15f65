"""Time zones by their Windows names, as Unicode's CLDR maps them to the IANA database."""

from functools import lru_cache
from zoneinfo import ZoneInfo

from tzlocal.windows_tz import tz_win, win_tz

from rerail.core.errors import did_you_mean
from rerail.core.expressions.errors import ExpressionError, shorten


def _simplified(name: str) -> str:
    # Microsoft's docs say that punctuation may have to be left out, as in "W Europe Standard Time".
    return name.lower().replace(".", "")


_IANA_NAMES = {_simplified(windows_name): iana_name for windows_name, iana_name in win_tz.items()}


@lru_cache(maxsize=256)
def zone(windows_name: str) -> ZoneInfo:
    """The zone that Windows calls `windows_name`, such as "W. Europe Standard Time", in any letter case."""
    if iana_name := _IANA_NAMES.get(_simplified(windows_name)):
        return ZoneInfo(iana_name)
    name = shorten(windows_name, 80)
    hint = f" Did you mean '{tz_win[name]}'?" if name in tz_win else did_you_mean(name, win_tz)
    raise ExpressionError(f"'{name}' is not the name of a Windows time zone.{hint}")
