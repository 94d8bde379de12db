"""Text files: which kind it is, and its lines."""

import re

from charset_normalizer import from_bytes

from qcd.formats.cgats import has_marks, opens_like_cgats, read_cgats
from qcd.formats.delimited import read_delimited
from qcd.formats.errors import FormatError, Incomplete, NoTable, NoTableYet
from qcd.formats.limits import MAX_LINE_LENGTH, MAX_LINES, enforce
from qcd.formats.patches import Context
from qcd.sheet import Reading

_XML = re.compile(r"\s*<(?:[?!]|(?:\w+:)?CxF)")
_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x1A)])
_FIRST_LINE = re.compile(r'\s*(?:["#]|Date:|[A-Z][A-Z0-9_.]+\s)')
# The lowest rank is preferred. Latin-1 takes any bytes, so that a name in some other code page costs no measurement.
_ENCODINGS = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "latin_1": 2, "utf_16_le": 3, "utf_16_be": 3}
# On the library's scale, a line of symbols scores up to 2, and UTF-16 taken byte by byte scores 4.
_MOST_MESS = 3.0
_UNKNOWN = "not a measurement: it is no CGATS, CxF3, table, .xlsx or ICC file"


def decode(data: bytes) -> str:
    matches = from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=_MOST_MESS, steps=1, chunk_size=128, preemptive_behaviour=False
    )
    # The library ranks by how much the text looks like prose, and would take a UTF-8 minus sign for three letters.
    match = min(matches, key=lambda each: _ENCODINGS[each.encoding], default=None)
    if match is None:
        raise (
            Incomplete("cut short (truncated) within a character")
            if data.count(0) > len(data) / 3
            else FormatError(_UNKNOWN)
        )
    # Some programs end text with NUL or Ctrl-Z, and a file being copied may be padded with NULs.
    return str(match).rstrip("\0\x1a")


def read_text(text: str, context: Context) -> list[Reading]:
    if _XML.match(text):
        from qcd.formats.cxf import read_cxf

        return read_cxf(text.lstrip(), context)
    if not text or text.isspace():
        raise NoTableYet("the file is empty")
    if _count_controls(text[:1024]) > 32:
        raise FormatError(_UNKNOWN)
    lines = _lines(text)
    if has_marks(lines):
        return read_cgats(lines, context)
    try:
        if readings := read_delimited(lines, context):
            return readings
    except FormatError as error:
        # A line of a half-written CGATS header can pass for a row of column names.
        if opens_like_cgats(lines):
            raise Incomplete(str(error), error.readings) from None
        raise
    if opens_like_cgats(lines):
        return read_cgats(lines, context)
    reason = "no measurements: there is no BEGIN_DATA block, and no row names ink, spectral or Lab columns"
    if (len(lines) == 1 and text.isascii()) or _FIRST_LINE.match(text):
        raise NoTableYet(reason)
    raise NoTable(reason)


def _count_controls(text: str) -> int:
    data = text.encode(errors="replace")
    return len(data) - len(data.translate(None, _CONTROLS))


def _lines(text: str) -> list[str]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.replace("\xa0", " ").split("\n", MAX_LINES)
    enforce(len(lines), MAX_LINES, "lines")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        number = next(number for number, line in enumerate(lines, 1) if len(line) > MAX_LINE_LENGTH)
        raise FormatError(f"line {number} is too long: the limit is {MAX_LINE_LENGTH:,} characters")
    return lines
