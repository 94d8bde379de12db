"""Files as they arrived, and what each source has handed over."""

import hashlib
import zlib
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from qcd.store.records import Record, StoredFile
from qcd.store.schema import arrivals, contents, files, sheets, sources
from qcd.store.statements import Prepared, first, insert, put, rows

_COPIES = Prepared(select(files).where(files.c.sha256 == bindparam("sha256")))
_holder = files.alias()
# Identical files share the contents of the first.
_CONTENTS = (
    select(contents.c.zlib)
    .join_from(files, _holder, _holder.c.sha256 == files.c.sha256)
    .join(contents, contents.c.file_id == _holder.c.id)
    .where(files.c.id == bindparam("file_id"))
    .limit(1)
)


class CaughtUp(Record, frozen=True):
    caught_up_at: datetime
    path: str | None


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def copies(connection: Connection, sha256: bytes) -> list[StoredFile]:
    """The stored files that have these very bytes."""
    return rows(connection, StoredFile, _COPIES, sha256=sha256)


def pack(data: bytes) -> bytes:
    return zlib.compress(data, 1)


def get_file(connection: Connection, file_id: int) -> StoredFile | None:
    return first(connection, StoredFile, select(files).where(files.c.id == file_id))


def add_file(connection: Connection, packed: bytes | None, **values: object) -> int:
    file_id = insert(connection, files, **values)
    if packed is not None:
        insert(connection, contents, file_id=file_id, zlib=packed)
    return file_id


def file_bytes(connection: Connection, file_id: int) -> bytes | None:
    """None for a large rejected file, which is not copied."""
    packed = connection.scalar(_CONTENTS, {"file_id": file_id})
    return None if packed is None else zlib.decompress(packed)


def of_sheets(connection: Connection, sheet_ids: Sequence[int], job: str | None) -> list[StoredFile]:
    chosen = sheets.c.id.in_(sheet_ids) if job is None else sheets.c.id.in_(sheet_ids) | (sheets.c.job == job)
    return rows(connection, StoredFile, select(files).join(sheets).where(chosen).order_by(files.c.id))


def latest_rejections(connection: Connection, source: str, count: int) -> list[str | None]:
    """For the source's newest files, newest first: why each was rejected, or None."""
    query = select(files.c.rejection).where(files.c.source == source).order_by(files.c.id.desc()).limit(count)
    return list(connection.scalars(query))


def stored_stamps(connection: Connection, source: str) -> dict[str, str]:
    query = select(arrivals.c.name, arrivals.c.stamp).where(arrivals.c.source == source)
    return dict(iter(connection.execute(query)))


def note_arrival(connection: Connection, source: str, name: str, stamp: str) -> None:
    put(connection, arrivals, source=source, name=name, stamp=stamp)


def caught_up(connection: Connection, source: str) -> CaughtUp | None:
    return first(connection, CaughtUp, select(sources).where(sources.c.name == source))


def note_caught_up(connection: Connection, source: str, path: str | None, now: datetime) -> None:
    put(connection, sources, name=source, path=path, caught_up_at=now)


def has_sheet_after(connection: Connection, file_id: int, source: str, condition: str) -> bool:
    """Whether the source has since brought a file for that condition."""
    # The sum keeps SQLite off the condition's index, through which it would read all of its sheets.
    query = select(files.c.id).join(sheets, sheets.c.id == files.c.sheet_id + 0)
    later = query.where(files.c.id > file_id, files.c.source == source, sheets.c.condition == condition)
    return connection.scalar(later.limit(1)) is not None


def last_sheet_at(connection: Connection, source: str) -> datetime | None:
    query = select(sheets.c.received_at).where(sheets.c.source == source).order_by(sheets.c.id.desc()).limit(1)
    return connection.execute(query).scalar()
