"""Sheets and their readings, and the sheets around one that bear on its verdict."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from qcd.errors import InputError
from qcd.layout import Floats
from qcd.sheet import Reading
from qcd.store.database import Row, first, insert, rows, update
from qcd.store.judgements import cmyk_digest
from qcd.store.schema import (
    conditions,
    files,
    judgements,
    layouts,
    readings,
    sheets,
)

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
    judgements.c.hold == "model",
    conditions.c.baseline_version.is_distinct_from(judgements.c.baseline_version),
)
_VETTED = (
    select(
        *sheets.c["id", "judgement_id"],
        *judgements.c["active_version", "active_mean_de00", "active_mean_rmse"],
    )
    .add_columns(readings.c.patches)
    .join_from(sheets, judgements, judgements.c.id == sheets.c.judgement_id)
    .join(readings, readings.c.id == judgements.c.reading_id)
    .where(
        sheets.c.condition == bindparam("condition"),
        sheets.c.role == "production",
        sheets.c.excluded.is_(None),
        (sheets.c.measured_at >= bindparam("chart_at")) | (sheets.c.received_at > bindparam("created_at")),
    )
    .where(judgements.c.hold.is_(None), ~judgements.c.gross, judgements.c.active_mean_rmse.is_not(None))
    .order_by(sheets.c.measured_at.desc(), sheets.c.id.desc())
    .limit(bindparam("count"))
)
_IN_JOB = SHEETS.where(sheets.c.job == bindparam("job"), sheets.c.condition == bindparam("condition"))
_JOB_START = (
    _IN_JOB.where(judgements.c.verdict != "held", sheets.c.role != "reference")
    .order_by(sheets.c.measured_at)
    .limit(bindparam("count"))
)
_OK_SHEET = _IN_JOB.where(sheets.c.ok_marked_at.is_not(None)).order_by(sheets.c.ok_marked_at.desc()).limit(1)


def get_sheet(connection: Connection, sheet_id: int) -> Row:
    if (sheet := first(connection, SHEETS.where(sheets.c.id == sheet_id))) is None:
        raise InputError(f"there is no sheet {sheet_id}")
    return sheet


def readings_of(connection: Connection, sheet_id: int) -> list[Row]:
    return rows(connection, _OF_SHEET, sheet_id=sheet_id)


def readings_near(connection: Connection, patches: int, probes: Sequence[float], within: float) -> list[Row]:
    bounds = {f"low_{n}": probe - within for n, probe in enumerate(probes)}
    bounds |= {f"high_{n}": probe + within for n, probe in enumerate(probes)}
    return rows(connection, _BY_PROBES, patches=patches, **bounds)


def sheets_of_scan(connection: Connection, source: str, scan: str, start: datetime, end: datetime) -> list[Row]:
    """The last few, newest first."""
    return rows(connection, _BY_SCAN, source=source, scan=scan, start=start, end=end)


def unjudged(connection: Connection) -> list[Row]:
    return rows(connection, _UNJUDGED)


def held(connection: Connection) -> list[int]:
    """The ids of the sheets that are held now, in order of measurement."""
    return list(connection.scalars(_HELD))


def held_before_model(connection: Connection) -> list[int]:
    """Those held for want of a model, where the condition's baseline has changed since."""
    return list(connection.scalars(_HELD_BEFORE_MODEL))


def vetted(connection: Connection, trained: Row, count: int) -> list[Row]:
    """The last sheets that may train, newest first, apart from those that the `trained` version's chart outdated."""
    since = {"created_at": trained["created_at"], "chart_at": trained["measured_at"] or trained["created_at"]}
    return rows(connection, _VETTED, condition=trained["condition"], count=count, **since)


def exclude_sheet(connection: Connection, sheet_id: int, note: str) -> None:
    update(connection, sheets, get_sheet(connection, sheet_id)["id"], excluded=note)


def mark_ok_sheet(connection: Connection, sheet_id: int, now: datetime) -> str:
    """In place of any earlier one. Gives what was done, in words."""
    record = get_sheet(connection, sheet_id)
    if record["job"] is None:
        raise InputError(f"sheet {sheet_id} belongs to no job: set its source's job_pattern")
    if record["verdict"] in (None, "held"):
        raise InputError(f"sheet {sheet_id} is held, so it cannot be an OK sheet")
    if earlier := ok_sheet(connection, record["condition"], record["job"]):
        update(connection, sheets, earlier["id"], ok_marked_at=None)
    update(connection, sheets, sheet_id, ok_marked_at=now)
    replaced = f", in place of sheet {earlier['id']}" if earlier else ""
    return f"Sheet {sheet_id} ({record['verdict']}) is the OK sheet of {record['job']}{replaced}."


def job_start(connection: Connection, condition: str, job: str, count: int) -> list[Row]:
    return rows(connection, _JOB_START, condition=condition, job=job, count=count)


def ok_sheet(connection: Connection, condition: str, job: str) -> Row | None:
    return first(connection, _OK_SHEET, condition=condition, job=job)


def first_references(connection: Connection, sheet: Row, cmyk: Floats, count: int) -> list[Row]:
    """The earliest sound readings of the same reference strip on the same source."""
    query = SHEETS.where(
        sheets.c.role == "reference",
        sheets.c.condition == sheet["condition"],
        sheets.c.source == sheet["source"],
        sheets.c.id != sheet["id"],
        sheets.c.excluded.is_(None),
        judgements.c.layout_id.in_(select(layouts.c.id).where(layouts.c.cmyk_sha256 == cmyk_digest(cmyk))),
        judgements.c.verdict == "pass",
    )
    return rows(connection, query.order_by(sheets.c.measured_at).limit(count))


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


def holds_in_a_row(connection: Connection, record: Row, count: int) -> bool:
    """Whether this sheet and those before it, of its source and condition, make `count` holds in a row."""
    query = SHEETS.where(
        sheets.c.condition == record["condition"],
        sheets.c.source == record["source"],
        sheets.c.measured_at <= record["measured_at"],
        judgements.c.verdict.is_not(None),
    )
    last = rows(connection, query.order_by(sheets.c.measured_at.desc(), sheets.c.id.desc()).limit(count))
    return sum(sheet["hold"] is not None for sheet in last) == count


def judged_since(connection: Connection, record: Row) -> bool:
    """Whether a sheet that its source sent later has a verdict under the same condition."""
    query = SHEETS.where(
        sheets.c.id > record["id"],
        sheets.c.source == record["source"],
        judgements.c.condition == record["condition"],
        judgements.c.verdict != "held",
    )
    return first(connection, query.limit(1)) is not None


def is_overtaken(connection: Connection, record: Row) -> bool:
    """Whether its source has already sent a sheet of the condition that was measured later."""
    query = select(sheets.c.id).where(
        sheets.c.condition == record["condition"],
        sheets.c.source == record["source"],
        sheets.c.measured_at > record["measured_at"],
    )
    return first(connection, query.limit(1)) is not None


def latest_roles(connection: Connection, record: Row, count: int) -> list[str]:
    """Of the condition's judged sheets up to this one's time, apart from reference strips."""
    query = SHEETS.with_only_columns(sheets.c.role).where(
        sheets.c.condition == record["condition"],
        sheets.c.measured_at <= record["measured_at"],
        sheets.c.role != "reference",
        judgements.c.verdict != "held",
    )
    return list(connection.scalars(query.order_by(sheets.c.measured_at.desc(), sheets.c.id.desc()).limit(count)))
