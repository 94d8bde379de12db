"""Whether a daemon runs on a state folder, and what it last said of itself."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from qcd.errors import InputError
from qcd.host import access

_LOCK, _STATE = "daemon.lock", "daemon.json"
_STATE_BYTES = 8192


class SourceState(msgspec.Struct, frozen=True):
    state: Literal["up", "starting", "down", "stopped"]
    detail: str | None = None
    # How many files wait in a long queue, behind the live sheets.
    catching_up: int = 0
    # The first few files that are still being written.
    waiting_for: tuple[str, ...] = ()


class Presence(msgspec.Struct, frozen=True):
    # None while it starts.
    pid: int | None = None
    dashboard: str | None = None
    sources: dict[str, SourceState] = {}
    # What else is not working, by part: a channel, the dashboard, a chore, the database.
    problems: dict[str, str] = {}


@contextmanager
def sole_daemon(state_dir: Path) -> Iterator[None]:
    try:
        # Long enough to outlast the moment for which `look` takes it.
        held = access.file_lock(state_dir / _LOCK, 1).acquire()
    except TimeoutError:
        raise InputError(f"a qcd daemon is already running on {state_dir}") from None
    with held:
        with suppress(OSError):
            publish(state_dir, Presence())
        yield


def publish(state_dir: Path, presence: Presence) -> None:
    """Writes a padded file in place. Unlike a row in the database, that can still say that the disk is full."""
    with access.create(state_dir / _STATE).open("r+b") as file:
        file.write(msgspec.json.encode(presence).ljust(_STATE_BYTES))
        file.truncate()


def look(state_dir: Path) -> Presence | None:
    """None where no daemon runs. It creates nothing."""
    if not _is_held(state_dir / _LOCK):
        return None
    # The daemon may be in the middle of writing it.
    for _ in range(3):
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode((state_dir / _STATE).read_bytes(), type=Presence)
        time.sleep(0.005)
    return Presence()


def _is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            if sys.platform == "win32":
                with access.file_lock(lock, 0.2):
                    return False
            import fcntl

            # Shared, so that two who look at once do not take each other for the daemon.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
    except FileNotFoundError:
        return False
    except (BlockingIOError, TimeoutError):
        return True
