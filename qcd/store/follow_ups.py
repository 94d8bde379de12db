"""What a change of the record still has to bring about. It is noted with the change, so that no stop can lose it."""

from datetime import datetime

from sqlalchemy import Connection, select

from qcd.store.records import Record
from qcd.store.schema import follow_ups
from qcd.store.statements import insert, rows


class FollowUp(Record, frozen=True):
    id: int
    noted_at: datetime
    condition: str
    jobs: tuple[str, ...]
    # The earliest sheet that was changed.
    sheet_id: int
    # The message of any alert that it ends.
    why: str


def note_follow_up(
    connection: Connection, now: datetime, condition: str, job_names: list[str | None], sheet_id: int, why: str
) -> FollowUp:
    jobs = tuple(filter(None, job_names))
    row_id = insert(connection, follow_ups, noted_at=now, condition=condition, jobs=jobs, sheet_id=sheet_id, why=why)
    return FollowUp(row_id, now, condition, jobs, sheet_id, why)


def unfinished(connection: Connection) -> list[FollowUp]:
    return rows(connection, FollowUp, select(follow_ups).order_by(follow_ups.c.id))


def note_finished(connection: Connection, follow_up: FollowUp) -> None:
    connection.execute(follow_ups.delete().where(follow_ups.c.id == follow_up.id))
