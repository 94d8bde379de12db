"""CGATS.17, ISO 28178 and Argyll text: keywords, fields, and rows between BEGIN_DATA and END_DATA."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from qcd.formats.errors import FormatError, Incomplete
from qcd.formats.fields import Columns, map_columns
from qcd.formats.header import PADDING, Header, keyword
from qcd.formats.limits import MAX_FIELDS, MAX_HEADER_LINES, MAX_LINE_LENGTH, MAX_PATCHES, MAX_TABLES, enforce
from qcd.formats.patches import Context
from qcd.formats.rows import (
    Misfit,
    Rows,
    cgats_splitters,
    split_cells,
    split_rows,
    split_words,
    splitter,
    to_number,
    undouble,
    unquote,
    unwrap,
)
from qcd.formats.table import table_readings
from qcd.sheet import Reading

_MARK = re.compile(r'[\s",;]*((?:BEGIN|END)_DATA(?:_FORMAT)?)(?![\w])', re.IGNORECASE)
_FIELD = re.compile(r'"([^"\t,;]+)"|([^\s",;]+)')
_OPENING = re.compile(
    r"CGATS.*|ISO?\d+.*|IT8.*|CTI\d|CAL|(?:LOGO_)?ECI2002|LGO\w+|ORIGINATOR|(?:FILE_)?DESCRIPTOR|KEYWORD"
    r"|NUMBER_OF_\w+"
)
_THOUSANDS = re.compile(r"[.,' ](?=\d{3}$)")
_BLANK = PADDING + '"'


@dataclass
class _Table:
    header: list[str] = field(default_factory=list)
    format: list[str] = field(default_factory=list)
    # The lines after BEGIN_DATA, and the number of the first.
    data: Sequence[str] = ()
    first_line: int = 0
    ended: bool = False


def has_marks(lines: Sequence[str]) -> bool:
    return any(_MARK.match(line) for line in lines[: MAX_HEADER_LINES + 1] if "_" in line)


def opens_like_cgats(lines: Sequence[str]) -> bool:
    return any(_OPENING.fullmatch(keyword(line)[0]) for line in lines[:MAX_HEADER_LINES])


def read_cgats(lines: Sequence[str], context: Context) -> list[Reading]:
    readings: list[Reading] = []
    first = Header()
    for number, table in enumerate(_tables(lines)):
        enforce(number + 1, MAX_TABLES, "tables")
        header = Header("\n".join(table.header)).add(map(keyword, table.header))
        if not table.ended:
            with suppress(FormatError):
                readings += _read_table(replace(table, data=table.data[:-1]), header, context)[: not number]
            raise Incomplete(_cut_short(table, header, lines), readings)
        if not number:
            first = header
            readings = _read_whole(table, header, context)
        elif _is_another_measurement(table, first):
            inherited = {key: values for key, values in first.written.items() if key != "NUMBER_OF_SETS"}
            header = Header(f"{first.text}\n{header.text}", inherited | header.written)
            readings += _read_whole(table, header, context)
    return readings


def _tables(lines: Sequence[str]) -> Iterator[_Table]:
    table, in_format, at, found_one = _Table(), False, 0, False
    while at < len(lines):
        line, at = lines[at], at + 1
        if not line.strip(_BLANK):
            continue
        line = unwrap(line)
        found = _MARK.match(line)
        mark = found[1].upper() if found else None
        if mark == "BEGIN_DATA":
            end = _end_of_data(lines, at)
            yield replace(table, data=lines[at:end], first_line=at + 1, ended=end < len(lines))
            table, in_format, at, found_one = _Table(), False, end + 1, True
        elif mark == "END_DATA" and found_one and not table.format:
            continue  # some programs close a table twice
        elif found:
            rest = line[found.end() :]
            in_format = mark == "BEGIN_DATA_FORMAT" and "END_DATA_FORMAT" not in rest.upper()
            table.format.append(rest)
        else:
            (table.format if in_format else table.header).append(line.rstrip(PADDING))
        enforce(len(table.header) + len(table.format), MAX_HEADER_LINES, "header lines")
    if not found_one or table.format or opens_like_cgats(table.header):
        yield table


def _end_of_data(lines: Sequence[str], start: int) -> int:
    for at in range(start, len(lines)):
        if "_" in lines[at] and (found := _MARK.match(lines[at])):
            if found[1].upper() != "END_DATA":
                raise FormatError(f"line {at + 1}: a new table starts before END_DATA has closed the last")
            return at
    return len(lines)


def _cut_short(table: _Table, header: Header, lines: Sequence[str]) -> str:
    last = len(lines) - (not lines[-1])
    if not table.first_line:
        return f"cut short (truncated) at line {last}, before BEGIN_DATA"
    declared = _declared_sets(header)
    promised = "" if declared is None else f" of the {declared:g} that NUMBER_OF_SETS gives"
    return f"cut short (truncated) at line {last}: no END_DATA after {len(_data_lines(table)[0])} rows{promised}"


def _is_another_measurement(table: _Table, first: Header) -> bool:
    """Argyll's later tables hold calibration curves and chart-making aids."""
    is_argyll = any(key in first.written for key in ("CTI1", "CTI2"))
    return not is_argyll and _columns(tuple(table.format)).measure is not None


