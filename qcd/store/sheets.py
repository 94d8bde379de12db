"""Sheets and their readings, and the sheets around one that bear on its verdict. No numpy: `status` imports this."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, func, select

from qcd.errors import InputError
from qcd.store.records import Alert, ModelVersion, StoredJob, StoredReading, StoredSheet
from qcd.store.schema import (
    alert_events,
    conditions,
    corrections,
    files,
    judgements,
    layouts,
    readings,
    sheets,
)
from qcd.store.statements import Prepared, first, insert, rows, update
from qcd.store.views import DriftRow, drift
from qcd.terms import Correction, Hold, Role, Verdict

if TYPE_CHECKING:
    from qcd.sheet import Reading

_OWN_COLUMNS = [column.name for column in sheets.c if not column.primary_key]
_PROBES = [readings.c[f"probe_{n}"] for n in (1, 2, 3, 4)]
_READINGS = select(readings, files.c.name.label("file_name")).join(files)
_BY_PROBES = Prepared(
    _READINGS.where(
        readings.c.patches == bindparam("patches"),
        *(probe.between(bindparam(f"low_{n}"), bindparam(f"high_{n}")) for n, probe in enumerate(_PROBES)),
    )
    .order_by(readings.c.id.desc())
    .limit(4)
)
_BY_SCAN = Prepared(
    select(sheets)
    .where(
        sheets.c.scan == bindparam("scan"),
        sheets.c.source == bindparam("source"),
        sheets.c.measured_at.between(bindparam("start"), bindparam("end")),
    )
    .order_by(sheets.c.id.desc())
    .limit(8)
)
_OF_SHEET = Prepared(_READINGS.where(readings.c.sheet_id == bindparam("sheet_id")).order_by(readings.c.id))

# A sheet with its latest judgement, whose columns are null while it has none.
SHEETS = select(
    sheets, *(column for column in judgements.c if column.name not in ("id", "sheet_id", "condition"))
).outerjoin(judgements, judgements.c.id == sheets.c.judgement_id)
_UNJUDGED = Prepared(SHEETS.where(sheets.c.judgement_id.is_(None)))
_HELD = (
    select(sheets.c.id)
    .join(judgements, judgements.c.id == sheets.c.judgement_id)
    .where(judgements.c.hold.is_not(None), sheets.c.role != Role.VOID)
    .order_by(sheets.c.id)
)
_HELD_BEFORE_MODEL = _HELD.join(conditions, conditions.c.condition == judgements.c.condition).where(
    judgements.c.hold == Hold.MODEL,
    conditions.c.baseline_version.is_distinct_from(judgements.c.baseline_version),
)
_MEASURED = SHEETS.add_columns(*readings.c["patches", "has_spectra", "instrument", "serial_number", "backing"]).join(
    readings, readings.c.id == judgements.c.reading_id
)
_OF_THE_PRESS = (sheets.c.role != Role.REFERENCE) & (sheets.c.role != Role.VOID)
_IN_TURN = sheets.c.condition == bindparam("condition"), ~sheets.c.late
_NEWEST_FIRST = SHEETS.where(*_IN_TURN, _OF_THE_PRESS).order_by(sheets.c.id.desc()).limit(bindparam("count"))
_LATEST = Prepared(_NEWEST_FIRST)
_BY_ID = Prepared(SHEETS.where(sheets.c.id == bindparam("sheet_id")))
_OK_SHEETS = Prepared(
    SHEETS.where(
        sheets.c.job == bindparam("job"),
        sheets.c.condition == bindparam("condition"),
        sheets.c.ok_marked_at.is_not(None),
    ).order_by(sheets.c.ok_marked_at.desc())
)
_PULLS = Prepared(
    SHEETS.where(
        sheets.c.job == bindparam("job"),
        sheets.c.condition == bindparam("condition"),
        (sheets.c.role == Role.PRODUCTION) | (sheets.c.role == Role.MAKE_READY),
        judgements.c.verdict != Verdict.HELD,
    )
    .order_by(sheets.c.id.desc())
    .limit(bindparam("count"))
)


class MeasuredSheet(StoredSheet, frozen=True, kw_only=True):
    """With the facts of the reading that was judged."""

    patches: int
    has_spectra: bool
    instrument: str | None
    serial_number: str | None
    backing: str | None


def add_sheet(connection: Connection, record: StoredSheet) -> StoredSheet:
    values = {name: getattr(record, name) for name in _OWN_COLUMNS}
    return record.with_changes(id=insert(connection, sheets, **values))


def get_sheet(connection: Connection, sheet_id: int) -> StoredSheet:
    if (sheet := first(connection, StoredSheet, _BY_ID, sheet_id=sheet_id)) is None:
        raise InputError(f"there is no sheet {sheet_id}")
    return sheet


def readings_of(connection: Connection, sheet_id: int) -> list[StoredReading]:
    return rows(connection, StoredReading, _OF_SHEET, sheet_id=sheet_id)


def readings_near(connection: Connection, patches: int, probes: Sequence[float], within: float) -> list[StoredReading]:
    bounds = {f"low_{n}": probe - within for n, probe in enumerate(probes)}
    bounds |= {f"high_{n}": probe + within for n, probe in enumerate(probes)}
    return rows(connection, StoredReading, _BY_PROBES, patches=patches, **bounds)


def sheets_of_scan(connection: Connection, source: str, scan: str, start: datetime, end: datetime) -> list[StoredSheet]:
    """The last few to arrive, newest first."""
    return rows(connection, StoredSheet, _BY_SCAN, source=source, scan=scan, start=start, end=end)


def unjudged(connection: Connection) -> list[StoredSheet]:
    return rows(connection, StoredSheet, _UNJUDGED)


def held(connection: Connection) -> list[int]:
    """The ids of the sheets that are held now, in order of arrival."""
    return list(connection.scalars(_HELD))


def held_before_model(connection: Connection) -> list[int]:
    """Those held for want of a model, where the condition's baseline has changed since."""
    return list(connection.scalars(_HELD_BEFORE_MODEL))


