"""A person's word that the instrument stands on its white tile, from a command to the driver through its spool."""

import time
from contextlib import suppress
from pathlib import Path

from qcd.drivers.disk import write_whole
from qcd.errors import InputError
from qcd.host import access

_ASKED, _ANSWERED = "calibration.asked", "calibration.answered"
# Longer than the instrument may take. It does not stay on its tile for ever, so a request ends with this.
_PATIENCE_SECONDS = 30.0
_POLL_SECONDS = 0.05


def ask(spool: Path) -> None:
    """Raises InputError unless the instrument has been calibrated."""
    asked, answered = spool / _ASKED, spool / _ANSWERED
    answered.unlink(missing_ok=True)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        access.create(asked)
        while not answered.exists():
            if time.monotonic() > deadline:
                raise InputError("the instrument did not answer: see `qcd status`")
            time.sleep(_POLL_SECONDS)
    finally:
        asked.unlink(missing_ok=True)
    if trouble := answered.read_text(encoding="utf-8"):
        raise InputError(trouble)


def take(spool: Path) -> bool:
    """For the driver: whether a calibration has been asked for."""
    try:
        (spool / _ASKED).unlink()
    except OSError:
        return False
    return True


def answer(spool: Path, trouble: str | None) -> None:
    with suppress(OSError):  # A full disk must not end the connection, and with it the calibration.
        write_whole(spool / _ANSWERED, (trouble or "").encode())
