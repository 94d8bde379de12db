"""The errors of serial ports, and what a person can do about them."""

import errno
import re
import sys

_ABSENT = "is not there: plug it in, or check the source's port"
_BUSY = "is in use by another program: close that"

if sys.platform == "win32":
    PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError)
    # Windows has no permissions on ports: it denies access to one that is open.
    _ADVICE = {errno.ENOENT: _ABSENT, errno.EACCES: _BUSY}
else:
    import termios

    PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError, termios.error)
    _ADVICE = {
        errno.ENOENT: _ABSENT,
        errno.EACCES: "may not be opened: add qcd's user to the port's group, often dialout",
        errno.EAGAIN: _BUSY,
        errno.EBUSY: _BUSY,
    }

# On Windows pyserial sets no errno, and only quotes the repr of the system's error.
_QUOTED_ERRNO = re.compile(r": \w+Error\((\d+), ")


def port_advice(error: BaseException) -> str | None:
    """The end of a sentence that starts "the port COM3", for an error met in opening it. None if there is no advice."""
    quoted = _QUOTED_ERRNO.search(str(error))
    return _ADVICE.get(getattr(error, "errno", None) or (int(quoted[1]) if quoted else 0))
