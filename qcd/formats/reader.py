"""Bytes to readings. The content decides the format, never the name."""

from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path

from qcd.errors import InputError
from qcd.formats.errors import FormatError, Incomplete
from qcd.formats.limits import MAX_BYTES
from qcd.formats.patches import Context
from qcd.formats.text import decode, read_text
from qcd.sheet import Reading

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read(data: bytes, name: str = "", zone: tzinfo | None = None, date_order: str | None = None) -> list[Reading]:
    """One reading for each mode in the file. A time with no zone is in `zone`, or else the machine's.

    `date_order` is "dmy" or "mdy", and settles dates such as 03/04/2026.
    Raises FormatError, or its subclass Incomplete where more bytes could mend the file.
    """
    readings = _read_any(data, Context(name, zone, date_order))
    modes = [reading.mode for reading in readings]
    if len(set(modes)) < len(modes):
        message = f"{len(modes)} sets of patches that their modes do not tell apart: save each as its own file"
        raise FormatError(message, readings)
    return readings


def _read_any(data: bytes, context: Context) -> list[Reading]:
    if len(data) > MAX_BYTES:
        raise FormatError(f"too large: the limit is {MAX_BYTES // 2**20} MB")
    if data.startswith(_ZIP):
        from qcd.formats.xlsx import read_xlsx

        return read_xlsx(data, context)
    if data[36:40] == b"acsp":
        from qcd.formats.icc import read_icc

        return read_icc(data, context)
    if data.startswith(_OLD_EXCEL):
        raise FormatError("an old or password-protected Excel file: save it as plain .xlsx or CSV")
    if 0 < len(data) < 4 or (len(data) < 40 and b"\0" in data):
        raise Incomplete(f"cut short (truncated) after {len(data)} bytes")
    return read_text(decode(data), context)


def read_file(path: Path, zone: tzinfo | None = None, date_order: str | None = None) -> list[Reading]:
    """As `read`, with the file's name in every message."""
    return _from_file(path, lambda data: read(data, path.name, zone, date_order))


def read_library_file(path: Path) -> list[Reading]:
    """A library's colours need not be measured alike, so one mode may have several readings."""
    return _from_file(path, lambda data: _read_any(data, Context(path.name, is_library=True)))


def _from_file(path: Path, parse: Callable[[bytes], list[Reading]]) -> list[Reading]:
    try:
        with path.open("rb") as file:
            # Asking for the whole limit at once would allocate it for every small file.
            data = file.read(min(path.stat().st_size or MAX_BYTES, MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    try:
        return parse(data)
    except FormatError as error:
        kind = Incomplete if isinstance(error, Incomplete) else FormatError
        raise kind(f"{path}: {error}", error.readings) from error


def require_measurements(reading: Reading) -> None:
    """Raise FormatError, with the reason, unless this is a measurement of a print."""
    if reading.unfit:
        raise FormatError(reading.unfit, [reading])
    if reading.spectra is None and reading.lab is None:
        reason = "no measurements: only device values, as in a layout or a set of curves"
        raise FormatError(reason, [reading])
