"""The helpers of `sqlmesh.utils.date`. Every time is in UTC."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta, timezone
from typing import Any, Union

from sqlweir.api.errors import Mistake
from sqlweir.host.channel import channel
from sqlweir.host.setting import setting
from sqlweir.host.watch import watch

TimeLike = Union[date, datetime, str, int, float]
DatetimeRange = tuple[datetime, datetime]
DatetimeRanges = list[DatetimeRange]

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d{8}")


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def to_micros(value: TimeLike) -> int:
    return (to_datetime(value) - EPOCH) // MICROSECOND


def now(minute_floor: bool = True) -> datetime:
    """The command's execution time."""
    watch.is_volatile = True
    time = from_micros(setting.now)
    return time.replace(second=0, microsecond=0) if minute_floor else time


def to_datetime(value: TimeLike, relative_base: datetime | None = None) -> datetime:
    """A number counts milliseconds, unless it is like 20240131. Text may be relative, like `1 week ago`."""
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc) if value.tzinfo else value.replace(tzinfo=timezone.utc)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day, tzinfo=timezone.utc)
    if hasattr(value, "name"):
        value = str(value.name)
    text = str(value).strip()
    if _DAY.fullmatch(text):
        return to_datetime(datetime.strptime(text.replace("-", ""), "%Y%m%d"))
    if re.fullmatch(r"-?\d+(\.\d*)?", text):
        return from_micros(round(float(text) * 1000))
    if not text:
        raise Mistake("an empty text is not a time")
    base = relative_base or (EPOCH if _DAY.match(text) else now())
    return from_micros(channel.call("time", text=text, now=to_micros(base)))


def to_date(value: TimeLike, relative_base: datetime | None = None) -> date:
    return to_datetime(value, relative_base).date()


def to_ds(obj: TimeLike, relative_base: datetime | None = None) -> str:
    return to_date(obj, relative_base).isoformat()


def to_ts(obj: TimeLike, relative_base: datetime | None = None) -> str:
    return to_tstz(obj, relative_base).removesuffix("+00:00")


def to_tstz(obj: TimeLike, relative_base: datetime | None = None) -> str:
    return to_datetime(obj, relative_base).isoformat(" ")


def to_timestamp(value: TimeLike, relative_base: datetime | None = None) -> int:
    """In milliseconds."""
    return to_micros(to_datetime(value, relative_base)) // 1000


def now_ds() -> str:
    return to_ds(now())


def now_timestamp(minute_floor: bool = False) -> int:
    return to_timestamp(now(minute_floor))


def yesterday(relative_base: datetime | None = None) -> datetime:
    return to_datetime(to_date(relative_base or now()) - timedelta(days=1))


def yesterday_ds(relative_base: datetime | None = None) -> str:
    return to_ds(yesterday(relative_base))


def yesterday_timestamp(relative_base: datetime | None = None) -> int:
    return to_timestamp(yesterday(relative_base))


def make_exclusive(time: TimeLike) -> datetime:
    """A day ends where the next one starts."""
    is_day = _DAY.fullmatch(str(time)) is not None
    return to_datetime(time) + timedelta(days=is_day)


def make_inclusive_end(end: TimeLike, dialect: object = None) -> datetime:
    return make_exclusive(end) - MICROSECOND


def make_inclusive(start: TimeLike, end: TimeLike, dialect: object = None) -> DatetimeRange:
    return to_datetime(start), make_inclusive_end(end)


def to_time_column(time: TimeLike, kind: Any, dialect: object = None, time_column_format: str | None = None) -> Any:
    """A time as a literal of a column's type."""
    from sqlglot import exp

    if kind.is_type("date"):
        return exp.cast(exp.Literal.string(to_ds(time)), kind)
    if kind.is_type(*exp.DataType.TEMPORAL_TYPES):
        is_zoned = kind.is_type("timestamptz", "timestampltz")
        return exp.cast(exp.Literal.string(to_tstz(time) if is_zoned else to_ts(time)), kind)
    text = to_datetime(time).strftime(time_column_format or "%Y-%m-%d")
    return exp.Literal.number(text) if kind.is_type(*exp.DataType.NUMERIC_TYPES) else exp.Literal.string(text)
