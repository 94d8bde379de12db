"""The time of a measurement, as each vendor and spreadsheet writes it. Nothing is guessed."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from qcd.formats.errors import excerpt

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"\d{4}")
_TIME_OF_DAY = re.compile(r"\d:\d|\dT\d|\d ?[AP]M", re.IGNORECASE)
# A date in a cell that is formatted as a number.
_SPREADSHEET_DAYS = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_LONGEST = 80
# Parsing against two defaults shows which parts the text leaves out.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


@dataclass(frozen=True)
class StatedTime:
    certain: datetime | None = None
    # What it could be, where the order of day, month and year is open.
    possible: tuple[datetime, ...] = ()
    date_only: bool = False
    notices: tuple[str, ...] = ()


def read_time(text: str | None, zone: tzinfo | None, date_order: str | None) -> StatedTime:
    """Aware times. One with no zone is in `zone`. `date_order` is "dmy" or "mdy", where it is known."""
    if not text:
        return StatedTime()
    said = f"the date {excerpt(text)}"
    try:
        times = tuple(
            time if time.tzinfo else time.replace(tzinfo=zone) if zone else time.astimezone()
            for time in _parse(text, date_order)
        )
    except _NoDay:
        return StatedTime(notices=(f"{said} does not name a day, so the arrival time is used",))
    except (ValueError, ArithmeticError, OSError):
        return StatedTime(notices=(f"{said} cannot be read, so the arrival time is used",))
    time = times[0]
    if len(times) > 1:
        doubt = "day and month" if times[1].year == time.year else "day and year"
        notice = f'{said} is ambiguous between {doubt}: set the source\'s date_order to "dmy" or "mdy"'
        return StatedTime(possible=tuple(sorted(times)), notices=(notice,))
    if not _TIME_OF_DAY.search(text) and not (time.hour or time.minute):
        notice = f"{said} has no time of day, so midnight is used, or on that day the arrival"
        return StatedTime(time, date_only=True, notices=(notice,))
    return StatedTime(time)


class _NoDay(Exception):
    pass


def _parse(text: str, date_order: str | None) -> list[datetime]:
    """Each time that the text could mean."""
    if len(text) > _LONGEST:
        raise ValueError(text)
    if _SPREADSHEET_DAYS.fullmatch(text):
        return [_SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))]
    try:
        times = [datetime.fromisoformat(text)] if _ISO_DATE.match(text) else _parse_freely(text, date_order)
    except ValueError:
        times = _parse_freely(text, date_order)
    for time in times:
        time.utcoffset()  # raises for an offset of a day or more
        if not 1900 < time.year < 9000:
            raise ValueError(text)
    return times


def _parse_freely(text: str, date_order: str | None) -> list[datetime]:
    from dateutil.parser import parse

    # dateutil reads "GMT+1" the POSIX way, as an hour behind; people mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text.upper())

    def attempt(default: datetime = _DEFAULTS[0], dayfirst: bool = False, yearfirst: bool = False) -> datetime:
        # A zone's abbreviation is ambiguous, and is nearly always that of the source's own zone.
        return parse(text, default=default, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=lambda _, offset: offset)

    time = attempt()
    if time.date() != attempt(_DEFAULTS[1]).date():
        raise _NoDay
    if _YEAR_FIRST.match(text):
        return [time]
    if date_order:
        return [attempt(dayfirst=date_order == "dmy")]
    times = [time, attempt(dayfirst=True)]
    if re.match(r"\d\d-\d\d-\d\d\b", text):
        times.append(attempt(yearfirst=True))
    return list(dict.fromkeys(times))
