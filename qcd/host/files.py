"""What files do differently on Windows: their change time, and the refusal to delete or rename them."""

import os
import shutil
import stat
import sys
from pathlib import Path

if sys.platform == "win32":
    import pywintypes
    import win32con
    import win32file

    def changed_ns(path: str | Path, status: os.stat_result) -> int:
        """When the file last changed or was put here, by a time that no copy can set back."""
        # st_ctime is the creation time here, and a FAT disk keeps no other.
        created = status.st_ctime_ns
        # No access to the contents and every kind of sharing, so that its writer is never in the way or hindered.
        sharing = win32con.FILE_SHARE_READ | win32con.FILE_SHARE_WRITE | win32con.FILE_SHARE_DELETE
        try:
            handle = win32file.CreateFile(str(path), 0, sharing, None, win32con.OPEN_EXISTING, 0, None)
            try:
                changed = win32file.GetFileInformationByHandleEx(handle, win32file.FileBasicInfo)["ChangeTime"]
            finally:
                handle.Close()
        except pywintypes.error:
            return created
        return max(created, round(float(changed.timestamp()) * 1e3) * 1_000_000)

else:

    def changed_ns(path: str | Path, status: os.stat_result) -> int:
        """When the file last changed or was put here, by a time that no copy can set back."""
        return status.st_ctime_ns


def remove(path: Path) -> None:
    """Deletes a file even if it is marked read-only. One that another program holds open raises PermissionError."""
    try:
        path.unlink()
    except PermissionError:
        mode = path.stat().st_mode
        if sys.platform != "win32" or mode & stat.S_IWRITE:
            raise
        path.chmod(mode | stat.S_IWRITE)
        path.unlink()


def sync_folder(folder: Path) -> None:
    """Makes the folder's names durable. Windows has no such call."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def rotated(log: Path, age: int) -> Path:
    return log.with_name(f"{log.name}.{age}") if age else log


def rotate(log: Path, keep: int) -> bool:
    """Moves the log to NAME.1, and older ones up to NAME.`keep`. False if a viewer prevents it: write on, and retry."""
    # Only as far as the first gap, or each failed try would push out another old log.
    free = next((age for age in range(keep) if not rotated(log, age).exists()), keep)
    try:
        for age in reversed(range(free)):
            _move_contents(rotated(log, age), rotated(log, age + 1))
    except PermissionError:
        return False
    return True


def _move_contents(old: Path, new: Path) -> None:
    try:
        old.replace(new)
    except PermissionError:
        # Windows renames nothing that is open, but a viewer that follows a log lets others write to it.
        with old.open("r+b") as source:
            with new.open("wb") as copy:
                shutil.copyfileobj(source, copy)
                copy.flush()
                os.fsync(copy.fileno())
            source.truncate(0)