def since_training(connection: Connection, trained: ModelVersion, count: int) -> list[MeasuredSheet]:
    """The press's last sheets, newest first, apart from those that the `trained` version's chart outdated."""
    newer = (sheets.c.measured_at >= (trained.measured_at or trained.created_at)) | (
        sheets.c.received_at > trained.created_at
    )
    query = _MEASURED.where(*_IN_TURN, sheets.c.role.not_in((Role.REFERENCE, Role.HISTORY)), newer)
    return rows(connection, MeasuredSheet, query.order_by(sheets.c.id.desc()).limit(count), condition=trained.condition)


def trended_after(
    connection: Connection, condition: str, sheet_id: int, baseline_version: int | None, count: int
) -> list[MeasuredSheet]:
    """The later production and OK sheets that this baseline judged, in their turn."""
    query = _MEASURED.where(
        *_IN_TURN,
        sheets.c.id > sheet_id,
        (sheets.c.role == Role.PRODUCTION) | sheets.c.ok_marked_at.is_not(None),
        judgements.c.hold.is_(None),
        judgements.c.baseline_version.is_not_distinct_from(baseline_version),
    )
    return rows(connection, MeasuredSheet, query.order_by(sheets.c.id).limit(count), condition=condition)


def latest_in_turn(connection: Connection, condition: str | None, count: int) -> list[StoredSheet]:
    """The press's last sheets, newest first."""
    return rows(connection, StoredSheet, _LATEST, condition=condition, count=count)


def in_turn_through(connection: Connection, condition: str, sheet_id: int, count: int) -> list[StoredSheet]:
    """What were the press's last sheets when this one came."""
    return rows(connection, StoredSheet, _NEWEST_FIRST.where(sheets.c.id <= sheet_id), condition=condition, count=count)


def last_arrival(connection: Connection, condition: str | None, source: str) -> StoredSheet | None:
    """Late or not."""
    query = SHEETS.where(sheets.c.condition == condition, sheets.c.source == source)
    return first(connection, StoredSheet, query.order_by(sheets.c.id.desc()).limit(1))


def pulls_of(connection: Connection, job: StoredJob, last: int = -1) -> list[StoredSheet]:
    """Its judged make-ready and production sheets, in order: all of them, or only the last few."""
    return rows(connection, StoredSheet, _PULLS, job=job.name, condition=job.condition, count=last)[::-1]


def of_job(connection: Connection, condition: str | None, job: str) -> list[StoredSheet]:
    """All but the void ones."""
    return rows(
        connection, StoredSheet, SHEETS.where(sheets.c.job == job, sheets.c.condition == condition, _OF_THE_PRESS)
    )


def ok_sheets(connection: Connection, record: StoredSheet, side: str | None) -> list[StoredSheet]:
    """Those of the record's job that bear on this side, the last marked first. Each side may have its own."""
    marked = rows(connection, StoredSheet, _OK_SHEETS, condition=record.condition, job=record.job) if record.job else []
    return [sheet for sheet in marked if side is None or sheet.side in (None, side)]


