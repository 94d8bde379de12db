"""Lines of text to cells and numbers, for CGATS and plain tables alike."""

import csv
import math
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter, methodcaller

import msgspec
import numpy as np

from qcd.formats.errors import FormatError, excerpt
from qcd.formats.fields import Columns
from qcd.formats.header import PADDING
from qcd.formats.limits import MAX_VALUES, enforce
from qcd.layout import Floats

# The cells of a line. None of them holds a TAB.
Splitter = Callable[[str], list[str]]

_BATCH = 256
_JSON_NUMBERS = msgspec.json.Decoder(list[float])
# No possessive groups here or elsewhere: Python 3.11.2, which Debian 12 has, matches them wrongly.
_IN_QUOTES = r'[^"]*(?:""[^"]*)*'
_WORD = re.compile(rf'"{_IN_QUOTES}"(?!")|\S+')
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^#"]+|(?<=\S)#)*')
# A well-formed quoted cell, to be left alone, or else one whose quotes were doubled.
_DOUBLED = re.compile(rf'((?<!")"[^"]{_IN_QUOTES}"(?![^\s,;]))' r'|(?<![^\s,;])"{2,3}([^\s",;][^"]*)"{2,3}(?![^\s,;])')
_WRAPPED = re.compile(rf'"({_IN_QUOTES})"(?:[ \t,;](?:"")?)*')


def unquote(cell: str) -> str:
    """A cell's text, without its quotes and padding."""
    cell = cell.strip().rstrip("\0")
    if len(cell) > 1 and cell[0] == '"' == cell[-1]:
        return cell[1:-1].replace('""', '"').strip()
    return cell


def unwrap(line: str) -> str:
    """A spreadsheet that took a whole line for one cell saves it in quotes, doubling those inside."""
    if line[:1] == '"' and (found := _WRAPPED.fullmatch(line)):
        return found[1].replace('""', '"')
    return line


def undouble(line: str) -> str:
    """A CGATS row as it was before a spreadsheet put quotes round it, or round its quotes."""
    line = unwrap(line)
    return _DOUBLED.sub(lambda cell: cell[1] or f'"{cell[2]}"', line) if '""' in line else line


def split_words(line: str) -> list[str]:
    line = line.rstrip(PADDING)
    if '"' not in line:
        return line.split()
    quoted, quote, plain = line.rpartition('"')
    return _WORD.findall(quoted.replace("\t", " ") + quote) + plain.split()


def split_cells(delimiter: str, line: str) -> list[str]:
    line = line.rstrip(PADDING + delimiter)
    if '"' not in line:
        return (line if delimiter == "\t" else line.replace("\t", " ")).split(delimiter)
    quoted = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.replace("\t", " ") for cell in quoted]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split_at_tab_runs(line: str) -> list[str]:
    return [cell for cell in split_cells("\t", line) if cell.strip()]


def _split_before_comment(split: Splitter, line: str) -> list[str]:
    found = _BEFORE_COMMENT.match(line)
    return split(found[0] if found else line)


def splitter(delimiter: str) -> Splitter:
    return split_words if delimiter == " " else partial(split_cells, delimiter)


def cgats_splitters(lines: Sequence[str]) -> Iterator[Splitter]:
    """Every way in which CGATS rows are met, the likeliest for these first."""
    first = lines[0].rstrip(PADDING)
    # Decimal commas between spaces must not be taken for delimiters.
    likeliest = "\t;, " if ", " in first or ',"' in first else "\t; ,"
    delimiters = [mark for mark in likeliest if mark in first] or [" "]
    ways = [splitter(delimiter) for delimiter in delimiters]
    if "\t" in delimiters:
        ways += [_split_at_tab_runs, split_words]
    yield from ways
    if any("#" in line for line in lines):
        yield from (partial(_split_before_comment, split) for split in ways)


def to_number(cell: str) -> float:
    """NaN for what is no number. No value here reaches 1,000, so a comma is a decimal comma."""
    cell = unquote(cell.partition(" #")[0]).removeprefix("'").removesuffix("%")
    cell = cell.strip().replace(",", ".").replace("．", ".").replace("－", "-").replace("−", "-")
    return float(cell) if len(cell) < 64 and _NUMBER.fullmatch(cell) else math.nan


def to_numbers(rows: Sequence[str], width: int) -> Floats:
    """Rows of `width` cells, each row joined by TABs."""
    enforce(len(rows) * width, MAX_VALUES, "values")
    numbers = np.empty((len(rows), width))
    for start in range(0, len(rows), _BATCH):
        text = "\t".join(rows[start : start + _BATCH])
        try:
            # A JSON parser converts decimals three times as fast as numpy's text readers.
            values = _JSON_NUMBERS.decode(f"[{text}]".replace(",", ".").replace("\t", ","))
        except msgspec.MsgspecError:
            values = []
        batch = numbers[start : start + _BATCH]
        if len(values) != batch.size:
            values = [to_number(cell) for cell in text.split("\t")]
        struct.pack_into(f"{batch.size}d", batch.data, 0, *values)
    return numbers


