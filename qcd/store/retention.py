"""Deleting old sheets, and remembering their files so that they do not come back as new."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from sqlalchemy import ColumnElement, Connection, Text, and_, func, select, type_coerce

from qcd.errors import InputError
from qcd.store.schema import deleted_files, files, outbox, sheets
from qcd.terms import Role

# Sheets in one transaction, so that no new one waits long.
_BATCH = 100
# How many sheets must bear out the clock, both by their own dates and by their arrival.
_WITNESSES = 3
_FEW_SHEETS = 4
# Of the retention period. A longer time with no sheets may be a jump of the clock, and counts only this much.
_LONGEST_PAUSE = 0.2


def cutoff(connection: Connection, days: int, now: datetime) -> datetime | None:
    """Counted back from the latest time that the clock and several sheets agree has come.

    Raises InputError where more than a few would go, and those that stay do not show that so much time has passed.
    """
    witnessed: list[datetime] = []
    for column in (sheets.c.measured_at, sheets.c.received_at):
        witnessed += connection.scalars(select(column).order_by(column.desc()).offset(_WITNESSES - 1).limit(1))
    period = timedelta(days=days)
    if not witnessed or min(*witnessed, now) - datetime.min.replace(tzinfo=UTC) <= period:
        return None
    before = min(*witnessed, now) - period
    counted = select(func.count()).select_from(sheets)
    going, total = (connection.scalar(query) or 0 for query in (counted.where(_old(connection, before, now)), counted))
    if going > _FEW_SHEETS and _time_in_use(connection, before, now, period) < period / 2:
        raise InputError(
            f"nothing is deleted, since {going:,} of {total:,} sheets would go at once: check this computer's clock. "
            f"If it is right, retention goes on by itself after about {days / 2:g} days of use"
        )
    return before


def _time_in_use(connection: Connection, since: datetime, now: datetime, period: timedelta) -> timedelta:
    longest_pause = _LONGEST_PAUSE * period
    hour = func.substr(type_coerce(sheets.c.received_at, Text), 1, len("2027-01-01 12"))
    query = select(hour).where(sheets.c.received_at.between(since, now)).distinct().order_by(hour)
    hours = map(datetime.fromisoformat, connection.scalars(query))
    return sum((min(later - earlier, longest_pause) for earlier, later in pairwise(hours)), timedelta())


def _old(connection: Connection, before: datetime, now: datetime) -> ColumnElement[bool]:
    """Reference strips and OK sheets stay, since later sheets are compared with them."""
    first_kept = select(sheets.c.id).where(sheets.c.received_at.between(before, now)).order_by(sheets.c.id).limit(1)
    return and_(
        sheets.c.measured_at < before,
        # An instrument's PC with a wrong date must not get today's sheets deleted.
        sheets.c.received_at < before,
        # Nor must this PC's: whatever came after a sheet that stays is younger, whatever its times say.
        sheets.c.id < (connection.scalar(first_kept) or 2**62),
        sheets.c.role != Role.REFERENCE,
        sheets.c.ok_marked_at.is_(None),
    )


def delete_some(connection: Connection, before: datetime, now: datetime) -> int:
    """How many sheets went."""
    ids = connection.scalars(select(sheets.c.id).where(_old(connection, before, now)).limit(_BATCH)).all()
    digests = select(files.c.sha256).where(files.c.sheet_id.in_(ids))
    connection.execute(deleted_files.insert().prefix_with("OR IGNORE").from_select(["sha256"], digests))
    connection.execute(sheets.delete().where(sheets.c.id.in_(ids)))
    connection.execute(outbox.delete().where(outbox.c.sent_at < before))
    return len(ids)