def reference_sheet(
    connection: Connection, record: StoredSheet, side: str | None, following: bool = False
) -> StoredSheet | None:
    """The OK sheet that the record is judged against.

    A mark of release 0.1 only informed. So in `following` a correction, a verdict that was given without it stays
    without it, unless the sheet has been moved into that job.
    """
    ok_sheet = next((sheet for sheet in ok_sheets(connection, record, side)[:1] if record.comes_after(sheet)), None)
    if ok_sheet and following and not is_signed(ok_sheet) and record.ok_sheet_id is None:
        return ok_sheet if _was_moved(connection, record) else None
    return ok_sheet


def is_signed(sheet: StoredSheet) -> bool:
    """Whether a person made it the reference. Release 0.1 recorded no name with a mark."""
    return sheet.ok_marked_by is not None


def _was_moved(connection: Connection, record: StoredSheet) -> bool:
    own = corrections.c.job == record.job, corrections.c.sheet_id == record.id
    return connection.scalar(select(corrections.c.id).where(*own, corrections.c.action == Correction.MOVED)) is not None


def save_sheet(connection: Connection, sheet_id: int, **values: object) -> None:
    update(connection, sheets, sheet_id, **values)


def exclude_sheet(connection: Connection, sheet_id: int, note: str) -> None:
    save_sheet(connection, get_sheet(connection, sheet_id).id, excluded=note)


def late_failure_stands(connection: Connection, alert: Alert) -> bool:
    """Whether the last sheet among the alert's events came out of its turn, and still fails in production."""
    last = connection.scalar(select(func.max(alert_events.c.sheet_id)).where(alert_events.c.alert_id == alert.id))
    sheet = first(connection, StoredSheet, _BY_ID, sheet_id=last)
    failing = alert.condition, Role.PRODUCTION, Verdict.FAIL
    return sheet is not None and sheet.late and (sheet.condition, sheet.role, sheet.verdict) == failing


def waiting_for_model(connection: Connection, condition: str, count: int) -> list[StoredSheet]:
    """The newest that are held for want of one, oldest first."""
    query = SHEETS.where(judgements.c.hold == Hold.MODEL, judgements.c.condition == condition, _OF_THE_PRESS)
    return rows(connection, StoredSheet, query.order_by(sheets.c.measured_at.desc()).limit(count))[::-1]


def still_held(connection: Connection, count: int, skip: int = 0) -> list[DriftRow]:
    """Newest first, apart from those that were dismissed, or misread and then measured again."""
    again, verdict = sheets.alias("again"), judgements.alias("verdict")
    measured_again = (
        select(again.c.id)
        .join(verdict, verdict.c.id == again.c.judgement_id)
        .where(again.c.id > sheets.c.id, verdict.c.hold.is_(None), again.c.source == sheets.c.source)
    )
    # The next pull of its job takes a bad reading's place. A wrong export is mended only by the same scan.
    same_job = again.c.condition == sheets.c.condition, again.c.job.is_not_distinct_from(sheets.c.job)
    misread = judgements.c.hold.in_((Hold.SCREENING, Hold.PATCHES))
    mended = (misread & measured_again.where(*same_job).exists()) | measured_again.where(
        again.c.scan == sheets.c.scan
    ).exists()
    chosen = _HELD.where(~mended).order_by(None).order_by(sheets.c.id.desc()).limit(count).offset(skip)
    return rows(
        connection, DriftRow, select(drift).where(drift.c.sheet_id.in_(chosen)).order_by(drift.c.sheet_id.desc())
    )


def first_references(connection: Connection, sheet: StoredSheet, tones_sha256: bytes, count: int) -> list[StoredSheet]:
    """The earliest sound readings of the same reference strip on the same source."""
    query = SHEETS.where(
        sheets.c.role == Role.REFERENCE,
        sheets.c.condition == sheet.condition,
        sheets.c.source == sheet.source,
        sheets.c.id != sheet.id,
        sheets.c.excluded.is_(None),
        judgements.c.layout_id.in_(select(layouts.c.id).where(layouts.c.tones_sha256 == tones_sha256)),
        judgements.c.verdict == Verdict.PASS,
    )
    return rows(connection, StoredSheet, query.order_by(sheets.c.measured_at).limit(count))


def add_reading(
    connection: Connection,
    sheet_id: int,
    file_id: int,
    position: int,
    reading: "Reading",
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
    own = sheets.c.condition == record.condition, sheets.c.source == record.source, sheets.c.id <= record.id
    query = SHEETS.where(*own, judgements.c.verdict.is_not(None)).order_by(sheets.c.id.desc())
    last = rows(connection, StoredSheet, query.limit(count))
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


def newest_sheet(connection: Connection) -> StoredSheet | None:
    return first(connection, StoredSheet, SHEETS.order_by(sheets.c.id.desc()).limit(1))
