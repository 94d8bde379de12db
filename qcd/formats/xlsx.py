"""Excel workbooks. Each visible worksheet is read as the text that it would be saved as."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import islice
from typing import Any
from zipfile import ZipFile

from qcd.formats.errors import FormatError, Incomplete, NoTable, excerpt
from qcd.formats.header import mode_in
from qcd.formats.limits import (
    MAX_FIELDS,
    MAX_LINES,
    MAX_PATCHES,
    MAX_TABLES,
    MAX_UNPACKED_BYTES,
    MAX_XML_TAGS,
    MAX_ZIP_MEMBERS,
    enforce,
)
from qcd.formats.patches import Context
from qcd.formats.plain_xlsx import cell_text, is_plain, plain_worksheets
from qcd.formats.text import read_text
from qcd.sheet import Reading

_END_OF_ZIP = b"PK\x05\x06"
_END_LENGTH = 22
_EXCEL_ROWS = 2**20
_LONGEST_ROW = 2**20
# A worksheet of fewer bytes is read first, and its text then meets the limits.
_QUICKLY_READ = 4 * 2**20
_FILLED_ROW = re.compile(rb"</(?:\w+:)?c>(?:<[^<>]*/>){0,16384}</(?:\w+:)?row>")


def read_xlsx(data: bytes, context: Context) -> list[Reading]:
    end = data.rfind(_END_OF_ZIP, -(2**16) - _END_LENGTH)
    if end < 0 or end + _END_LENGTH > len(data):
        raise Incomplete("cut short (truncated): the .xlsx file has no end")
    enforce(data.count(b"PK\x01\x02"), MAX_ZIP_MEMBERS, "parts in a workbook")
    readings: list[Reading] = []
    faults: list[FormatError] = []
    for title, text in _worksheets(data):
        try:
            found = read_text(text, context)
        except NoTable:
            continue
        except FormatError as error:
            faults.append(FormatError(f"worksheet {excerpt(title)}: {error}", error.readings))
            continue
        readings += [replace(reading, mode=reading.mode or mode_in(title), has_end_mark=True) for reading in found]
    measured = [each for each in readings if each.spectra is not None or each.lab is not None]
    if faults and not measured:
        raise faults[0]
    if not readings:
        raise FormatError("no measurements: no worksheet has a row that names ink, spectral or Lab columns")
    notices = tuple(f"passed over {fault}" for fault in faults)
    return [replace(each, notices=each.notices + notices) for each in measured or readings]


def _worksheets(data: bytes) -> list[tuple[str, str]]:
    try:
        parts = _parts(data)
        with warnings.catch_warnings(action="ignore"):
            return (is_plain(parts) and plain_worksheets(data, parts)) or _formatted_worksheets(data)
    except FormatError:
        raise
    except Exception as error:  # openpyxl and zipfile raise every kind of error on a damaged file
        raise FormatError(f"a zip file, but no readable .xlsx workbook: {excerpt(str(error))}") from error


def _parts(data: bytes) -> dict[str, bytes]:
    parts = {}
    with ZipFile(BytesIO(data)) as archive:
        # zipfile never unpacks more than the size that a member declares.
        enforce(sum(member.file_size for member in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
        for member in archive.infolist():
            if member.filename.lower() in parts:
                raise FormatError("a zip file, but no readable .xlsx workbook: two of its parts have one name")
            with archive.open(member) as part:
                parts[member.filename.lower()] = content = part.read(member.file_size)
            _require_small_part(content)
    return parts


def _formatted_worksheets(data: bytes) -> list[tuple[str, str]]:
    """openpyxl is ten times slower, but it sees number formats and holds one row at a time."""
    import openpyxl

    book = openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=True, keep_links=False)
    enforce(len(book.worksheets), MAX_TABLES, "worksheets")
    return [(sheet.title, "".join(_lines(sheet))) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _require_small_part(content: bytes) -> None:
    """openpyxl is slow, and holds a whole row, or the whole of any other part, in memory."""
    if b"sheetData" not in content:
        enforce(content.count(b"<"), MAX_XML_TAGS // 4, "XML tags in a workbook's strings or styles")
        return
    if len(content) < _QUICKLY_READ:
        return
    rows = sum(1 for _ in islice(_FILLED_ROW.finditer(content), MAX_PATCHES + 2))
    enforce(rows - 1, MAX_PATCHES, "patches")
    enforce(content.count(b"<"), MAX_XML_TAGS, "XML tags")
    for start in range(0, len(content) - _LONGEST_ROW, _LONGEST_ROW):
        if content.find(b"row", start, start + _LONGEST_ROW) < 0:
            raise FormatError(f"too large: the limit is {_LONGEST_ROW:,} bytes in a worksheet's row")


def _lines(sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would drop rows
    size = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        enforce(number, _EXCEL_ROWS, "rows")
        cells = [_text(cell) for cell in row[: MAX_FIELDS + 1]]
        line = "\t".join(cells).rstrip("\t")
        size += len(line) + len(row)
        # One long shared string can fill any number of cells.
        enforce(size, MAX_UNPACKED_BYTES, "bytes unpacked")
        if line or number < MAX_LINES:  # formatting alone may reach the last row of a worksheet
            yield line + "\n"


def _text(cell: Any) -> str:
    value = cell.value
    is_percent = isinstance(value, float | int) and _shows_percent(cell)
    return f"{value * 100:.12g}%" if is_percent else cell_text(value)


def _shows_percent(cell: Any) -> bool:
    """Excel keeps a typed 50% as 0.5. A percent sign in quotes or after a backslash is only shown."""
    shown = cell.number_format
    return "%" in shown and "%" in re.sub(r'"[^"]*"|\\.', "", shown)
