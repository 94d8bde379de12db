"""CSV, TSV and the like: a row of column names, then one row for each patch."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from qcd.formats.errors import FormatError, Incomplete
from qcd.formats.fields import Columns, map_columns
from qcd.formats.header import PADDING, Header, caption
from qcd.formats.limits import MAX_FIELDS, MAX_LINE_LENGTH, MAX_PATCHES, enforce
from qcd.formats.loose_inks import names_an_ink
from qcd.formats.patches import Context
from qcd.formats.rows import Misfit, Splitter, split_rows, split_words, splitter, to_number, unquote, unwrap
from qcd.formats.table import table_readings
from qcd.sheet import Reading

_DELIMITERS = "\t;,| "
_TITLE_LINES = 100
_BLANK = PADDING + '"|'
_OPEN_CELL = re.compile(r'(?:^|[\t,;|])"[^"]*(?:""[^"]*)*$')
_SUMMARY = re.compile(r'(?:totals?|sum|average|mean)[:" ]*[\t,;|]', re.IGNORECASE)
_PROSE = re.compile(r"[^\d ][^ ]* |[-=_*`]{3}")
_UNITS = re.compile(r"(?:[\W_]|nm)*", re.IGNORECASE)


def read_delimited(lines: Sequence[str], context: Context) -> list[Reading]:
    """The table's readings, or none where no row names any known columns."""
    found = _find_heading(lines)
    if found is None:
        return []
    at, split, columns = found
    titles = [line.rstrip(PADDING) for line in lines[:at] if line.strip(_BLANK)]
    header = Header("\n".join(titles)).add(map(caption, titles))
    if len(lines) > MAX_PATCHES:
        enforce(sum(1 for line in lines[at + 1 :] if line.strip(_BLANK)), MAX_PATCHES, "patches")
    records, remarks = _patch_rows(lines, at, split)
    if not records:
        raise Incomplete(f"no measurements: there are no rows under the column names on line {at + 1}")

    def read(count: int) -> list[Reading]:
        rows = split_rows(list(records.values())[:count], list(records)[:count], columns, [split])
        return [
            replace(reading, has_end_mark=False, notices=reading.notices + remarks)
            for reading in table_readings(rows, columns, header, context)
        ]

    try:
        return read(len(records))
    except Misfit as misfit:
        if misfit.row < len(records) - 1 or not lines[-1].strip():
            raise
        raise Incomplete(f"cut short (truncated): {misfit}", read(misfit.row) if misfit.row else ()) from None


def _find_heading(lines: Sequence[str]) -> tuple[int, Splitter, Columns] | None:
    """The row that names the most columns above the first row of numbers: a title may name a few."""
    best, most = None, 2.0
    for at, line in enumerate(map(unwrap, lines[:_TITLE_LINES])):
        for split, columns in _headings(line, at + 1):
            named = _named(columns, split)
            if named > most:
                best, most = (at, split, columns), named
        if best and best[0] < at and _count_numbers(best[1](line)[:MAX_FIELDS]) > most / 2:
            break
    return best


def _named(columns: Columns, split: Splitter) -> float:
    """How many columns of numbers a heading names. A layout of one or two inks scores just above the least, 2."""
    if columns.fault:
        return max(len(columns.numbers), 3)
    has_ink = columns.tones or any(names_an_ink(columns.fields[at]) for at in columns.loose)
    # Words between spaces, such as "No black today", are prose.
    is_layout = has_ink and {"id", "name", "zone"} & columns.labels.keys() and split is not split_words
    return max(len(columns.numbers), 2.5 * bool(is_layout))


def _headings(line: str, number: int) -> Iterator[tuple[Splitter, Columns]]:
    """The line as a row of column names, by each delimiter that makes it one."""
    for delimiter in _DELIMITERS:
        split = splitter(delimiter)
        fields = tuple(map(unquote, split(line)[: MAX_FIELDS + 1]))
        try:
            if len(fields) > 1 and _is_heading(columns := map_columns(fields)):
                yield split, columns
        except FormatError as error:
            # Prose and rows of readings may repeat what looks like a name.
            # So may decimal commas, in a line that another delimiter separates.
            is_likeliest = delimiter == next((each for each in _DELIMITERS.strip(" ") if each in line), None)
            if is_likeliest and (len(fields) > MAX_FIELDS or not _count_numbers(fields[:2])):
                raise FormatError(f"line {number}: {error}") from None


def _count_numbers(cells: Iterable[str]) -> int:
    return sum(not math.isnan(to_number(cell)) for cell in cells)


def _is_heading(columns: Columns) -> bool:
    """Numbers in a title or a row of readings may pass for wavelengths, but not for a heading's many."""
    if 0 < len(columns.wavelengths) == len(columns.numbers) < 8:
        return False
    others = set(range(len(columns.fields))) - set(columns.numbers)
    return _count_numbers(columns.fields[at] for at in others) <= len(columns.numbers) / 2


def _records(lines: Sequence[str], start: int) -> Iterator[tuple[int, str]]:
    """Lines with their numbers, joined where a quoted cell holds a line break."""
    pending, first = "", 0
    for number, line in enumerate(lines[start:], start + 1):
        if pending:
            pending += " " + line
            if len(pending) > MAX_LINE_LENGTH:
                break
            if line.count('"') % 2:
                yield first, pending
                pending = ""
        elif '"' in line and line.count('"') % 2 and _OPEN_CELL.search(line):
            pending, first = line, number
        elif line.strip(_BLANK):
            yield number, unwrap(line)
    if pending:
        raise Incomplete(f"line {first}: a quoted value is never closed")


def _patch_rows(lines: Sequence[str], heading: int, split: Splitter) -> tuple[dict[int, str], tuple[str, ...]]:
    """The rows of patches by line number, and a notice of the remarks among them."""
    names = unwrap(lines[heading])
    records: dict[int, str] = {}
    remarks = []
    for number, line in _records(lines, heading + 1):
        if line == names or line.startswith("# ") or (not records and _UNITS.fullmatch(line)):
            continue
        words = line.strip(_BLANK)
        if not words[:1].isdecimal() and (_SUMMARY.match(words) or (_PROSE.match(words) and len(split(line)) == 1)):
            remarks.append(number)
        else:
            records[number] = line
    listed = ", ".join(map(str, remarks[:5])) + (" and more" if len(remarks) > 5 else "")
    return records, (f"text that is no patch was passed over on line {listed}",) if remarks else ()
