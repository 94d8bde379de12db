"""Finds the stored sheet that a file belongs to: the same readings again, or another mode of the same scan."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from qcd import formats
from qcd.colorimetry.cie import to_sheet
from qcd.config import Config
from qcd.ingest import likeness
from qcd.ingest.documents import Document, new_sheet
from qcd.ingest.timing import is_late, keeps_pace
from qcd.sheet import Reading, Sheet
from qcd.store import files, layouts, sheets
from qcd.store.records import StoredReading, StoredSheet

# i1Profiler dates the files of one scan some seconds apart.
SCAN_SPAN = timedelta(minutes=2)

ONE_SAVE = timedelta(seconds=20)
# The clock may be stepped while a writer stalls.
_ANY_TIME = datetime(1970, 1, 2, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def find_sheet(connection: Connection, config: Config, document: Document, now: datetime, backlog: bool) -> StoredSheet:
    """The sheet that the document belongs to: a stored one, or else a new one."""
    new = new_sheet(document, now, backlog)
    mode = config.conditions[new.condition].mode if new.condition else None
    sheet_id = (
        next((copy.sheet_id for copy in files.copies(connection, document.sha256) if copy.sheet_id), None)
        or _find_repeat(connection, document)
        or _find_beginning(connection, document, new)
        or _find_twin(connection, document, new, mode)
    )
    return sheets.get_sheet(connection, sheet_id) if sheet_id else _in_its_turn(connection, document, new)


def _in_its_turn(connection: Connection, document: Document, new: StoredSheet) -> StoredSheet:
    last = next(iter(sheets.latest_in_turn(connection, new.condition, 1)), None)
    if new.late or not is_late(new, document.modified, last):
        return new
    previous = sheets.last_arrival(connection, new.condition, new.source)
    return new.with_changes(late=not (previous and keeps_pace(new, previous)))


def stored_reading(connection: Connection, row: StoredReading) -> Reading:
    data = files.file_bytes(connection, row.file_id)
    assert data is not None
    try:
        readings = formats.read(data, row.file_name)
    except formats.FormatError as error:
        # Part of a sheet, from a serial stream.
        readings = list(error.readings)
    return readings[row.position]


def judged_reading(connection: Connection, record: StoredSheet) -> StoredReading:
    stored = sheets.readings_of(connection, record.id)
    return next((row for row in stored if row.id == record.reading_id), stored[0])


def stored_sheet(connection: Connection, record: StoredSheet) -> Sheet | None:
    """A sheet as it was last judged. None where it was held before it had a layout."""
    if record.layout_id is None:
        return None
    reading = stored_reading(connection, judged_reading(connection, record))
    return to_sheet(reading.laid_out(layouts.get_layout(connection, record.layout_id)))


def _find_repeat(connection: Connection, document: Document) -> int | None:
    for position, reading in document.readings.items():
        for row in sheets.readings_near(connection, len(reading.ids), document.probes[position], likeness.ROUNDING):
            if likeness.same_readings(reading, stored_reading(connection, row)):
                return row.sheet_id
    return None


def _find_twin(connection: Connection, document: Document, new: StoredSheet, mode: str | None) -> int | None:
    """`mode` is the condition's, which a file that states none is taken to be in."""
    condition, measured_at = new.condition, new.measured_at
    near = sheets.sheets_of_scan(connection, new.source, new.scan, measured_at - SCAN_SPAN, measured_at + SCAN_SPAN)
    for sheet in sorted(near, key=lambda sheet: abs(sheet.measured_at - measured_at)):
        if None not in (condition, sheet.condition) and condition != sheet.condition:
            continue
        stored = {row.mode or mode: stored_reading(connection, row) for row in sheets.readings_of(connection, sheet.id)}
        at_once = abs(sheet.measured_at - measured_at) <= ONE_SAVE
        if all(_belongs(reading, stored, reading.mode or mode, at_once) for reading in document.readings.values()):
            return sheet.id
    return None


def _find_beginning(connection: Connection, document: Document, new: StoredSheet) -> int | None:
    """The sheet that was made of this table's first rows, while its writer had stalled."""
    if document.first.has_end_mark:
        return None
    for sheet in sheets.sheets_of_scan(connection, new.source, new.scan, *_ANY_TIME)[:1]:
        last = sheets.readings_of(connection, sheet.id)[-1]
        if last.file_name == document.name and document.data.startswith(
            files.file_bytes(connection, last.file_id) or b"\0"
        ):
            return sheet.id
    return None


def _belongs(reading: Reading, stored: dict[str | None, Reading], mode: str | None, at_once: bool) -> bool:
    other = stored.get(mode) or next(iter(stored.values()))
    if len(other.ids) != len(reading.ids):
        return False
    if mode in stored:
        return likeness.is_lab_export(reading, other)
    return likeness.modes_agree(reading, other, loosely=at_once or "M3" in (reading.mode, other.mode))
