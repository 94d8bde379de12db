"""A document on its way in: its bytes, and what they parsed to."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

from qcd import formats
from qcd.config import Source
from qcd.drivers.exports import read_export, valid_name
from qcd.ingest.routing import Destination, destination, job_name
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

    @property
    def first(self) -> Reading:
        return next(iter(self.readings.values()))

    @property
    def measured_at(self) -> datetime | None:
        return self.first.measured_at if self.readings else None

    @cached_property
    def sha256(self) -> bytes:
        return digest(self.data)

    @cached_property
    def destination(self) -> Destination:
        return destination(self.origin.source, self.name, self.first.header)

    def set_aside(self, error: Exception) -> "Document":
        """This document as a rejected one, after a fault of qcd's own, so that it blocks no other."""
        return replace(self, readings={}, problem=own_fault(self.name, error), may_grow=False)


def stated_time(reading: Reading, now: datetime) -> datetime | None:
    """None where it is unknown or in the future, so that a doubtful date turns no sheet into history."""
    return reading.measured_at if reading.measured_at and reading.measured_at <= now else None


def measuring_time(reading: Reading, now: datetime) -> datetime:
    """The arrival time stands in for one that is unknown, in the future, or only today's date."""
    stated = stated_time(reading, now)
    return now if stated is None or (reading.date_only and now - stated < timedelta(days=1)) else stated


def own_fault(name: str, error: Exception) -> str:
    """Logs the traceback, and gives the reason to store."""
    log.error("qcd failed on %s", name, exc_info=error)
    return f"qcd failed on this file ({type(error).__name__}: {error}); please report it"


def parse(origin: Origin, name: str, data: bytes, partial: str | None = None) -> Document:
    document = Document(origin, valid_name(name), data, {}, partial=partial)
    try:
        parsed = formats.read(data, name, ZoneInfo(origin.source.timezone) if origin.source.timezone else None)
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
        return parse(origin, name, read_export(path))
    except OSError as error:
        return unreadable(origin, name, error)


def new_sheet(document: Document, now: datetime, backlog: bool) -> StoredSheet:
    """The record that the document would get, if it belongs to no stored sheet."""
    goal, path = document.destination, PurePosixPath(document.name)
    return StoredSheet(
        condition=goal.condition,
        source=document.origin.name,
        scan=f"{path.parent}/{formats.scan_name(path.name)}".lower(),
        measured_at=measuring_time(document.first, now),
        received_at=now,
        job=job_name(document.origin.source, document.name, document.first.header),
        role=Role.REFERENCE if goal.reference else Role.PRODUCTION,
        backlog=backlog,
        defect=document.partial or goal.problem,
    )
