"""Readings and other tables as CGATS text."""

import re
from collections.abc import Iterable, Sequence

from qcd.formats.cgats_text import (
    LAB_FIELDS,
    Keywords,
    band_fields,
    cell,
    decimals,
    document,
    ink_lines,
    keyword_lines,
    plain,
    tone_fields,
)
from qcd.formats.header import INTERPRETED, Header, keyword
from qcd.formats.patches import CountedIds
from qcd.inks import RGB
from qcd.sheet import Reading

_REWRITTEN = re.compile(r"CGATS\.17|KEYWORD|NUMBER_OF_\w+|ORIGINATOR|DESCRIPTOR|SPECTRAL_\w+|LGOMC\w+|MAX_DEVICE_VALUE")
_FILTERS = {"M0": "no", "M1": "D50", "M2": "UVcut", "M3": "Polarizer"}


def write_table(fields: Sequence[str], rows: Iterable[Sequence[object]], keywords: Keywords = ()) -> bytes:
    """Any CGATS.17 table. Numbers are written as numbers, and all else as text."""
    return document("CGATS.17", keyword_lines(keywords), fields, [["\t".join(map(cell, row)) for row in rows]])


def write_cgats(reading: Reading) -> bytes:
    """An export as i1Profiler writes it, which reads back as the same reading."""
    ids = None if isinstance(reading.ids, CountedIds) and reading.tones is None else reading.ids
    labels = {"SAMPLE_ID": ids, "SAMPLE_NAME": reading.names, "SIDE": reading.sides, "ZONE": reading.zones}
    fields = [name for name, cells in labels.items() if cells is not None]
    columns = [list(map(cell, cells)) for cells in labels.values() if cells is not None]
    source = f"MeasurementCondition={reading.mode} Filter={_FILTERS[reading.mode]}" if reading.mode else None
    header = keyword_lines({**provenance(reading), "INSTRUMENTATION": reading.instrument, "MEASUREMENT_SOURCE": source})
    if reading.tones is not None:
        is_rgb = reading.inks == RGB
        fields += tone_fields(reading.inks)
        header += keyword_lines({"MAX_DEVICE_VALUE": 255}) if is_rgb else ink_lines(reading.inks)
        columns.append(decimals(reading.tones * 2.55, 6) if is_rgb else decimals(reading.tones, 4))
    if reading.spectra is not None and reading.wavelengths is not None:
        fields += band_fields(reading.wavelengths)
        columns.append(decimals(reading.spectra, 6))
    elif reading.lab is not None:
        fields += LAB_FIELDS
        columns.append(decimals(reading.lab, 4))
    return document("CGATS.17", header + _remarks(reading), fields, columns)


def provenance(reading: Reading) -> dict[str, object]:
    header = Header().add(map(keyword, reading.header.splitlines()))
    return {
        "ORIGINATOR": header.get("ORIGINATOR") or "qcd",
        "DESCRIPTOR": header.get("DESCRIPTOR"),
        "SERIAL": reading.serial_number,
        "SAMPLE_BACKING": reading.backing,
        "CREATED": reading.measured_at and reading.measured_at.isoformat(),
    }


def _remarks(reading: Reading) -> list[str]:
    """The rest of the header as comments, so that routes and job names still find it."""
    keyed = ((keyword(line)[0], line) for line in reading.header.splitlines() if line.strip())
    kept = (line for key, line in keyed if key not in INTERPRETED and not _REWRITTEN.fullmatch(key))
    return ["# " + plain(line.removeprefix("# ")).replace('"', "'") for line in kept]
