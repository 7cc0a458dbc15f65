from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rerail.core.expressions import ExpressionError
from rerail.core.expressions.date_formats import format_datetime, parse_exact
from rerail.core.expressions.timestamps import parse_timestamp

NEWFOUNDLAND = timezone(-timedelta(hours=3, minutes=30))


@pytest.mark.parametrize(
    ("text", "layout", "moment"),
    [
        ("20240305", "yyyyMMdd", datetime(2024, 3, 5)),
        ("5.3.49", "d.M.yy", datetime(2049, 3, 5)),
        ("05-Mar-50 12:07 AM", "dd-MMM-yy hh:mm tt", datetime(1950, 3, 5, 0, 7)),
        ("Tuesday, March 5, 2024", "D", datetime(2024, 3, 5)),
        ("14:07:09.12", "HH:mm:ss.FFF", datetime(1, 1, 1, 14, 7, 9, 120000)),
        ("14:07:09", "HH:mm:ss'.'FFF", datetime(1, 1, 1, 14, 7, 9)),
        ("2024-03-05T14:07:09.0000000Z", "o", datetime(2024, 3, 5, 14, 7, 9, tzinfo=UTC)),
        ("2024-03-05 -03:30", "yyyy-MM-dd zzz", datetime(2024, 3, 5, tzinfo=NEWFOUNDLAND)),
    ],
)
def test_reading_and_writing_agree(text, layout, moment):
    assert parse_exact(text, layout) == moment
    assert format_datetime(moment, layout) == text


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("2024-3-5", "yyyy-MM-dd"),
        ("2024-02-30", "yyyy-MM-dd"),
        ("2024-03-05 ", "yyyy-MM-dd"),
        ("Mon 2024-03-05", "ddd yyyy-MM-dd"),
        ("13:00 PM", "hh:mm tt"),
        ("01:00 PM", "HH:mm tt"),
        ("2024 2025", "yyyy yyyy"),
    ],
)
def test_exact_reading_refuses(text, layout):
    with pytest.raises(ExpressionError, match="not a date in the format"):
        parse_exact(text, layout)


@settings(derandomize=True, deadline=None, database=None)
@given(st.datetimes(), st.sampled_from(["o", "s", "u", "r", "F", "G", "dd-MMM-yyyy HH:mm:ss.FFFFFF"]))
def test_what_is_written_reads_back(moment, layout):
    if layout != "o" and "." not in layout:
        moment = moment.replace(microsecond=0)
    text = format_datetime(moment, layout)
    assert parse_exact(text, layout) == parse_timestamp(text).moment == moment
