"""Copies of a folder's latest exports, so that a name can be saved again before its sheet is stored.

A save is one content of one file. Some are only a stage on the way to the next: the start of a file that is
growing, or new rows followed by old ones where it is rewritten in place. Those are dropped, and the rest are kept
until they are in the database.
"""

import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qcd.drivers.base import Arrival
from qcd.drivers.exports import read_unchanged
from qcd.drivers.spool import cannot_write, read_document, write_document

log = logging.getLogger(__name__)

# How long a file that has kept its size must stand before it is believed: it may be half rewritten.
SAME_SIZE_SECONDS = 0.5
# The wait is longer where what the file held before is unknown, and longer still where it ends as it did before.
UNKNOWN_SECONDS = 3.0
OLD_ENDING_SECONDS = 10.0
# How long a program that keeps such a file open is waited for.
OPEN_SECONDS = 120.0
# Most sheets are in the database sooner than this, and so cost no second write.
SPOOL_SECONDS = 0.2

# An unchanged ending of this length is suspect. It is more than an end mark, and less than a row of a spectrum.
_ENDING_BYTES = 64
# The least that a writer puts down at a time.
_BLOCK_BYTES = 4096
# A save that is replaced sooner than this may have been only a stage of the next.
_STOOD_SECONDS = 1.0
# The event that tells of a writer may come late. So many of the newest saves wait for it, for this long.
_NEWEST, _EVENT_SECONDS = 5, 0.2
# Past these, the oldest files have to wait in their folder with no copy, as a bulk copy's do.
_MOST_WAITING, _MOST_WAITING_BYTES = 1000, 256 * 2**20
_MOST_REMEMBERED, _MOST_REMEMBERED_BYTES = 100, 8 * 2**20

Key = tuple[str, str]


@dataclass(slots=True)
class _Save:
    arrival: Arrival
    data: bytes
    # How many of its first bytes are surely its own. The rest may be left from the save before.
    written: int
    # The seconds for which it must stand before it is reported. 0 once it has been.
    hold: float = 0.0
    # By the monotonic clock.
    seen_at: float = 0.0
    spooled: Arrival | None = None
    # From before qcd stopped, so that other saves may have come and gone since.
    is_recovered: bool = False

    @property
    def is_doubtful(self) -> bool:
        return self.hold > SAME_SIZE_SECONDS

    def is_due_for_spool(self, now: float) -> bool:
        """A save that is still held is spooled too, once it is probably whole, so that a stop does not lose it."""
        if self.hold:
            return not self.arrival.writing and now - self.seen_at >= SAME_SIZE_SECONDS
        return now - self.seen_at >= SPOOL_SECONDS

    def leads_to(self, data: bytes) -> bool:
        return data.startswith(self.data[: self.written])


def key_of(arrival: Arrival) -> Key:
    return arrival.name, arrival.stamp