@lru_cache(maxsize=16)
def _columns(format_lines: tuple[str, ...]) -> Columns:
    enforce(sum(map(len, format_lines)), MAX_LINE_LENGTH, "characters of field names")
    text = "\t".join(line.partition("#")[0] for line in format_lines)
    fields = [quoted or bare for quoted, bare in _FIELD.findall(text)]
    return map_columns(tuple(name for name in fields[: MAX_FIELDS + 2] if name.upper() != "END_DATA_FORMAT"))


def _declared_sets(header: Header) -> float | None:
    written = header.values("NUMBER_OF_SETS") or [""]
    count = to_number(_THOUSANDS.sub("", written[-1]))
    return count if count >= 0 else None


def _data_lines(table: _Table) -> tuple[list[str], list[int]]:
    kept = [
        at
        for at, line in enumerate(table.data)
        if line[:1].isalnum() or (line.strip(_BLANK) and line.lstrip()[:1] not in ("", "#"))
    ]
    lines = [table.data[at] for at in kept]
    return [undouble(line) if '"' in line else line for line in lines], [table.first_line + at for at in kept]


def _read_whole(table: _Table, header: Header, context: Context) -> list[Reading]:
    readings = _read_table(table, header, context)
    declared, found = _declared_sets(header), sum(len(reading.ids) for reading in readings)
    if declared is not None and declared != found:
        if declared < found and all(map(_states_every_tone, readings)):
            # Rows were added and the count was not. None can have been paired with the wrong tones.
            notice = f"NUMBER_OF_SETS is {declared:g}, but all {found} rows are whole and were read"
            return [replace(reading, notices=(*reading.notices, notice)) for reading in readings]
        end = table.first_line + len(table.data)
        message = f"NUMBER_OF_SETS is {declared:g}, but there are {found} rows before END_DATA on line {end}"
        raise FormatError(message, readings)
    return readings


def _states_every_tone(reading: Reading) -> bool:
    return reading.tones is not None and not np.isnan(reading.tones).any()


def _read_table(table: _Table, header: Header, context: Context) -> list[Reading]:
    columns = _columns(tuple(table.format))
    if not columns.fields:
        raise FormatError("not a measurement: no BEGIN_DATA_FORMAT block names the columns")
    lines, line_numbers = _data_lines(table)
    if not lines:
        raise FormatError(f"no measurements: there are no rows after BEGIN_DATA on line {table.first_line - 1}")
    enforce(len(lines), MAX_PATCHES, "patches")
    if spaced := _by_column(tuple(table.format), lines, line_numbers):
        rows, columns = spaced
    else:
        rows = _rows(lines, line_numbers, columns, header)
    readings = table_readings(rows, columns, header, context)
    if "CTI1" in header.written or "CTI2" in header.written:
        # The colours in Argyll's chart definitions are estimates, not measurements.
        return [replace(reading, lab=None, spectra=None, wavelengths=None) for reading in readings]
    return readings


@lru_cache(maxsize=16)
def _spaced_columns(format_lines: tuple[str, ...]) -> tuple[str, Columns] | None:
    """The delimiter and the columns, where the field names are one row of a spreadsheet, with a gap in it."""
    named = [line for line in format_lines if line.strip(_BLANK)]
    for delimiter in "\t;," if len(named) == 1 else "":
        fields = tuple(map(unquote, split_cells(delimiter, named[0])))
        if "" in fields and not any(" " in name for name in fields):
            return delimiter, map_columns(fields)
    return None


def _by_column(format_lines: tuple[str, ...], lines: list[str], line_numbers: list[int]) -> tuple[Rows, Columns] | None:
    """Cells keep their columns where a gap among the field names is empty below too."""
    if (spaced := _spaced_columns(format_lines)) is None:
        return None
    delimiter, columns = spaced
    gap = columns.fields.index("")
    if any("".join(split_cells(delimiter, line)[gap : gap + 1]).strip() for line in lines):
        return None
    with suppress(Misfit):
        return split_rows(lines, line_numbers, columns, [splitter(delimiter)]), columns
    return None


def _rows(lines: list[str], line_numbers: list[int], columns: Columns, header: Header) -> Rows:
    try:
        return split_rows(lines, line_numbers, columns, cgats_splitters(lines))
    except Misfit:
        # The standard lets a row run over several lines.
        sets = int(min(_declared_sets(header) or 0, len(lines)))
        if not 0 < sets < len(lines) or len(lines) % sets:
            raise
        step = len(lines) // sets
        joined = [" ".join(lines[at : at + step]) for at in range(0, len(lines), step)]
        if max(map(len, joined)) <= MAX_LINE_LENGTH:
            with suppress(Misfit):
                return split_rows(joined, line_numbers[::step], columns, [split_words])
        raise
