"""Sheets and their readings, and the sheets around one that bear on its verdict."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from qcd.errors import InputError
from qcd.layout import Layout
from qcd.sheet import Reading
from qcd.store.database import first, insert, rows, update
from qcd.store.layouts import tones_digest
from qcd.store.records import ModelVersion, StoredReading, StoredSheet
from qcd.store.schema import (
    conditions,
    files,
    judgements,
    layouts,
    readings,
    sheets,
)
from qcd.terms import Hold, Role, Verdict

_OWN_COLUMNS = [column.name for column in sheets.c if not column.primary_key]
_PROBES = [readings.c[f"probe_{n}"] for n in (1, 2, 3, 4)]
_READINGS = select(readings, files.c.name.label("file_name")).join(files)
_BY_PROBES = (
    _READINGS.where(
        readings.c.patches == bindparam("patches"),
        *(probe.between(bindparam(f"low_{n}"), bindparam(f"high_{n}")) for n, probe in enumerate(_PROBES)),
    )
    .order_by(readings.c.id.desc())
    .limit(4)
)
_BY_SCAN = (
    select(sheets)
    .where(
        sheets.c.scan == bindparam("scan"),
        sheets.c.source == bindparam("source"),
        sheets.c.measured_at.between(bindparam("start"), bindparam("end")),
    )
    .order_by(sheets.c.measured_at.desc(), sheets.c.id.desc())
    .limit(8)
)
_OF_SHEET = _READINGS.where(readings.c.sheet_id == bindparam("sheet_id")).order_by(readings.c.id)

# A sheet with its latest judgement, whose columns are null while it has none.
SHEETS = select(
    sheets, *(column for column in judgements.c if column.name not in ("id", "sheet_id", "condition"))
).outerjoin(judgements, judgements.c.id == sheets.c.judgement_id)
_UNJUDGED = SHEETS.where(sheets.c.judgement_id.is_(None))
_HELD = (
    select(sheets.c.id)
    .join(judgements, judgements.c.id == sheets.c.judgement_id)
    .where(judgements.c.hold.is_not(None))
    .order_by(sheets.c.measured_at, sheets.c.id)
)
_HELD_BEFORE_MODEL = _HELD.join(conditions, conditions.c.condition == judgements.c.condition).where(
    judgements.c.hold == Hold.MODEL,
    conditions.c.baseline_version.is_distinct_from(judgements.c.baseline_version),
)
_VETTED = (
    SHEETS.add_columns(readings.c.patches)
    .join(readings, readings.c.id == judgements.c.reading_id)
    .where(
        sheets.c.condition == bindparam("condition"),
        sheets.c.role == Role.PRODUCTION,
        sheets.c.excluded.is_(None),
        (sheets.c.measured_at >= bindparam("chart_at")) | (sheets.c.received_at > bindparam("created_at")),
    )
    .where(judgements.c.hold.is_(None), ~judgements.c.gross, judgements.c.active_mean_rmse.is_not(None))
    .order_by(sheets.c.measured_at.desc(), sheets.c.id.desc())
    .limit(bindparam("count"))
)
_IN_JOB = SHEETS.where(sheets.c.job == bindparam("job"), sheets.c.condition == bindparam("condition"))
_JOB_START = (
    _IN_JOB.where(judgements.c.verdict != Verdict.HELD, sheets.c.role != Role.REFERENCE)
    .order_by(sheets.c.measured_at)
    .limit(bindparam("count"))
)
_OK_SHEET = _IN_JOB.where(sheets.c.ok_marked_at.is_not(None)).order_by(sheets.c.ok_marked_at.desc()).limit(1)


class SizedSheet(StoredSheet, frozen=True, kw_only=True):
    patches: int


def add_sheet(connection: Connection, record: StoredSheet) -> StoredSheet:
    values = {name: getattr(record, name) for name in _OWN_COLUMNS}
    return record.with_changes(id=insert(connection, sheets, **values))


def get_sheet(connection: Connection, sheet_id: int) -> StoredSheet:
    if (sheet := first(connection, StoredSheet, SHEETS.where(sheets.c.id == sheet_id))) is None:
        raise InputError(f"there is no sheet {sheet_id}")
    return sheet


def readings_of(connection: Connection, sheet_id: int) -> list[StoredReading]:
    return rows(connection, StoredReading, _OF_SHEET, sheet_id=sheet_id)


def readings_near(connection: Connection, patches: int, probes: Sequence[float], within: float) -> list[StoredReading]:
    bounds = {f"low_{n}": probe - within for n, probe in enumerate(probes)}
    bounds |= {f"high_{n}": probe + within for n, probe in enumerate(probes)}
    return rows(connection, StoredReading, _BY_PROBES, patches=patches, **bounds)


def sheets_of_scan(connection: Connection, source: str, scan: str, start: datetime, end: datetime) -> list[StoredSheet]:
    """The last few, newest first."""
    return rows(connection, StoredSheet, _BY_SCAN, source=source, scan=scan, start=start, end=end)


def unjudged(connection: Connection) -> list[StoredSheet]:
    return rows(connection, StoredSheet, _UNJUDGED)


def held(connection: Connection) -> list[int]:
    """The ids of the sheets that are held now, in order of measurement."""
    return list(connection.scalars(_HELD))


def held_before_model(connection: Connection) -> list[StoredSheet]:
    """Those held for want of a model, where the condition's baseline has changed since."""
    return [get_sheet(connection, sheet_id) for sheet_id in connection.scalars(_HELD_BEFORE_MODEL).all()]


