"""When to look at an export folder. Scans are the truth; file events only bring a file forward."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from qcd.drivers.base import Health, Setup
from qcd.drivers.exports import valid_name
from qcd.drivers.folder_events import FolderEvents
from qcd.drivers.folder_index import FolderIndex
from qcd.drivers.mounts import MountMemory
from qcd.errors import InputError
from qcd.host.writers import ASKING_REFUSES_WRITERS, has_writer

# The share of a core that each of the two longer scans may take, and of the clock when a share is slow.
_CPU_SHARE = 0.001
_CLOCK_SHARE = 0.1
_TURN_SECONDS = 0.05
_STALLED_SECONDS = 60.0


class _Scan:
    """One kind of scan, run a step at a time. Afterwards it rests in proportion to what it cost."""

    def __init__(self, start: Callable[[], Iterator[None]], period: float, thrifty: bool = True) -> None:
        self._start, self._period, self._thrifty = start, period, thrifty
        self._steps: Iterator[None] | None = None
        self._rest = 0.0
        self.due = 0.0

    def step(self) -> bool:
        """Takes one step, and says whether the scan is now finished."""
        if self._steps is None:
            self._steps, self._rest = self._start(), 0.0
        cpu, clock = time.thread_time(), time.monotonic()
        finished = next(self._steps, True) is True
        if self._thrifty:
            self._rest += max((time.thread_time() - cpu) / _CPU_SHARE, (time.monotonic() - clock) / _CLOCK_SHARE)
        if finished:
            self.abandon()
            self.due = time.monotonic() + max(self._period, self._rest)
        return finished

    def abandon(self) -> None:
        self._steps = None


class FolderScans:
    """One thread scans and rests. Any thread may wake it with `stir`, or ask about it."""

    def __init__(self, setup: Setup) -> None:
        source, key = setup.source, f"sources.{setup.name}"
        if source.path is None:
            raise InputError(f"{key}.path is missing: name the export folder")
        self._folder = source.path
        self._not_scanned = [setup.spool.parent.parent, *filter(None, [source.archive])]
        if _real(source.path) in map(_real, self._not_scanned):
            raise InputError(f"{key}.path must not be the state folder or the archive itself")
        # What is stored yet still beside an archive was either rejected or caught by a crash. Only the intake
        # knows which, so it is reported again, and moved if it is released.
        self.index = FolderIndex(_real(source.path), {} if source.archive else setup.stored)
        self._mounts = MountMemory(setup.spool / "mount-point")
        self._stirred = threading.Event()
        self._glanced = False
        self._events = FolderEvents(self.index.name_of, self._stirred.set)
        self._glance = _Scan(self._glance_steps, source.scan_seconds, thrifty=False)
        self._sweep = _Scan(self.index.sweep, source.scan_seconds)
        self._scans = (self._glance, _Scan(self.index.check_folders, source.scan_seconds), self._sweep)
        # The device and inode that the path leads to. None until that folder has been read whole.
        self._identity: tuple[int, int] | None = None
        self.health = Health(False)
        self._busy_since = math.inf

    def rest(self, longest: float | None) -> None:
        """Waits until a scan is due, `stir` is called, or `longest` seconds have passed."""
        self._busy_since = math.inf
        left = min(scan.due for scan in self._usable_scans()) - time.monotonic()
        self._stirred.wait(left if longest is None else min(left, longest))
        self._stirred.clear()

    def stir(self) -> None:
        self._stirred.set()

    def take_glanced(self) -> bool:
        """Whether the folder has been glanced at since the last call."""
        glanced, self._glanced = self._glanced, False
        return glanced

    def stalled(self) -> Health | None:
        if time.monotonic() - self._busy_since > _STALLED_SECONDS:
            return Health(False, f"the folder {self._folder} does not answer: check its server and the network")
        return None

    def is_writing(self, name: str) -> bool | None:
        """Whether a program has the file open for writing. None where that cannot be told."""
        known = has_writer(self.index.path(name))
        return self._events.is_writing(name) if known is None else known

    def is_seen_writing(self, name: str) -> bool | None:
        """As `is_writing`, but it never asks where asking could make a program's next save fail, as on Windows."""
        return None if ASKING_REFUSES_WRITERS else self.is_writing(name)

    def close(self) -> None:
        self._events.stop()
        for scan in self._scans:
            scan.abandon()

    def _usable_scans(self) -> tuple[_Scan, ...]:
        return self._scans if self._identity else (self._glance,)

    def advance(self) -> None:
        """Look at what events named, then advance the most urgent scan until something else needs a turn."""
        started = self._busy_since = time.monotonic()
        names, unsure = self._events.take()
        self.index.follow_events(names)
        if unsure:
            self._sweep.due = 0.0
        scan = next((scan for scan in self._usable_scans() if scan.due <= started), None)
        # A glance's finds are reported together, so that they can be put in order.
        until = math.inf if scan is self._glance else started + _TURN_SECONDS
        while scan and not scan.step() and not names and not self._stirred.is_set():
            self._busy_since = time.monotonic()
            if self._busy_since > until:
                break

    def _glance_steps(self) -> Iterator[None]:
        try:
            is_read_afresh = self._follow_root()
        except OSError as error:
            self._identity, self.health = None, Health(False, _describe(self._folder, error))
            self._events.stop()
            return
        if not is_read_afresh:
            yield from self.index.glance()
        self._check_health()
        self._glanced = self.health.listening

    def _follow_root(self) -> bool:
        """Reads the folder afresh if the path leads to a new one, or to a share remounted. True if it did."""
        root = _real(self._folder)
        with os.scandir(root):
            status = Path(root).stat()
        identity = (status.st_dev, status.st_ino)
        if identity == self._identity and root == self.index.root and not self._events.has_ended():
            return False
        self.index.root = root
        self.index.skip = [path for path in map(_real, self._not_scanned) if Path(path).is_relative_to(root)]
        # Watching first leaves no gap between the scan and the events.
        self._events.watch(root)
        for scan in self._scans[1:]:
            scan.abandon()
        while not self._sweep.step():
            self._busy_since = time.monotonic()
        self._identity, self.index.names_from_before = identity, ()
        return True

    def _check_health(self) -> None:
        if lost := self._mounts.missing_mount(Path(self.index.root), self.index.newest_export):
            fault = f"nothing is mounted at {lost}, so {self._folder} gets no exports: mount it again"
            self.health = Health(False, fault)
        elif unreadable := self.index.unreadable():
            name, error = unreadable
            # One closed subfolder does not stop the rest.
            self.health = Health(name != "", _describe(self._folder / valid_name(name), error))
        else:
            self.health = Health(True)


def _real(path: Path) -> str:
    return os.path.realpath(path)


def _describe(folder: Path, error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return f"the folder {folder} is gone: create it, or mount its share"
    advice = "let qcd's user read it" if isinstance(error, PermissionError) else "check its disk or share"
    return f"cannot read {folder} ({error.strerror}): {advice}"