class Saves:
    """One thread calls everything but `read` and `held`."""

    def __init__(self, spool: Path, path_of: Callable[[str], str], is_writing: Callable[[str], bool | None]) -> None:
        self._spool, self._path_of, self._is_writing = spool, path_of, is_writing
        # By name: what the file holds now, until that is stored; and then only to compare the next save with.
        self._latest: dict[str, _Save] = {}
        self._remembered: dict[str, _Save] = {}
        self._replaced: dict[Key, _Save] = {}
        self._reports: dict[Key, Arrival] = {}
        self.fault: str | None = None

    def recover(self) -> None:
        """Takes up the copies that were still waiting in the spool when qcd stopped."""
        for path in self._spool.glob("*.save"):
            arrival, data = read_document(path)
            if arrival.partial is not None:
                log.error("the copy %s is damaged, and is left where it is", path)
                continue
            save = _Save(arrival, data, len(data), spooled=arrival, is_recovered=True)
            self._reports[key_of(arrival)] = arrival
            if arrival.replaced or self._latest.setdefault(arrival.name, save) is not save:
                self._keep_replaced(save)

    def remember(self, stamps: Mapping[str, str]) -> None:
        """Keeps what these stored files hold, to compare with if they are rewritten."""
        for name, stamp in stamps.items():
            with suppress(OSError):
                if name not in self._latest and Path(self._path_of(name)).stat().st_size < _MOST_REMEMBERED_BYTES:
                    data = read_unchanged(self._path_of(name), stamp)
                    self._remember(_Save(Arrival(name, stamp, 0.0), data, len(data)))

    def has_copy(self, name: str) -> bool:
        return name in self._latest

    def notice(self, arrival: Arrival, was_there: bool) -> None:
        """Copies a new or changed file. Raises OSError, and FileNotFoundError if it has changed again."""
        name = arrival.name
        writing = self._is_writing(name)
        data = read_unchanged(self._path_of(name), arrival.stamp)
        waiting = self._latest.get(name)
        if waiting is not None and (waiting.arrival.stamp, waiting.data) == (arrival.stamp, data):
            return
        before = waiting or self._remembered.get(name)
        save = _Save(replace(arrival, writing=writing), data, len(data), seen_at=time.monotonic())
        if was_there or waiting is not None:
            save.written, save.hold = _suspicion(before, data, writing)
        if waiting is not None:
            self._retire(waiting, data)
        self._latest[name] = save
        if not save.hold:
            self._reports[key_of(arrival)] = save.arrival

    def look_for_deleted(self) -> None:
        for name, save in list(self._latest.items()):
            with suppress(OSError):
                if not Path(self._path_of(name)).exists():
                    self._retire(save, None)

    def tend(self) -> bool:
        """Reports what has stood long enough, and spools what has waited. True while more of that is to come."""
        for age, save in enumerate(list(reversed(self._latest.values()))):
            # The event that tells of a writer may come just after the scan that found its file.
            if save.hold or save.arrival.writing or (age < _NEWEST and save.spooled is None):
                self._look_again(save)
        self._make_room()
        now, kept = time.monotonic(), (*self._replaced.values(), *self._latest.values())
        unspooled = [save for save in kept if save.spooled != save.arrival]
        try:
            for save in unspooled:
                # A bulk copy must not keep the folder unwatched.
                if save.is_due_for_spool(now) and time.monotonic() - now < SPOOL_SECONDS:
                    self._spool.mkdir(parents=True, exist_ok=True)
                    write_document(self._file(save), save.arrival, save.data)
                    save.spooled = save.arrival
            self.fault = None
        except OSError as error:
            self.fault = cannot_write(self._spool, error)
        return bool(unspooled) or any(save.hold or save.arrival.writing for save in self._latest.values())

    def take(self) -> list[Arrival]:
        reports, self._reports = self._reports, {}
        return list(reports.values())

    def held(self) -> list[str]:
        """The names that are not reported yet, as they may be half rewritten."""
        return [name for name, save in self._latest.copy().items() if save.hold]

    def read(self, arrival: Arrival) -> bytes | None:
        for save in (self._latest.get(arrival.name), self._replaced.get(key_of(arrival))):
            if save is not None and not save.hold and key_of(save.arrival) == key_of(arrival):
                return save.data
        return None

    def drop(self, arrival: Arrival) -> None:
        """Lets go of the copy of an arrival that is now in the database."""
        self._reports.pop(key_of(arrival), None)
        save = self._replaced.pop(key_of(arrival), None)
        if save is None and (latest := self._latest.get(arrival.name)) and latest.arrival.stamp == arrival.stamp:
            self._remember(save := self._latest.pop(arrival.name))
        if save is not None:
            self._unspool(save)

    def _look_again(self, save: _Save) -> None:
        name = save.arrival.name
        writing = self._is_writing(name)
        if writing and not save.arrival.writing and time.monotonic() - save.seen_at > _EVENT_SECONDS:
            # That is the next save's writer, and says nothing of this one.
            writing = save.arrival.writing
        is_news = writing != save.arrival.writing
        if not (save.hold or is_news):
            return
        try:
            # Two writes can be too close for the file's times to tell them apart.
            self.notice(save.arrival, was_there=True)
        except OSError:
            return
        if self._latest[name] is not save:
            return
        save.arrival = replace(save.arrival, writing=writing)
        if time.monotonic() - save.seen_at >= (OPEN_SECONDS if save.hold and writing else save.hold):
            save.written, save.hold = save.written if save.is_doubtful else len(save.data), 0.0
            self._reports[key_of(save.arrival)] = save.arrival

    def _retire(self, save: _Save, successor: bytes | None) -> None:
        """Keeps a save that its file no longer holds, unless it was only a stage on the way to `successor`."""
        is_brief = time.monotonic() - save.seen_at < _STOOD_SECONDS
        is_stage = successor is not None and save.leads_to(successor)
        signs = (save.is_doubtful, is_brief, bool(save.arrival.writing))
        # With any two of these against it, a save that was still being held is taken to be half written.
        if is_stage or (save.hold and sum(signs) >= 2):
            self._reports.pop(key_of(save.arrival), None)
            self._unspool(save)
        else:
            self._keep_replaced(save)
        del self._latest[save.arrival.name]

    def _keep_replaced(self, save: _Save) -> None:
        save.arrival, save.hold, save.seen_at = replace(save.arrival, final=True, replaced=True), 0.0, 0.0
        self._replaced[key_of(save.arrival)] = save
        self._reports[key_of(save.arrival)] = save.arrival

    def _remember(self, save: _Save) -> None:
        self._remembered.pop(save.arrival.name, None)
        self._remembered[save.arrival.name] = save
        for name in _excess(self._remembered, _MOST_REMEMBERED, _MOST_REMEMBERED_BYTES):
            del self._remembered[name]

    def _make_room(self) -> None:
        for name in _excess(self._latest, _MOST_WAITING, _MOST_WAITING_BYTES):
            if not self._latest[name].hold:
                self._unspool(self._latest.pop(name))

    def _unspool(self, save: _Save) -> None:
        if save.spooled is not None:
            with suppress(OSError):  # It would only be read once more, as a duplicate.
                self._file(save).unlink()

    def _file(self, save: _Save) -> Path:
        return self._spool / f"{hashlib.sha256(repr(key_of(save.arrival)).encode()).hexdigest()[:32]}.save"


