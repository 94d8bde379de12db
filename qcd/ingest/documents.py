"""A document on its way in: its bytes, and what they parsed to."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

from qcd import formats
from qcd.config import Source
from qcd.drivers.exports import read_export, valid_name
from qcd.ingest import likeness
from qcd.ingest.routing import Destination, destination, job_name
from qcd.ingest.timing import timing
from qcd.sheet import Reading
from qcd.store.files import digest
from qcd.store.records import StoredSheet
from qcd.terms import Role

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    """A configured source, or one made up for files given on the command line."""

    name: str
    source: Source


@dataclass(frozen=True, eq=False)
class Document:
    origin: Origin
    name: str
    data: bytes
    # The readings that can be judged, by their place in the file.
    readings: dict[int, Reading]
    # Why there are none.
    problem: str | None = None
    # Whether more bytes could still change what it says.
    may_grow: bool = False
    # Why it is only part of a sheet.
    partial: str | None = None
    # The driver's stamp, stored with the document so that it is not read again.
    stamp: str | None = None
    # The file's own time, which tells an old export from a live one.
    modified: datetime | None = None

    @property
    def first(self) -> Reading:
        return next(iter(self.readings.values()))

    @property
    def measured_at(self) -> datetime | None:
        """For putting documents in order. None where only its arrival can tell."""
        if not self.readings:
            return None
        now = datetime.now(UTC)
        measured_at = timing(self.first, self.modified, now, backlog=True).measured_at
        return None if measured_at == now else measured_at

    @cached_property
    def sha256(self) -> bytes:
        return digest(self.data)

    @cached_property
    def destination(self) -> Destination:
        return destination(self.origin.source, self.name, self.first.header)

    @cached_property
    def probes(self) -> dict[int, list[float]]:
        return {position: likeness.probes(reading) for position, reading in self.readings.items()}

    @cached_property
    def scan(self) -> str:
        """What the files of one scan's modes have in common."""
        path = PurePosixPath(self.name)
        return f"{path.parent}/{formats.scan_name(path.name)}".lower()

    @cached_property
    def job(self) -> str | None:
        return None if self.destination.reference else job_name(self.origin.source, self.name, self.first.header)

    def set_aside(self, error: Exception) -> "Document":
        """This document as a rejected one, after a fault of qcd's own, so that it blocks no other."""
        return replace(self, readings={}, problem=own_fault(self.name, error), may_grow=False)


def own_fault(name: str, error: Exception) -> str:
    """Logs the traceback, and gives the reason to store."""
    log.error("qcd failed on %s", name, exc_info=error)
    return f"qcd failed on this file ({type(error).__name__}: {error}); please report it"


def parse(origin: Origin, name: str, data: bytes, partial: str | None = None) -> Document:
    document = Document(origin, valid_name(name), data, {}, partial=partial)
    zone = ZoneInfo(origin.source.timezone) if origin.source.timezone else None
    try:
        parsed = formats.read(data, name, zone, origin.source.date_order)
    except formats.FormatError as error:
        if not (partial and error.readings):
            problem = f"{partial} ({error})" if partial else str(error)
            return replace(document, problem=problem, may_grow=isinstance(error, formats.Incomplete))
        parsed = list(error.readings)
    except Exception as error:
        return document.set_aside(error)
    readings, problems = {}, []
    for position, reading in enumerate(parsed):
        try:
            formats.require_measurements(reading)
            readings[position] = reading
        except formats.FormatError as error:
            problems.append(str(error))
    may_grow = not all(reading.has_end_mark for reading in parsed)
    return replace(document, readings=readings, problem=None if readings else problems[0], may_grow=may_grow)


def unreadable(origin: Origin, name: str, error: OSError) -> Document:
    return Document(origin, valid_name(name), b"", {}, f"cannot be read: {error.strerror}")


def load(origin: Origin, name: str, path: Path) -> Document:
    try:
        modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return replace(parse(origin, name, read_export(path)), modified=modified)
    except OSError as error:
        return unreadable(origin, name, error)


def new_sheet(document: Document, now: datetime, backlog: bool) -> StoredSheet:
    """The record that the document would get, if it belongs to no stored sheet."""
    goal, when = document.destination, timing(document.first, document.modified, now, backlog)
    return StoredSheet(
        condition=goal.condition,
        source=document.origin.name,
        scan=document.scan,
        measured_at=when.measured_at,
        received_at=now,
        job=document.job,
        role=Role.REFERENCE if goal.reference else Role.PRODUCTION,
        backlog=backlog,
        defect=document.partial or goal.problem,
        late=when.doubtful,
    )
