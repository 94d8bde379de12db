"""What a change of the record still has to bring about. It is noted with the change, so that no stop can lose it."""

from datetime import datetime

from msgspec.structs import asdict
from sqlalchemy import Connection, exists, select

from qcd.store.records import Record
from qcd.store.schema import follow_ups, judgements, sheets
from qcd.store.statements import insert, rows
from qcd.store.versions import newest_judgement


class FollowUp(Record, frozen=True):
    id: int
    noted_at: datetime
    condition: str
    jobs: tuple[str, ...]
    # The earliest sheet that was changed.
    sheet_id: int
    # The message of any alert that it ends.
    why: str
    # The newest judgement when it was noted.
    after_judgement: int


def note_follow_up(
    connection: Connection, now: datetime, condition: str, job_names: list[str | None], sheet_id: int, why: str
) -> FollowUp:
    noted = FollowUp(0, now, condition, tuple(filter(None, job_names)), sheet_id, why, newest_judgement(connection))
    return noted.with_changes(id=insert(connection, follow_ups, **asdict(noted) | {"id": None}))


def unfinished(connection: Connection) -> list[FollowUp]:
    return rows(connection, FollowUp, select(follow_ups).order_by(follow_ups.c.id))


def rejudged_by(connection: Connection, follow_up: FollowUp) -> set[int]:
    """The ids of its jobs' sheets that have been judged again since it was noted, by any try."""
    earlier = exists().where(judgements.c.sheet_id == sheets.c.id, judgements.c.id <= follow_up.after_judgement)
    again = sheets.c.job.in_(follow_up.jobs), sheets.c.judgement_id > follow_up.after_judgement, earlier
    return set(connection.scalars(select(sheets.c.id).where(*again)))


def note_finished(connection: Connection, follow_up: FollowUp) -> None:
    connection.execute(follow_ups.delete().where(follow_ups.c.id == follow_up.id))
