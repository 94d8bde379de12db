"""Which files in a folder may be exports, how their changes are noticed, and how they are read."""

import errno
import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from qcd import formats
from qcd.errors import InputError
from qcd.host.files import changed_ns

_LITTER_NAMES = frozenset({
    "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "recycler", "system volume information",
    "__macosx", "icon\r", "network trash folder", "temporary items", "thevolumesettingsfolder", "lost+found",
    "@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "~snapshot", "dfsrprivate",
})  # fmt: skip
_LITTER_ENDS = (
    "~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".swp", ".lock",
    ".lnk", ".url", "zone.identifier", "@synoresource", "@synoeastream",
)  # fmt: skip
_LITTER_STARTS = re.compile(r"\.|~\$|#.*#$")


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is hidden, temporary, or left by a desktop, Office or a NAS."""
    name = name.lower()
    return name in _LITTER_NAMES or name.endswith(_LITTER_ENDS) or bool(_LITTER_STARTS.match(name))


def entries(folder: str | Path, skip: Collection[str] = ()) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """What is worth a look in one folder, and whether it is a folder. Links to folders are not folders."""
    with os.scandir(folder) as listing:
        for entry in listing:
            if not is_litter(entry.name):
                is_folder = entry.is_dir(follow_symlinks=False)
                if not (is_folder and entry.path in skip):
                    yield entry, is_folder


def regular_status(path: str | Path) -> os.stat_result | None:
    """None for what has gone or is no plain file: a pipe, a device, a folder, a broken or looping link."""
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each of 100,000 files costs more than the call)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if stat.S_ISREG(status.st_mode) else None


def list_files(folder: Path, skip: Collection[Path] = ()) -> list[Path]:
    """The exports in a folder and its subfolders other than `skip`, in order of name."""
    root = folder.resolve()
    skipped = {str(path.resolve()) for path in skip}
    found, waiting = [], [str(root)]
    try:
        while waiting:
            for entry, is_folder in entries(waiting.pop(), skipped):
                if is_folder:
                    waiting.append(entry.path)
                elif regular_status(entry.path):
                    found.append(folder / Path(entry.path).relative_to(root))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return sorted(found)


def stamp_of(path: str | Path, status: os.stat_result) -> str:
    """Device and inode numbers change at a remount. The change time stays, and no copy can set it back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{changed_ns(path, status)}"


def is_unchanged(path: str | Path, stamp: str) -> bool:
    status = regular_status(path)
    return status is not None and stamp_of(path, status) == stamp


def valid_name(name: str) -> str:
    """A file name as valid text, which a name in an old code page is not."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def read_export(path: str | Path) -> bytes:
    """A file's bytes, cut one byte past the size limit."""

    def without_waiting(name: str, flags: int) -> int:
        # Opening a pipe that has taken the file's place would otherwise never return.
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    with open(path, "rb", opener=without_waiting) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a plain file", str(path))
        # Asking for the limit outright would reserve that much memory for every strip.
        return file.read(min(status.st_size, formats.MAX_BYTES) + 1)


def read_unchanged(path: str | Path, stamp: str) -> bytes:
    """The bytes that have this stamp. FileNotFoundError if the file has others by now."""
    data = read_export(path)
    if not is_unchanged(path, stamp):
        raise FileNotFoundError(errno.ENOENT, "Changed meanwhile", str(path))
    return data
