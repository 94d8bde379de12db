"""Whether another program is still writing a file."""

import os
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# These refuse a lease whenever their server has granted none, which says nothing about writers.
_SHARES = ("nfs", "nfs4", "cifs", "smb3")
_SHARING_VIOLATION = 32
# Windows answers only to a handle that shuts writers out, so a program that opened the file just then could not save.
ASKING_REFUSES_WRITERS = sys.platform == "win32"


def has_writer(path: str | Path) -> bool | None:
    """Whether any program has the file open for writing. None where the system will not say."""
    if sys.platform == "win32":
        import _winapi

        share_reading_and_deleting = 0x1 | 0x4
        try:
            handle = _winapi.CreateFile(
                str(path), _winapi.GENERIC_READ, share_reading_and_deleting, 0, _winapi.OPEN_EXISTING, 0, 0
            )
        except OSError as error:
            return True if error.winerror == _SHARING_VIOLATION else None
        _winapi.CloseHandle(handle)
        return False
    if sys.platform == "linux":
        import fcntl

        # Only the file's owner, or a process with CAP_LEASE, may ask. Closing the file ends the lease.
        with suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            if not _is_share(os.fstat(file.fileno()).st_dev):
                # A writer that comes meanwhile would otherwise send SIGIO, which ends the process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                try:
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                except BlockingIOError:
                    return True
                return False
    return None


if sys.platform == "linux":

    @lru_cache(maxsize=64)
    def _is_share(device: int) -> bool:
        number = f"{os.major(device)}:{os.minor(device)}"
        mounts = Path("/proc/self/mountinfo").read_text(encoding="utf-8", errors="replace").splitlines()
        return any(line.split()[2] == number and line.partition(" - ")[2].split()[0] in _SHARES for line in mounts)
