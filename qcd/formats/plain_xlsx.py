"""The usual workbook, quickly. Calamine sees no number formats, and holds a worksheet's whole rectangle."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from io import BytesIO
from itertools import chain, filterfalse
from xml.parsers import expat

import msgspec
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from qcd.formats.limits import MAX_TABLES, MAX_UNPACKED_BYTES

# Anything but a cell of a value or a text, near enough to A1 that the rectangle stays under 8 million cells.
# The first alternative is a special case of the last, and halves the time of the search.
_UNUSUAL_CELL = re.compile(
    rb'<c(?! r="[A-Z]{1,2}[0-9]{1,4}"(?:>| t="n">| s="[0-9]+">)|[a-z]'
    rb'| r="(?:[A-Z]{1,2}[0-9]{1,4}|[AB]?[A-Z][0-9]{5})"(?: s="[0-9]+")?(?: t="[nsi]\w*")? ?/?>)'
)
_PREFIXED_CELL = re.compile(rb":c[\s>/]")
# The two built-in percent formats. One of the workbook's own shows its sign.
_PERCENT_FORMAT = re.compile(rb"""<(?:\w+:)?xf [^>]{0,400}numFmtId=["'](?:9|10)["']""")
_HUGE_COUNT = re.compile(rb"[cC]ount\s*=\s*.[0-9]{7}")
_JSON_TEXT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_ROWS_AT_ONCE = 256


def is_plain(parts: dict[str, bytes]) -> bool:
    """Whether calamine reads these parts of a workbook rightly, and in bounded memory."""
    styles, strings = parts.get("xl/styles.xml"), parts.get("xl/sharedstrings.xml", b"")
    if styles is None or "xl/workbook.xml" not in parts or {"content.xml", "xl/workbook.bin"} & parts.keys():
        return False
    sheets = _sheet_parts(parts)
    # A shared text is copied into every cell that uses it.
    copied = max(map(len, strings.split(b"</si>"))) * sum(map(len, sheets)) // len(b'<c r="A1" t="s"><v>0</v></c>')
    return not (
        copied > MAX_UNPACKED_BYTES
        or _PERCENT_FORMAT.search(styles.partition(b"<cellXfs")[2] or styles)
        or b"%" in styles
        or _HUGE_COUNT.search(strings)
        or any(_UNUSUAL_CELL.search(sheet) or _PREFIXED_CELL.search(sheet) for sheet in sheets)
    )


def plain_worksheets(data: bytes, parts: dict[str, bytes]) -> list[tuple[str, str]] | None:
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
        # Looking for merged cells would parse each worksheet a second time.
        worksheets, has_gaps = [], False
        for title in visible:
            rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
            worksheets.append((title, _as_text(rows)))
            has_gaps = has_gaps or any("" in row for row in rows)
        # Calamine gives a cell whose XML is broken as an empty one, and says nothing.
        for sheet in _sheet_parts(parts) if has_gaps else ():
            expat.ParserCreate().Parse(sheet, True)
        return worksheets
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in Rust is no Exception
        return None


def _sheet_parts(parts: dict[str, bytes]) -> list[bytes]:
    return [content for content in parts.values() if b"sheetData" in content]


def _as_text(rows: Sequence[Sequence[object]]) -> str:
    """A JSON encoder writes decimals several times as fast as `str`. The other cells are put into its text later."""
    lines = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = rows[start : start + _ROWS_AT_ONCE]
        others = filterfalse(float.__instancecheck__, chain.from_iterable(batch))
        cells = _JSON_TEXT.sub("%s", msgspec.json.encode(batch).decode())[2:-2].replace("],[", ",\n") + ","
        # Whole numbers lose their ".0", since they may be ids.
        text = cells.replace(".0,", ",").replace(",", "\t") % tuple(map(cell_text, others))
        lines += [line.rstrip("\t") for line in text.split("\n")]
    return "\n".join([*lines, ""])


def cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else " ".join(str(value)[:1000].split())
