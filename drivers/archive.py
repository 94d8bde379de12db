"""Moving a stored export to the archive folder."""

import filecmp
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

from qcd.drivers.exports import is_unchanged, valid_name
from qcd.host.files import remove, sync_folder
from qcd.host.writers import has_writer

# Ends the name of an export that is on its way out.
_LEAVING = ".qcd-leaving"
# What `_names` puts in front of a name that is taken.
_TIME_IN_FRONT = re.compile(r"^\d{8}-\d{6}(?:-\d+)? ")
_RETRY_SECONDS = 0.5
_TURN_SECONDS = 0.05


def is_leaving(name: str) -> bool:
    return name.endswith(_LEAVING)


def as_exported(archived: Path) -> Path:
    """An archived file's path, with the name that it had in the export folder."""
    return archived.parent / _TIME_IN_FRONT.sub("", archived.name)


class Archive:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The moves to try again: those that failed, and those whose file was still open.
        self._postponed: dict[Path, Callable[[], None]] = {}
        self._faults: dict[Path, str] = {}
        self._retry_at = 0.0

    @property
    def fault(self) -> str | None:
        return next(iter(self._faults.copy().values()), None)

    def move(self, export: Path, name: Path, stamp: str, is_writing: Callable[[], bool | None]) -> None:
        """Moves the export, unless it has changed since it had that stamp. Nothing in the archive is overwritten."""
        self._postponed.pop(export, None)
        try:
            if is_unchanged(export, stamp):
                if is_writing():
                    self._postponed[export] = partial(self.move, export, name, stamp, is_writing)
                else:
                    _move(export, self._folder / name, stamp)
        except OSError as error:
            self._postponed[export] = partial(self.move, export, name, stamp, is_writing)
            self._faults[export] = (
                f"cannot move {valid_name(str(name))!r} to {self._folder} ({error.strerror}): "
                "it is stored, and stays in the export folder until qcd can write to both"
            )
        else:
            self._faults.pop(export, None)

    def put_back(self, leaving: Path) -> None:
        """What a crash or a fault left half way becomes an export again, to be read and moved once more."""
        self._postponed.pop(leaving, None)
        try:
            if leaving.exists():
                _put_back(leaving)
        except OSError as error:
            self._postponed[leaving] = partial(self.put_back, leaving)
            self._faults[leaving] = (
                f"cannot rename {valid_name(str(leaving))!r} ({error.strerror}): let qcd write there"
            )
        else:
            self._faults.pop(leaving, None)

    def retry(self) -> None:
        """Tries the postponed moves for a moment. One that fails again goes to the back, so that it blocks no other."""
        if self._postponed and (began := time.monotonic()) >= self._retry_at:
            for again in list(self._postponed.values()):
                again()
                if time.monotonic() - began > _TURN_SECONDS:
                    break
            self._retry_at = time.monotonic() + _RETRY_SECONDS


def _move(export: Path, target: Path, stamp: str) -> None:
    """It is copied first, which works across disks, and loses nothing wherever this is interrupted."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Sources may share an archive, and a retry should reuse what a crash left.
    draft = target.with_name(f".qcd-{zlib.crc32(os.fsencode(export)):08x}")
    try:
        _copy(export, draft)
        if not is_unchanged(export, stamp):
            return
        archived = _give_free_name(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    if not is_unchanged(export, stamp):
        return
    # Under another name, no writer can open it between the last look at it and its removal.
    leaving = export.replace(export.with_name(export.name + _LEAVING))
    if has_writer(leaving) or not _same_bytes(leaving, archived):
        _put_back(leaving)
        return
    try:
        # On one disk, even a writer that could not be seen then loses nothing.
        leaving.replace(archived)
    except OSError:
        remove(leaving)


def _put_back(leaving: Path) -> None:
    names = _names(leaving.with_name(leaving.name.removesuffix(_LEAVING)), leaving.stat().st_mtime)
    leaving.rename(next(path for path in names if not path.exists()))


def _same_bytes(file: Path, other: Path) -> bool:
    filecmp.clear_cache()
    return filecmp.cmp(file, other, shallow=False)


def _copy(export: Path, draft: Path) -> None:
    with export.open("rb") as original, draft.open("wb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
    status = export.stat()
    with suppress(OSError):  # Some shares let nobody but the owner set times.
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))


def _give_free_name(draft: Path, target: Path) -> Path:
    """Gives the draft a free name and returns it, or returns a name that already holds the same bytes."""
    names = _names(target, draft.stat().st_mtime)
    while True:
        path = next(names)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if _same_bytes(draft, path):
                return path
        else:
            draft.replace(path)
            sync_folder(path.parent)
            return path


def _names(target: Path, modified: float) -> Iterator[Path]:
    """A name's end says its mode and format, so what tells two exports apart goes in front."""
    yield target
    when = datetime.fromtimestamp(modified).astimezone().strftime("%Y%m%d-%H%M%S")
    yield target.with_name(f"{when} {target.name}")
    for number in count(2):
        yield target.with_name(f"{when}-{number} {target.name}")