def vetted(connection: Connection, trained: ModelVersion, count: int) -> list[SizedSheet]:
    """The last sheets that may train, newest first, apart from those that the `trained` version's chart outdated."""
    since = {"created_at": trained.created_at, "chart_at": trained.measured_at or trained.created_at}
    return rows(connection, SizedSheet, _VETTED, condition=trained.condition, count=count, **since)


def exclude_sheet(connection: Connection, sheet_id: int, note: str) -> None:
    update(connection, sheets, get_sheet(connection, sheet_id).id, excluded=note)


def mark_ok_sheet(connection: Connection, sheet_id: int, now: datetime) -> str:
    """In place of any earlier one. Gives what was done, in words."""
    record = get_sheet(connection, sheet_id)
    if record.job is None:
        raise InputError(f"sheet {sheet_id} belongs to no job: set its source's job_pattern")
    if not record.is_judged:
        raise InputError(f"sheet {sheet_id} is held, so it cannot be an OK sheet")
    if earlier := ok_sheet(connection, record.condition, record.job):
        update(connection, sheets, earlier.id, ok_marked_at=None)
    update(connection, sheets, sheet_id, ok_marked_at=now)
    replaced = f", in place of sheet {earlier.id}" if earlier else ""
    return f"Sheet {sheet_id} ({record.verdict}) is the OK sheet of {record.job}{replaced}."


def job_start(connection: Connection, condition: str | None, job: str, count: int) -> list[StoredSheet]:
    return rows(connection, StoredSheet, _JOB_START, condition=condition, job=job, count=count)


def ok_sheet(connection: Connection, condition: str | None, job: str) -> StoredSheet | None:
    return first(connection, StoredSheet, _OK_SHEET, condition=condition, job=job)


def first_references(connection: Connection, sheet: StoredSheet, layout: Layout, count: int) -> list[StoredSheet]:
    """The earliest sound readings of the same reference strip on the same source."""
    query = SHEETS.where(
        sheets.c.role == Role.REFERENCE,
        sheets.c.condition == sheet.condition,
        sheets.c.source == sheet.source,
        sheets.c.id != sheet.id,
        sheets.c.excluded.is_(None),
        judgements.c.layout_id.in_(select(layouts.c.id).where(layouts.c.tones_sha256 == tones_digest(layout))),
        judgements.c.verdict == Verdict.PASS,
    )
    return rows(connection, StoredSheet, query.order_by(sheets.c.measured_at).limit(count))


def add_reading(
    connection: Connection,
    sheet_id: int,
    file_id: int,
    position: int,
    reading: Reading,
    probes: Sequence[float],
) -> int:
    return insert(
        connection,
        readings,
        sheet_id=sheet_id,
        file_id=file_id,
        position=position,
        mode=reading.mode,
        patches=len(reading.ids),
        has_spectra=reading.spectra is not None,
        instrument=reading.instrument,
        serial_number=reading.serial_number,
        backing=reading.backing,
        **{column.name: probe for column, probe in zip(_PROBES, probes, strict=True)},
    )


def holds_in_a_row(connection: Connection, record: StoredSheet, count: int) -> bool:
    """Whether this sheet and those before it, of its source and condition, make `count` holds in a row."""
    query = SHEETS.where(
        sheets.c.condition == record.condition,
        sheets.c.source == record.source,
        sheets.c.measured_at <= record.measured_at,
        judgements.c.verdict.is_not(None),
    )
    last = rows(connection, StoredSheet, query.order_by(sheets.c.measured_at.desc(), sheets.c.id.desc()).limit(count))
    return sum(sheet.hold is not None for sheet in last) == count


def judged_since(connection: Connection, record: StoredSheet) -> bool:
    """Whether a sheet that its source sent later has a verdict under the same condition."""
    query = SHEETS.where(
        sheets.c.id > record.id,
        sheets.c.source == record.source,
        judgements.c.condition == record.condition,
        judgements.c.verdict != Verdict.HELD,
    )
    return connection.scalar(query.limit(1)) is not None


def is_overtaken(connection: Connection, record: StoredSheet) -> bool:
    """Whether its source has already sent a sheet of the condition that was measured later."""
    query = select(sheets.c.id).where(
        sheets.c.condition == record.condition,
        sheets.c.source == record.source,
        sheets.c.measured_at > record.measured_at,
    )
    return connection.scalar(query.limit(1)) is not None


def latest_roles(connection: Connection, record: StoredSheet, count: int) -> list[Role]:
    """Of the condition's judged sheets up to this one's time, apart from reference strips."""
    query = SHEETS.with_only_columns(sheets.c.role).where(
        sheets.c.condition == record.condition,
        sheets.c.measured_at <= record.measured_at,
        sheets.c.role != Role.REFERENCE,
        judgements.c.verdict != Verdict.HELD,
    )
    return list(connection.scalars(query.order_by(sheets.c.measured_at.desc(), sheets.c.id.desc()).limit(count)))


def newest_sheet(connection: Connection) -> StoredSheet | None:
    return first(connection, StoredSheet, SHEETS.order_by(sheets.c.id.desc()).limit(1))