class Misfit(FormatError):
    """A row that has more or fewer values than the table has fields."""

    def __init__(self, row: int, line: int, found: int, columns: Columns) -> None:
        message = f"line {line} has {found} values, but there are {len(columns.fields)} fields"
        if found < len(columns.fields):
            message += f": none is left for {excerpt(columns.fields[found])}"
        super().__init__(message)
        self.row = row


@dataclass
class Rows:
    """A table's rows, cut down to the columns that are read."""

    line_numbers: Sequence[int]
    # The cells of `Columns.texts`, by column.
    texts: dict[int, list[str]] = field(default_factory=dict)
    # The cells of `Columns.numbers`, joined by TABs.
    numbers: list[str] = field(default_factory=list)

    def cell(self, row: int, at: int) -> str:
        return unquote(self.numbers[row].split("\t")[at])


def split_rows(lines: Sequence[str], line_numbers: Sequence[int], columns: Columns, ways: Iterable[Splitter]) -> Rows:
    """Split by the first way that fits every row: mixing ways could shift a faulty row's values unseen."""
    enforce(len(lines) * len(columns.numbers + columns.loose), MAX_VALUES, "values")
    if rows := _split_plain(lines, line_numbers, columns):
        return rows
    misfits = []
    for split in ways:
        try:
            return _split_all(lines, line_numbers, columns, split)
        except Misfit as misfit:
            fitting = sum(len(split(line)) == len(columns.fields) for line in lines[:_BATCH])
            misfits.append((fitting, misfit))
    raise max(misfits, key=lambda tried: (tried[0], tried[1].row))[1]


def _split_plain(lines: Sequence[str], line_numbers: Sequence[int], columns: Columns) -> Rows | None:
    """The usual export, quickly: single TABs, no quotes, and a run of readings at the end that stays joined."""
    width, wanted = len(columns.fields), columns.numbers
    run = len(columns.colour)
    if not run or columns.pair_wavelengths or columns.colour != tuple(range(width - run, width)):
        return None
    trimmed = [line.rstrip(PADDING) for line in lines]
    if set(map(methodcaller("count", "\t"), trimmed)) != {width - 1} or '"' in (text := "".join(trimmed)):
        return None
    cells = list(zip(*[line.split("\t", width - run) for line in trimmed], strict=True))
    texts = {at: list(map(unquote if "\0" in text else str.strip, cells[at])) for at in columns.texts}
    numbers = zip(*[cells[at] for at in wanted[:-run]], cells[-1], strict=True)
    return Rows(line_numbers, texts, list(map("\t".join, numbers)))


def _split_all(lines: Sequence[str], line_numbers: Sequence[int], columns: Columns, split: Splitter) -> Rows:
    rows = Rows(line_numbers, {at: [] for at in columns.texts})
    width, wanted = len(columns.fields), columns.numbers
    pick = itemgetter(*wanted) if len(wanted) > 1 else lambda cells: [cells[at] for at in wanted]
    least = None
    for row, line in enumerate(lines):
        cells = split(line)
        if len(cells) != width:
            least = least or _least_width(lines, columns, split)
            if not (least <= len(cells) < width or _ends_in_blanks(line, len(cells), columns)):
                raise Misfit(row, line_numbers[row], len(cells), columns)
            cells += [""] * (width - len(cells))
        for at, column in rows.texts.items():
            column.append(unquote(cells[at]))
        rows.numbers.append("\t".join(pick(cells)))
    return rows


def _ends_in_blanks(line: str, found: int, columns: Columns) -> bool:
    """Whether the row's last cells are there but empty, and are a spot's tones or a place that is not known."""
    optional = {*columns.texts, *(columns.tones if found <= min(columns.tones, default=0) else ())}
    missing = range(found, len(columns.fields))
    blanks = line[len(line.rstrip(PADDING + '"')) :]
    return 0 < len(missing) <= sum(map(blanks.count, "\t,;")) and optional.issuperset(missing)


def _least_width(lines: Sequence[str], columns: Columns, split: Splitter) -> int:
    """A row may leave out remarks at its end, but no column in which other rows have a number."""
    least = max(columns.numbers, default=0) + 1
    if least < len(columns.fields):
        for line in lines[:_BATCH]:
            cells = split(line)[: len(columns.fields)]
            numeric = [at + 1 for at in range(least, len(cells)) if not math.isnan(to_number(cells[at]))]
            least = max(numeric, default=least)
    return least
