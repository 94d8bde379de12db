"""The export folder driver. A thread of its own watches the folder, so nothing that delays the intake delays that."""

import threading
from collections import deque
from pathlib import Path

from qcd.drivers.archive import Archive, is_leaving
from qcd.drivers.base import Arrival, Health, Setup
from qcd.drivers.exports import read_unchanged
from qcd.drivers.folder_scans import FolderScans
from qcd.drivers.saves import Key, Saves, key_of

# Of the files that are found together, as at a start, only this many are copied. The newest are the ones at risk
# of being saved over.
_COPIED_AT_ONCE = 100
# How often the watching thread wakes while a copy waits to be reported or spooled.
_TENDING_SECONDS = 0.1
_CLOSING_SECONDS = 5.0


class FolderDriver:
    def __init__(self, setup: Setup) -> None:
        self._scans = FolderScans(setup)
        self._index = self._scans.index
        self._saves = Saves(setup.spool, self._index.path, self._scans.is_seen_writing)
        self._archive = Archive(setup.source.archive) if setup.source.archive else None
        # The intake's thread fills the first three for the watching thread, which fills the last for the intake's.
        self._released: deque[Arrival] = deque()
        self._moved: deque[Arrival] = deque()
        self._missed: deque[Arrival] = deque()
        self._leftovers: deque[Path] = deque()
        self._changed = threading.Condition()
        self._unreported: dict[Key, Arrival] = {}
        # The health at the last hand-over and at the last poll, so that "listening" never comes before the backlog.
        self._found_health = self._polled_health = Health(False)
        self._started = self._woken = self._closing = False
        self._crash: Exception | None = None
        self._thread = threading.Thread(target=self._watch, name=f"folder {setup.name}", daemon=True)
        self._thread.start()

    def poll(self, timeout: float) -> list[Arrival]:
        if self._archive is not None:
            while self._leftovers:
                self._archive.put_back(self._leftovers.popleft())
            self._archive.retry()
        with self._changed:
            self._changed.wait_for(lambda: self._started or self._woken)
            self._changed.wait_for(lambda: self._unreported or self._woken, timeout)
            found, self._unreported, self._woken = self._unreported, {}, False
            self._polled_health = self._found_health
        if self._crash is not None:
            raise self._crash
        return sorted(found.values(), key=lambda arrival: (arrival.modified, arrival.name))

    def read(self, arrival: Arrival) -> bytes:
        if (copy := self._saves.read(arrival)) is not None:
            return copy
        try:
            return read_unchanged(self._index.path(arrival.name), arrival.stamp)
        except FileNotFoundError:
            # It may come back with its share, under the same stamp.
            self._missed.append(arrival)
            self._scans.stir()
            raise

    def release(self, arrival: Arrival) -> None:
        # This comes first, or the watching thread could take the move for a deletion and report its copy again.
        self._released.append(arrival)
        if self._archive is not None and not arrival.replaced:
            export = Path(self._index.path(arrival.name))
            name = export.relative_to(self._index.root)
            self._archive.move(export, name, arrival.stamp, lambda: self._scans.is_writing(arrival.name))
            self._moved.append(arrival)
        self._scans.stir()

    def health(self) -> Health:
        health = self._scans.stalled() or self._found_health
        if not health.listening:
            return health
        fault = health.fault or self._saves.fault or (self._archive.fault if self._archive else None)
        return Health(self._polled_health.listening, fault, waiting_for=tuple(self._saves.held()))

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def close(self) -> None:
        self._closing = True
        self._scans.stir()
        # A thread that hangs on a dead share is left behind.
        self._thread.join(_CLOSING_SECONDS)

    def _watch(self) -> None:
        try:
            self._saves.recover()
            while not self._closing:
                self._scans.advance()
                uncopied = self._copy_finds()
                self._take_answers()
                is_tending = self._saves.tend()
                self._hand_over(uncopied + self._saves.take())
                self._scans.rest(_TENDING_SECONDS if is_tending else None)
            self._take_answers()
        except Exception as error:
            self._crash = error
            self.wake()
        finally:
            self._scans.close()

    def _take_answers(self) -> None:
        while self._released:
            self._saves.drop(arrival := self._released.popleft())
            if self._archive is None:
                self._index.note_stored(arrival)
        while self._moved:
            self._index.look_again(self._moved.popleft())
        while self._missed:
            self._index.report_again(self._missed.popleft())
        if self._index.has_finds():
            self._scans.stir()

    def _copy_finds(self) -> list[Arrival]:
        """Copies what the scans have found, and returns the arrivals of which no copy was made."""
        finds, uncopied = self._index.take(), []
        for place, (arrival, was_there) in enumerate(finds):
            if self._archive is not None and is_leaving(arrival.name):
                self._leftovers.append(Path(self._index.path(arrival.name)))
            elif len(finds) - place > _COPIED_AT_ONCE and not self._saves.has_copy(arrival.name):
                uncopied.append(arrival)
            else:
                try:
                    # A file that is open when qcd first looks may be overwriting a save that qcd never saw.
                    is_open = not self._found_health.listening and self._scans.is_writing(arrival.name)
                    self._saves.notice(arrival, was_there or bool(is_open))
                except FileNotFoundError:
                    self._index.report_again(arrival, was_there)
                except OSError:
                    # The intake meets the same error, and knows how long to keep trying.
                    uncopied.append(arrival)
        if self._scans.health.listening and not self._found_health.listening:
            self._saves.remember(self._index.recent())
        if self._scans.take_glanced():
            self._saves.look_for_deleted()
        return uncopied

    def _hand_over(self, arrivals: list[Arrival]) -> None:
        with self._changed:
            self._unreported |= {key_of(arrival): arrival for arrival in arrivals}
            self._found_health = self._scans.health
            if arrivals or not self._started:
                self._started = True
                self._changed.notify_all()
