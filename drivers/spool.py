"""A serial reading cannot be read again, so it is on disk from its first byte until it is in the database.

Bytes go to the journal before they are parsed. A finished sheet goes to a file of its own, and only then is
the journal cut down to the sheet in hand. A sheet's file is named after the journal and its place in it, so
replaying a journal after a crash finds the files that it has already made.
"""

import logging
import os
import secrets
import threading
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from qcd import formats
from qcd.drivers.base import Arrival
from qcd.drivers.disk import write_whole
from qcd.drivers.gathering import Gathered, Gatherer
from qcd.sheet import Reading

log = logging.getLogger(__name__)

# A wrong baud rate makes noise without end, which must not fill the database.
NOISE_DOCUMENTS_A_DAY = 200
NOISE_BYTES_A_DAY = 8 * 2**20

_DAY = 86_400.0


class Spool:
    """The finished documents. One thread adds them and another takes them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._changed = threading.Condition()
        self._paths: dict[str, Path] = {}
        self._unreported: list[Arrival] = []
        self._woken = False

    def write(self, key: str, arrival: Arrival, data: bytes) -> Path:
        path = self.folder / f"{key}.sheet"
        if not path.exists():
            write_document(path, arrival, data)
        return path

    def publish(self, paths: list[Path], stored: Container[str] = ()) -> None:
        for path in paths:
            with path.open("rb") as file:
                arrival = _arrival(path, file.readline())
            if arrival.name in stored:
                path.unlink()
                continue
            with self._changed:
                if self._paths.setdefault(arrival.name, path) is path:
                    self._unreported.append(arrival)
        with self._changed:
            self._changed.notify_all()

    def publish_all(self, stored: Container[str]) -> None:
        with self._changed:
            self.publish(sorted(self.folder.glob("*.sheet")), stored)

    def take(self, timeout: float) -> list[Arrival]:
        with self._changed:
            self._changed.wait_for(lambda: self._unreported or self._woken, timeout)
            taken, self._unreported, self._woken = self._unreported, [], False
        return taken

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def read(self, arrival: Arrival) -> bytes:
        if arrival.name not in self._paths:
            raise FileNotFoundError(arrival.name)
        return read_document(self._paths[arrival.name])[1][: formats.MAX_BYTES + 1]

    def drop(self, arrival: Arrival) -> None:
        if path := self._paths.pop(arrival.name, None):
            with suppress(OSError):  # The next start drops what is already stored.
                path.unlink()


def write_document(path: Path, arrival: Arrival, data: bytes) -> None:
    write_whole(path, msgspec.json.encode(arrival) + b"\n" + data)


def read_document(path: Path) -> tuple[Arrival, bytes]:
    first_line, _, data = path.read_bytes().partition(b"\n")
    return _arrival(path, first_line), data


def _arrival(path: Path, first_line: bytes) -> Arrival:
    try:
        return msgspec.json.decode(first_line, type=Arrival)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return Arrival(path.name, "damaged", path.stat().st_mtime, True, "its spool file was damaged")


class Recorder:
    """Takes a port's bytes to the spool. While the disk is full they wait in memory."""

    def __init__(self, gatherer: Gatherer, spool: Spool) -> None:
        self._gatherer, self._spool = gatherer, spool
        self.folder = spool.folder
        self._journal = spool.folder / "journal"
        self._token = ""
        self._documents_made = 0
        self._unsaved: list[tuple[str, Arrival, bytes]] = []
        # Whether the journal has to be written afresh before anything is added to it.
        self._stale = True
        self._last_byte_at = 0.0
        self._pause_from: float | None = None
        self._noise = _NoiseAllowance()
        self.fault: str | None = None

    def recover(self, stored: Container[str]) -> None:
        """What was in hand when qcd stopped is a partial sheet: whatever followed it was missed."""
        with suppress(FileNotFoundError):
            token, _, recorded = self._journal.read_bytes().partition(b"\n")
            self._token = token.decode() if token.isalnum() else _new_token()
            self._last_byte_at = self._journal.stat().st_mtime
            self._queue(self._gatherer.feed(recorded) + self._gatherer.end("qcd was stopped"))
        self._write()
        self._unsaved.clear()
        self._spool.publish_all(stored)

    def record(self, chunk: bytes) -> None:
        if not self._stale:
            try:
                with self._journal.open("ab") as journal:
                    journal.write(chunk)
                    journal.flush()
                    os.fsync(journal.fileno())
            except OSError:
                self._stale = True
        self._last_byte_at, self._pause_from = time.time(), time.monotonic()
        self._queue(self._gatherer.feed(chunk))
        if self._stale or self._journal.stat().st_size > 2 * formats.MAX_BYTES:
            self._save()

    def end(self, interruption: str | None = None) -> None:
        if self._pause_from is not None:
            self._pause_from, self._stale = None, True
        # The parser is told even with nothing in hand, since a sheet may begin while the link is down.
        self._queue(self._gatherer.end(interruption))
        if self._stale:
            self._save()

    def note_silence(self) -> None:
        """Ends the sheet if the pause has been long enough."""
        if self._pause_from is not None and time.monotonic() - self._pause_from >= self._gatherer.pause():
            self.end()
        elif self._stale:
            self._save()

    def is_overfull(self) -> bool:
        return sum(len(data) for _, _, data in self._unsaved) > formats.MAX_BYTES

    def _queue(self, gathered: list[Gathered]) -> None:
        when = datetime.fromtimestamp(self._last_byte_at, UTC).astimezone()
        for each in gathered:
            self._stale = True
            self._documents_made += 1
            content = each.content
            data = formats.write_cgats(replace(content, measured_at=when)) if isinstance(content, Reading) else content
            if each.is_noise and not self._noise.allows(len(data)):
                continue
            key = f"{self._token}-{self._documents_made:06}"
            ending = "-noise.bin" if each.is_noise else ".txt"
            name = f"{when:%Y-%m-%d_%H-%M-%S}_{self._token[-8:]}-{self._documents_made}{ending}"
            # A microsecond each keeps the documents of one chunk in order.
            modified = self._last_byte_at + self._documents_made / 1e6
            self._unsaved.append((key, Arrival(name, str(len(data)), modified, True, each.partial), data))

    def _save(self) -> None:
        try:
            self._spool.publish(self._write())
        except OSError as error:
            self._stale, self.fault = True, cannot_write(self._spool.folder, error)
        else:
            self._unsaved.clear()
            self.fault = None

    def _write(self) -> list[Path]:
        self._spool.folder.mkdir(parents=True, exist_ok=True)
        paths = [self._spool.write(*document) for document in self._unsaved]
        token = _new_token()
        write_whole(self._journal, token.encode() + b"\n" + self._gatherer.pending())
        self._token, self._documents_made, self._stale = token, 0, False
        return paths


def _new_token() -> str:
    return f"{time.time_ns():020}{secrets.token_hex(4)}"


def cannot_write(folder: Path, error: OSError) -> str:
    return f"cannot write readings to {folder} ({error.strerror}): make room, and keep qcd running meanwhile"


class _NoiseAllowance:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._documents = self._bytes = 0

    def allows(self, size: int) -> bool:
        if time.monotonic() - self._since > _DAY:
            self._since, self._documents, self._bytes = time.monotonic(), 0, 0
        self._documents += 1
        self._bytes += size
        if self._documents <= NOISE_DOCUMENTS_A_DAY and self._bytes <= NOISE_BYTES_A_DAY:
            return True
        if self._documents.bit_count() == 1 or self._documents == NOISE_DOCUMENTS_A_DAY + 1:
            log.warning("too much noise on a serial port to keep it all: %d bytes today", self._bytes)
        return False
