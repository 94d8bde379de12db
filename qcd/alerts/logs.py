"""alerts.log and alerts.jsonl. Each catches up from the database, by the event id on its last line."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from qcd.host import access
from qcd.host.files import rotate, rotated
from qcd.store.alerts import events_after, newest_event
from qcd.store.database import Database
from qcd.store.records import LoggedEvent
from qcd.terms import AlertEvent
from qcd.text import local_time, printable

ROTATE_BYTES = 10_000_000
ROTATED_FILES = 5

# Longer than any line, whose message is cut to a size that a person could read.
_TAIL_BYTES = 65536
_MESSAGE_CHARACTERS = 2000
_EVENT_ID = re.compile(rb'(?:, event |"event_id": )(\d+)[\]}]\r?\n')
_LOCK_SECONDS = 5
# Each log's last event, for when another program has taken the log away.
_MARKS, _MARKS_BYTES = "alerts.written", 128


def text_line(event: LoggedEvent) -> str:
    level = "OK" if event.event == AlertEvent.RESOLVED else event.severity.upper()
    about = " ".join(filter(None, (event.condition, event.kind)))
    return printable(
        f"{local_time(event.time)} {level} {about} {event.event}: "
        f"{event.message[:_MESSAGE_CHARACTERS]} [alert {event.alert_id}, event {event.id}]"
    )


def json_line(event: LoggedEvent) -> str:
    line = {
        name: getattr(event, name) for name in ("time", "event", "alert_id", "condition", "kind", "severity", "ink")
    }
    line["time"] = event.time.isoformat()
    return json.dumps(line | {"message": event.message[:_MESSAGE_CHARACTERS], "event_id": event.id})


class AlertLogs:
    def __init__(self, state_dir: Path, database: Database) -> None:
        self._folder, self._database = state_dir, database
        self._written: int | None = None
        self._failure: str | None = None

    def catch_up(self) -> None:
        """Call it after a commit, so that the logs never hold an event that the database lacks.

        A lasting failure, such as a full disk, is raised only the first time.
        """
        try:
            self.write()
            self._failure = None
        except OSError as error:
            last, self._failure = self._failure, str(error)
            if last != self._failure:
                raise

    def write(self) -> None:
        """Raises OSError for a log that cannot be written, once the other one has been."""
        with self._database.reading() as connection:
            if newest_event(connection) == self._written:
                return
        # Commands write to the logs too, beside the daemon.
        with access.file_lock(self._folder / "alerts.lock", _LOCK_SECONDS), self._database.reading() as connection:
            marks, failure = self._read_marks(), None
            for name, render in (("alerts.log", text_line), ("alerts.jsonl", json_line)):
                try:
                    marks[name] = _append(connection, self._folder / name, render, marks.get(name, 0))
                except OSError as error:
                    failure = OSError(f"cannot write {self._folder / name} ({error.strerror}): its events wait")
            with access.create(self._folder / _MARKS).open("r+b") as file:
                file.write(msgspec.json.encode(marks).ljust(_MARKS_BYTES))
            if failure is not None:
                raise failure
            self._written = newest_event(connection)

    def _read_marks(self) -> dict[str, int]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / _MARKS).read_bytes(), type=dict[str, int])
        return {}


def _append(connection: Connection, log: Path, render: Callable[[LoggedEvent], str], mark: int) -> int:
    """Gives the last event that it now has."""
    written = _last_event(log) or mark or _last_event(rotated(log, 1))
    access.create(log)
    if written > newest_event(connection):
        # The database was restored from a backup, and its ids will be used again.
        if log.stat().st_size:
            rotate(log, ROTATED_FILES)
            access.create(log)
        written = 0
    while events := events_after(connection, written):
        if log.stat().st_size >= ROTATE_BYTES:
            rotate(log, ROTATED_FILES)
        with access.create(log).open("ab") as file:
            file.write("".join(f"{render(event)}\n" for event in events).encode())
            file.flush()
            os.fsync(file.fileno())
        written = events[-1].id
    return written


def _last_event(log: Path) -> int:
    """Also cuts off a line that a power failure left unfinished."""
    if not log.exists():
        return 0
    with log.open("r+b") as file:
        start = file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        tail = file.read()
        whole = tail[: tail.rfind(b"\n") + 1]
        if whole != tail:
            file.truncate(start + len(whole))
    # Someone may have typed a note below the last event.
    found = _EVENT_ID.findall(whole)
    return int(found[-1]) if found else 0
