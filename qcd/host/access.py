"""Files in the state folder stay usable by the daemon, whether it, root or a member of its group makes them."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

_GROUP_ACCESS = stat.S_IRGRP | stat.S_IWGRP


def is_shared(folder: Path) -> bool:
    """Whether its group, and not just anyone, may write there."""
    return folder.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP


def create(path: Path, mode: int = 0o644) -> Path:
    """Makes an empty file if there is none. SQLite gives its -wal and -shm files the access of their database."""
    try:
        # Closing a file that was there already would drop this process's SQLite locks on it.
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        return path
    _hand_over(descriptor, path.parent, _GROUP_ACCESS)
    return path


def make_folder(path: Path) -> None:
    """Makes the folder and its parents, if they are missing."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        if sys.platform != "win32":
            _hand_over(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), path.parent, stat.S_IRWXG | stat.S_ISGID)


def _hand_over(descriptor: int, parent: Path, group_access: int) -> None:
    """Opens something new to a shared folder's group, gives what root makes to the folder's owner, and closes it."""
    # Some shares have no owners or modes to set.
    with suppress(OSError):
        if sys.platform != "win32":
            folder = parent.stat()
            if os.geteuid() == 0:
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
            mode = os.fstat(descriptor).st_mode
            if is_shared(parent) and mode & group_access != group_access:
                os.fchmod(descriptor, mode | group_access)
            if is_shared(parent) and os.fstat(descriptor).st_gid != folder.st_gid:
                os.fchown(descriptor, -1, folder.st_gid)
    os.close(descriptor)


def own_files(folder: Path) -> list[Path]:
    """The files that the daemon must be able to write. The folder may hold others, such as secrets."""
    patterns = (
        "qcd.db*",
        "alerts.log*",
        "alerts.jsonl*",
        "alerts.written",
        "qcd.log*",
        "daemon.json",
        "hub-outage.json",
        "*.lock",
    )
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if not path.is_symlink()})


def share_own_files(folder: Path) -> None:
    """Opens to the group the files from before the folder was shared, such as the database of a first `qcd train`."""
    if is_shared(folder):
        for path in own_files(folder):
            with suppress(OSError):
                path.chmod(path.stat().st_mode | _GROUP_ACCESS)


def file_lock(path: Path, seconds: float) -> "BaseFileLock":
    """Entering it raises TimeoutError after that long. The system frees the lock of a process that is killed."""
    from filelock import FileLock  # slow to import for a command that only reads

    return FileLock(create(path), timeout=seconds)
