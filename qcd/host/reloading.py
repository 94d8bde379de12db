"""Asking the daemon to reload, through a file in its state folder, since Windows has no signal for it."""

import time
from contextlib import suppress
from pathlib import Path

from qcd.host import access, presence

_ASKED, _TAKEN = "reload.asked", "reload.taken"
_POLL_SECONDS = 0.05


def ask(state_dir: Path, seconds: float) -> bool:
    """Whether the daemon answered within that time. Its presence then says how the reload went."""
    asked = access.create(state_dir / _ASKED)
    deadline = time.monotonic() + seconds
    while asked.exists() or (state_dir / _TAKEN).exists():
        if time.monotonic() > deadline or presence.look(state_dir) is None:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def take(state_dir: Path) -> bool:
    """For the daemon: whether a reload was asked for. A request made from now on is a new one."""
    try:
        (state_dir / _ASKED).replace(state_dir / _TAKEN)
    except OSError:
        return False
    return True


def answer(state_dir: Path) -> None:
    """For the daemon, once it has published the result."""
    with suppress(OSError):
        (state_dir / _TAKEN).unlink()
