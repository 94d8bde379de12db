"""A table of patches, in CGATS or not, as readings."""

from collections.abc import Sequence

import numpy as np

from qcd.formats.errors import FormatError
from qcd.formats.fields import Columns
from qcd.formats.header import Header, mode_in
from qcd.formats.patches import Origin, Patches, to_reading
from qcd.formats.rows import Rows, to_number, to_numbers
from qcd.layout import Floats
from qcd.sheet import Reading

_KEYWORD_OF_COLUMN = {
    "mode": "MEASUREMENT_CONDITION",
    "date": "MEASUREMENT_DATE",
    "time": "TIME",
    "instrument": "INSTRUMENTATION",
    "illuminant": "ILLUMINANT",
    "observer": "OBSERVER",
}


def table_readings(rows: Rows, columns: Columns, header: Header, origin: Origin) -> list[Reading]:
    """One reading, or one for each mode where a column gives each row's."""
    modes = [mode_in(cell) for cell in rows.labels.get("mode", ())]
    if len(set(modes) - {None}) < 2:
        return [_reading(rows, columns, header, origin)]
    groups = [[at for at, other in enumerate(modes) if other == mode] for mode in dict.fromkeys(modes)]
    return [_reading(_select(rows, group), columns, header, origin) for group in groups]


def _select(rows: Rows, chosen: Sequence[int]) -> Rows:
    return Rows(
        [rows.line_numbers[at] for at in chosen],
        {role: [cells[at] for at in chosen] for role, cells in rows.labels.items()},
        [rows.numbers[at] for at in chosen],
    )


def _reading(rows: Rows, columns: Columns, header: Header, origin: Origin) -> Reading:
    if not columns.numbers and not columns.foreign:
        raise FormatError("not a measurement: no column holds CMYK, spectra, Lab or XYZ")
    values = to_numbers(rows.numbers, len(columns.numbers)) if columns.numbers else np.empty((0, 0))
    inks, measured = len(columns.cmyk), len(columns.cmyk) + len(columns.colour)
    patches = Patches(
        count=len(rows.numbers),
        place=lambda row: f"line {rows.line_numbers[row]}",
        ids=rows.labels.get("id", ()),
        names=rows.labels.get("name", ()),
        cmyk=values[:, :inks].copy() if inks else None,
        measure=columns.measure,
        colour=values[:, inks:measured].copy() if columns.measure else None,
        says_percent=columns.says_percent and not to_number(header.get("SPECTRAL_NORM") or "") < 2,
        unfit=columns.foreign or rows.unreadable_cell(values, columns),
    )
    if columns.pair_wavelengths:
        _order_pairs(patches, values[:, measured:])
    elif columns.wavelengths:
        patches.wavelengths = _unrounded(np.array(columns.wavelengths), header)
        steps = np.diff(patches.wavelengths)
        if steps.size and steps.max() > 1.5 * steps.min():
            after = patches.wavelengths[steps.argmax()]
            patches.notices = (f"the bands are uneven: a column may be missing or misnamed after {after:g} nm",)
    return to_reading(patches, Header(header.text, header.written | _keywords_in_columns(rows)), origin)


def _keywords_in_columns(rows: Rows) -> dict[str, list[str]]:
    """What a table repeats on every row in place of a header. The first row's time stands for all."""
    keywords = {}
    for role, key in _KEYWORD_OF_COLUMN.items():
        values = [value for value in dict.fromkeys(rows.labels.get(role, ())) if value]
        if values and (role != "mode" or mode_in(values[0])):
            keywords[key] = values[:1] if role == "date" else values
    return keywords


def _order_pairs(patches: Patches, wavelengths: Floats) -> None:
    assert patches.colour is not None
    first = wavelengths[0]
    if not ((first > 100) & (first < 3000)).all() or len(np.unique(first)) < len(first):
        raise FormatError(f"{patches.place(0)}: the SPECTRAL_NM values are not distinct wavelengths")
    if (differing := np.flatnonzero((wavelengths != first).any(axis=1))).size:
        raise FormatError(f"{patches.place(int(differing[0]))}: the wavelengths differ from the first row's")
    order = np.argsort(first)
    patches.wavelengths, patches.colour = first[order], patches.colour[:, order]


def _unrounded(named: Floats, header: Header) -> Floats:
    """Argyll rounds the names of 3.3 nm bands to whole nanometres."""
    if not (named % 5).any():
        return named
    start, end = (to_number(header.get(key) or "") for key in ("SPECTRAL_START_NM", "SPECTRAL_END_NM"))
    if not (abs(start - named[0]) < 1 and abs(end - named[-1]) < 1):
        start, end = named[0], named[-1]
    even = np.linspace(start, end, len(named))
    return even if end > start and np.abs(even - named).max() < 0.7 else named
