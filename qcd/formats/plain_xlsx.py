"""The usual workbook, quickly. Calamine sees no number formats, and holds a worksheet's whole rectangle."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from io import BytesIO
from itertools import groupby

import msgspec
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from qcd.formats.limits import MAX_FIELDS, MAX_TABLES, MAX_UNPACKED_BYTES

# Anything but a cell of a value or a text, near enough to A1 that the rectangle stays under 8 million cells.
_UNUSUAL_CELL = re.compile(
    rb'<c(?![a-z]| r="(?:[A-Z][A-Z]?[0-9]{1,4}|[AB]?[A-Z][0-9]{5})"(?: s="[0-9]+")?(?: t="[nsi]\w*")? ?/?>)'
)
_PREFIXED_CELL = re.compile(rb":c[\s>/]")
# The two built-in percent formats. One of the workbook's own shows its sign.
_PERCENT_FORMAT = re.compile(rb"""<(?:\w+:)?xf [^>]{0,400}numFmtId=["'](?:9|10)["']""")
_HUGE_COUNT = re.compile(rb"[cC]ount\s*=\s*.[0-9]{7}")


def is_plain(parts: dict[str, bytes]) -> bool:
    """Whether calamine reads these parts of a workbook rightly, and in bounded memory."""
    styles, strings = parts.get("xl/styles.xml"), parts.get("xl/sharedstrings.xml", b"")
    if styles is None or "xl/workbook.xml" not in parts or {"content.xml", "xl/workbook.bin"} & parts.keys():
        return False
    sheets = [content for content in parts.values() if b"sheetData" in content]
    # A shared text is copied into every cell that uses it.
    copied = max(map(len, strings.split(b"</si>"))) * sum(map(len, sheets)) // len(b'<c r="A1" t="s"><v>0</v></c>')
    return not (
        copied > MAX_UNPACKED_BYTES
        or _PERCENT_FORMAT.search(styles.partition(b"<cellXfs")[2] or styles)
        or b"%" in styles
        or _HUGE_COUNT.search(strings)
        or any(_UNUSUAL_CELL.search(sheet) or _PREFIXED_CELL.search(sheet) for sheet in sheets)
    )


def plain_worksheets(data: bytes) -> list[tuple[str, str]] | None:
    """Each visible worksheet's title and text, or None where calamine cannot read them."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if len(visible) > MAX_TABLES:
            return None
        tables = ((title, book.get_sheet_by_name(title).to_python(skip_empty_area=False)) for title in visible)
        return [(title, "".join(map(_line, rows))) for title, rows in tables]
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in Rust is no Exception
        return None


def _line(row: Sequence[object]) -> str:
    cells = []
    for kind, run in groupby(row[: MAX_FIELDS + 1], type):
        if kind is float:
            # A JSON encoder writes decimals several times as fast as str does. Whole numbers lose their ".0".
            cells.append((msgspec.json.encode(list(run))[1:-1].decode() + ",").replace(".0,", ",").replace(",", "\t"))
        else:
            cells += [cell_text(value) + "\t" for value in run]
    return "".join(cells).rstrip("\t") + "\n"


def cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else " ".join(str(value)[:1000].split())
