"""When a sheet was measured, and whether it tells how the press prints now. No clock but qcd's own is trusted far."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from qcd.sheet import Reading
from qcd.store.records import StoredSheet
from qcd.text import local_time

# A scan takes some minutes to reach its folder. More than this, either way, points to a clock.
_USUAL_DELAY = timedelta(minutes=15)
# A wrong zone, or daylight saving, puts a clock out by less than this.
_WRONG_CLOCK = timedelta(days=1)
# Pulls arrive at least this far apart, and copied files do not.
_BETWEEN_PULLS = timedelta(seconds=30)


@dataclass(frozen=True)
class Timing:
    measured_at: datetime
    # Its date reads either way, and the file's own time bears out neither. `measured_at` is then the earlier.
    doubtful: bool = False
    notice: str | None = None


def stated_time(reading: Reading, now: datetime) -> datetime | None:
    """None where it is unknown or in the future, so that a doubtful date turns no sheet into history."""
    return reading.measured_at if reading.measured_at and reading.measured_at <= now else None


def is_just_measured(reading: Reading, now: datetime) -> bool:
    return any(time and abs(now - time) <= _USUAL_DELAY for time in (reading.measured_at, *reading.possible_times))


def timing(reading: Reading, modified: datetime | None, now: datetime, backlog: bool) -> Timing:
    """The file's own time, or else its arrival, stands in for a time that is unknown, in the future or only a date."""
    saved_at = modified if modified and now - modified > _USUAL_DELAY else now
    stated = reading.measured_at
    if possible := sorted(time for time in reading.possible_times if time < saved_at + _WRONG_CLOCK):
        if saved_at - possible[-1] > _WRONG_CLOCK and len(possible) > 1:
            return Timing(possible[0], True, "Its date reads either way: set the source's `date_order`")
        stated = possible[-1]
    if stated is None or (reading.date_only and abs(saved_at - stated) < timedelta(days=1)):
        return Timing(saved_at)
    if stated > now:
        notice = f"Its time, {local_time(stated)}, lay in the future: check the instrument's clock"
        return Timing(saved_at, notice=notice if stated - now > _USUAL_DELAY else None)
    if not backlog and saved_at - stated > _USUAL_DELAY:
        notice = f"It arrived long after its time, {local_time(stated)}: if it is new, check the instrument's clock"
        return Timing(stated, notice=notice)
    return Timing(stated)


def is_late(new: StoredSheet, modified: datetime | None, last: StoredSheet | None) -> bool:
    """Whether it is older than its condition's last sheet. What arrives live counts in order of arrival."""
    if last is None or (last.source != new.source and new.received_at - new.measured_at <= _USUAL_DELAY):
        return False
    live = not new.backlog and (modified is None or new.received_at - modified <= _USUAL_DELAY)
    slack = _WRONG_CLOCK if live else timedelta(0)
    return new.measured_at < min(last.measured_at, new.received_at) - slack


def keeps_pace(new: StoredSheet, previous: StoredSheet) -> bool:
    """Whether its clock, however wrong, has moved on since the previous sheet about as far as qcd's own."""
    waited = new.received_at - previous.received_at
    return (
        not new.backlog
        and waited >= _BETWEEN_PULLS
        and waited / 2 <= new.measured_at - previous.measured_at <= 2 * waited
    )
