"""File events, which only say where to look sooner than the next scan would."""

import logging
import os
import threading
import time
from collections.abc import Callable

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

log = logging.getLogger(__name__)

# Opening and reading are left out: our own reads would raise them.
_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]
_MOST_PATHS = 10_000
_REPORTS_CLOSING = Observer.__module__ == "watchdog.observers.inotify"
# Setting a file's time looks like a write too, and no close follows it.
_OPEN_SECONDS = 600.0


class FolderEvents(events.FileSystemEventHandler):
    def __init__(self, name_of: Callable[[str], str | None], wake: Callable[[], None]) -> None:
        """`name_of` gives a path's name within the source, or None for a path of no interest."""
        self._name_of = name_of
        self._wake = wake
        self._observer: BaseObserver | None = None
        self._lock = threading.Lock()
        self._names: set[str] = set()
        self._unsure = False
        # By name, oldest first: when it was last written to, or None if it has been closed since.
        self._written_at: dict[str, float | None] = {}

    def watch(self, folder: str) -> None:
        self.stop()
        observer = Observer()
        try:
            observer.schedule(self, folder, recursive=True, event_filter=_WANTED)
            observer.start()
        except OSError as error:
            log.warning("no file events from %r (%s); relying on scans", folder, error)
        else:
            self._observer = observer

    def has_ended(self) -> bool:
        """Deleting the folder ends the watch, even where a new one gets the same inode."""
        return self._observer is not None and not all(each.is_alive() for each in self._observer.emitters)

    def stop(self) -> None:
        if self._observer is not None:
            self._observer.stop()
            self._observer.join()
            self._observer = None

    def take(self) -> tuple[set[str], bool]:
        """The files named since the last call, and whether others may have changed too."""
        with self._lock:
            taken = self._names, self._unsure
            self._names, self._unsure = set(), False
        return taken

    def is_writing(self, name: str) -> bool | None:
        """None with no event to go by, as on a share, and on a system that does not report closing."""
        written_at = self._written_at.get(name, -_OPEN_SECONDS)
        if written_at is None:
            return False
        return True if _REPORTS_CLOSING and time.monotonic() - written_at < _OPEN_SECONDS else None

    def dispatch(self, event: events.FileSystemEvent) -> None:
        lost = isinstance(event, events.EventsLostEvent)
        name = None if lost else self._name_of(os.fsdecode(event.dest_path or event.src_path))
        # A new folder's files are announced one by one.
        if not lost and (name is None or event.is_directory):
            return
        with self._lock:
            if name is None or len(self._names) >= _MOST_PATHS:
                self._unsure = True
            else:
                self._names.add(name)
            if name is None:
                self._written_at.clear()
            elif not isinstance(event, events.FileAttribEvent):
                self._written_at.pop(name, None)
                self._written_at[name] = time.monotonic() if isinstance(event, events.FileModifiedEvent) else None
                if len(self._written_at) > _MOST_PATHS:
                    del self._written_at[next(iter(self._written_at))]
        self._wake()