def _suspicion(before: _Save | None, data: bytes, writing: bool | None) -> tuple[int, float]:
    """Of a file that was there already: how many of its first bytes are surely new, and how long it must stand."""
    if before is not None and len(data) > len(before.data) and data.startswith(before.data):
        return len(data), 0.0
    if before is None or (before.is_recovered and data != before.data):
        return min(len(data), _BLOCK_BYTES), UNKNOWN_SECONDS
    if len(data) == len(before.data):
        written = max(_last_change(before.data, data), before.written if before.leads_to(data) else 0)
        return written, OLD_ENDING_SECONDS if len(data) - written >= _ENDING_BYTES else SAME_SIZE_SECONDS
    # Its writer may be overwriting a save that qcd never saw.
    return (min(len(data), _BLOCK_BYTES), SAME_SIZE_SECONDS) if writing and data else (len(data), 0.0)


def _last_change(old: bytes, new: bytes) -> int:
    """The length of the part of `new` that ends with its last difference from `old`, which is as long."""
    differences = np.flatnonzero(np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8))
    return int(differences[-1]) + 1 if len(differences) else 0


def _excess(saves: dict[str, _Save], count: int, size: int) -> list[str]:
    """The oldest names that are past either limit. The newest name is always kept."""
    names = list(saves)
    for kept, name in enumerate(reversed(names)):
        size -= len(saves[name].data)
        if kept >= count or (kept and size < 0):
            return names[: len(names) - kept]
    return []
