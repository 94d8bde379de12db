"""Charts and jobs, in the format that a file's suffix asks for."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from qcd.errors import InputError
from qcd.formats.argyll import write_ti1
from qcd.formats.cgats_text import (
    LAB_FIELDS,
    band_fields,
    cell,
    decimals,
    document,
    ink_lines,
    keyword_lines,
    one_line,
    tone_fields,
)
from qcd.formats.inks import process_first
from qcd.formats.writer import write_cgats
from qcd.formats.xml_writer import Pull, write_cxf, write_pxf
from qcd.inks import RGB, Inks
from qcd.layout import Floats, Layout
from qcd.sheet import Reading

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_MARKS = ("=", "+", "-", "@")


@dataclass
class _Table:
    """Every pull's patches in turn. A pull that lacks a column has None or NaN in it."""

    texts: dict[str, list[str | None]]
    # Fields, their values (rows, fields), and the decimals to write.
    numbers: list[tuple[list[str], Floats, int]] = field(default_factory=list)


def write_layout(layout: Layout, suffix: str = "") -> bytes:
    """A chart for Argyll (.ti1), for i1Profiler (.pxf), or else as CGATS."""
    if write := {".ti1": write_ti1, ".pxf": write_pxf}.get(suffix.lower()):
        return write(layout)
    return write_cgats(Reading(layout.ids, layout.names).laid_out(layout))


def write_pulls(pulls: Sequence[Pull], suffix: str = "") -> bytes:
    """Many sheets in one file: as CxF3 (.cxf), or with a row for each patch as CSV (.csv) or else CGATS."""
    if not pulls:
        raise InputError("there are no sheets to export")
    if suffix.lower() == ".cxf":
        return write_cxf(pulls)
    inks = tuple(dict.fromkeys(ink for pull in pulls if pull.reading.tones is not None for ink in pull.reading.inks))
    inks = tuple(inks[at] for at in process_first(inks))
    if suffix.lower() == ".csv":
        return _csv(_table(pulls, inks, tone_fields(inks) if inks == RGB else list(inks)))
    table = _table(pulls, inks, tone_fields(inks))
    keywords = {"ORIGINATOR": "qcd", "ILLUMINATION_NAME": "D50", "OBSERVER_ANGLE": 2}
    columns = [[cell(_inert(text)) for text in texts] for texts in table.texts.values()]
    columns += [decimals(values, places) for _, values, places in table.numbers]
    return document("CGATS.17", keyword_lines(keywords) + ink_lines(inks), _fields(table), columns)


def _table(pulls: Sequence[Pull], inks: Inks, ink_fields: list[str]) -> _Table:
    from qcd.colorimetry.cie import reading_lab

    readings = [pull.reading for pull in pulls]
    texts = [_texts(pull) for pull in pulls]
    table = _Table({})
    for name in dict.fromkeys(name for own in texts for name in own):
        column = [
            text for own, each in zip(texts, readings, strict=True) for text in own.get(name) or [None] * len(each.ids)
        ]
        if any(text is not None for text in column):
            table.texts[name] = [None if text is None else str(text) for text in column]

    def add(fields: list[str], blocks: Sequence[dict[str, Floats]], places: int) -> None:
        if fields:
            stacked = [
                np.column_stack([block.get(name, np.full(len(reading.ids), np.nan)) for name in fields])
                for block, reading in zip(blocks, readings, strict=True)
            ]
            table.numbers.append((fields, np.vstack(stacked), places))

    def named(fields: list[str], values: Floats | None) -> dict[str, Floats]:
        return {} if values is None else dict(zip(fields, values.T, strict=True))

    scale = 2.55 if inks == RGB else 1
    layouts = [reading.layout for reading in readings]
    add(ink_fields, [named(ink_fields, each.tones_of(inks) * scale) if each else {} for each in layouts], 4)
    add(LAB_FIELDS, [named(LAB_FIELDS, reading_lab(each)) for each in readings], 4)
    add(list(dict.fromkeys(name for pull in pulls for name in pull.figures)), [dict(pull.figures) for pull in pulls], 4)
    grids = [np.empty(0) if each.wavelengths is None else each.wavelengths for each in readings]
    spectra = [named(band_fields(grid), each.spectra) for grid, each in zip(grids, readings, strict=True)]
    add(band_fields(np.unique(np.concatenate(grids))), spectra, 6)
    return table


def _texts(pull: Pull) -> dict[str, Sequence[object] | None]:
    reading = pull.reading
    whole_sheet = {
        "SHEET": pull.name,
        **pull.facts,
        "MEASURED_AT": reading.measured_at and reading.measured_at.isoformat(),
        "MODE": reading.mode,
        "INSTRUMENT": reading.instrument,
    }
    labels = {"SAMPLE_ID": reading.ids, "SAMPLE_NAME": reading.names, "SIDE": reading.sides, "ZONE": reading.zones}
    return {**{name: [value] * len(reading.ids) for name, value in whole_sheet.items()}, **labels}


def _fields(table: _Table) -> list[str]:
    return [*table.texts, *(name for fields, _, _ in table.numbers for name in fields)]


def _inert(text: str | None) -> str:
    text = one_line(text or "")
    return "'" + text if text.lstrip().startswith(_FORMULA_MARKS) else text


def _csv(table: _Table) -> bytes:
    file = io.StringIO()
    # Every text is quoted, so that a spreadsheet that splits at semicolons finds no formula inside one.
    quoted = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="")
    quoted.writerow(map(_inert, _fields(table)))
    numbers = zip(*(decimals(values, places) for _, values, places in table.numbers), strict=True)
    for texts, figures in zip(zip(*table.texts.values(), strict=True), numbers, strict=True):
        file.write("\r\n")
        quoted.writerow(map(_inert, texts))
        file.write("," + ",".join(figures).replace("\t", ",").replace('""', ""))
    # Excel takes a file with no byte order mark for the machine's own code page.
    return (file.getvalue() + "\r\n").encode("utf-8-sig")
