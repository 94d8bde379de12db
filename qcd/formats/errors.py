"""Why a file could not be read."""

from collections.abc import Sequence

from qcd.errors import InputError
from qcd.sheet import Reading


class FormatError(InputError):
    """The bytes are no usable measurement. `readings` holds whatever did parse."""

    def __init__(self, message: str, readings: Sequence[Reading] = ()) -> None:
        super().__init__(message)
        self.readings = list(readings)


class Incomplete(FormatError):
    """The file is empty or cut short, so more bytes could mend it."""


class NoTable(FormatError):
    """Text in which nothing looks like a table of patches."""


class NoTableYet(NoTable, Incomplete):
    """Text with no table in it so far, which may be the start of an export."""


class LayoutMismatch(InputError):
    """The layout is not the one that was measured."""


def excerpt(text: str) -> str:
    """A file's own words, made short and printable for a message."""
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:40] + "…")
