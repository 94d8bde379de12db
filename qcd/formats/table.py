"""A table of patches, in CGATS or not, as readings."""

from collections.abc import Sequence

import numpy as np

from qcd.formats.errors import FormatError, NoTable, excerpt
from qcd.formats.fields import Columns
from qcd.formats.header import Header, mode_in
from qcd.formats.inks import as_header_names
from qcd.formats.loose_inks import inks_among
from qcd.formats.patches import Context, Patches, to_reading
from qcd.formats.rows import Rows, to_number, to_numbers
from qcd.inks import RGB
from qcd.layout import Floats
from qcd.sheet import Reading
from qcd.text import printable

_LIBRARY_NAMES = ("COLOR", "COLOUR", "INK", "SPOT", "SPOT COLOR", "SPOT COLOUR", "PANTONE")
_KEYWORD_OF_COLUMN = {
    "mode": "MEASUREMENT_CONDITION",
    "date": "MEASUREMENT_DATE",
    "time": "TIME",
    "instrument": "INSTRUMENTATION",
    "illuminant": "ILLUMINANT",
    "observer": "OBSERVER",
}


def table_readings(rows: Rows, columns: Columns, header: Header, context: Context) -> list[Reading]:
    """One reading, or one for each mode where a column gives each row's."""
    modes = [mode_in(cell) for cell in _labels(rows, columns, "mode")]
    if len(set(modes) - {None}) < 2:
        return [_reading(rows, columns, header, context)]
    groups = [[at for at, other in enumerate(modes) if other == mode] for mode in dict.fromkeys(modes)]
    return [_reading(_select(rows, group), columns, header, context) for group in groups]


def _select(rows: Rows, chosen: Sequence[int]) -> Rows:
    return Rows(
        [rows.line_numbers[at] for at in chosen],
        {column: [cells[at] for at in chosen] for column, cells in rows.texts.items()},
        [rows.numbers[at] for at in chosen],
    )


def _labels(rows: Rows, columns: Columns, role: str) -> Sequence[str]:
    return rows.texts[columns.labels[role]] if role in columns.labels else ()


def _tint_names(rows: Rows, columns: Columns) -> Sequence[str]:
    """With each row's Tint after its name. Where no column is called Name, one called Colour or Ink will do."""
    others = (rows.texts[at] for at in columns.loose if columns.fields[at].strip().upper() in _LIBRARY_NAMES)
    names = _labels(rows, columns, "name") or next(others, ()) or _labels(rows, columns, "id")
    tones = np.array([to_number(cell or "100") for cell in _labels(rows, columns, "tint")])
    if not names or not tones.size:
        return () if all(map(str.isdecimal, names)) else names
    if not ((tones >= 0) & (tones <= 100)).all() or tones.max() <= 1:
        raise FormatError("the Tint column must be in percent, from 0 to 100")
    return [f"{name} {tone:g}%" for name, tone in zip(names, tones, strict=True)]


def _reading(rows: Rows, columns: Columns, header: Header, context: Context) -> Reading:
    count = len(rows.numbers)
    values = to_numbers(rows.numbers, len(columns.numbers)) if columns.numbers else np.empty((count, 0))
    inks, measured = len(columns.tones), len(columns.tones) + len(columns.colour)
    patches = Patches(
        count=count,
        place=lambda row: f"line {rows.line_numbers[row]}",
        ids=_labels(rows, columns, "id"),
        names=_tint_names(rows, columns) if context.is_library else _labels(rows, columns, "name"),
        sides=_labels(rows, columns, "side"),
        zones=_labels(rows, columns, "zone"),
        measure=columns.measure,
        colour=values[:, inks:measured].copy() if columns.measure else None,
        says_percent=columns.says_percent and not to_number(header.get("SPECTRAL_NORM") or "") < 2,
        unfit=columns.fault or _unreadable_cell(rows, columns, values),
    )
    _take_tones(patches, values[:, :inks].copy(), rows, columns, header)
    if not patches.inks and not columns.numbers and not columns.fault:
        raise NoTable("not a measurement: no column holds tones, spectra, Lab or XYZ")
    if columns.pair_wavelengths:
        _order_pairs(patches, values[:, measured:])
    elif columns.wavelengths:
        patches.wavelengths = _unrounded(np.array(columns.wavelengths), header)
        steps = np.diff(patches.wavelengths)
        if steps.size and steps.max() > 1.5 * steps.min():
            after = patches.wavelengths[steps.argmax()]
            patches.notices = (f"the bands are uneven: a column may be missing or misnamed after {after:g} nm",)
    return to_reading(patches, Header(header.text, header.written | _keywords_in_columns(rows, columns)), context)


def _unreadable_cell(rows: Rows, columns: Columns, values: Floats) -> str | None:
    """The first cell that is no number. A patch may leave all its tones empty, as a spot colour does."""
    unread, inks = np.isnan(values), len(columns.tones)
    for row in np.flatnonzero(unread.any(axis=1)).tolist() if unread.any() else ():
        first = 0 if any(rows.cell(row, at) for at in range(inks)) else inks
        for at in (np.flatnonzero(unread[row, first:]) + first).tolist():
            return _no_number(rows.line_numbers[row], columns.fields[columns.numbers[at]], rows.cell(row, at))
    return None


def _no_number(line: int, field: str, cell: str) -> str:
    fault = f"{excerpt(cell)}, not a number (NaN)" if cell else "empty (NaN)"
    return f"line {line}: {printable(field.strip()[:40])} is {fault}"


def _take_tones(patches: Patches, tones: Floats, rows: Rows, columns: Columns, header: Header) -> None:
    """The tones of the columns that are inks by name, and of any loose ones that prove to be."""
    patches.inks = as_header_names(columns.inks, header) if columns.inks_are_channels else columns.inks
    loose = {at: to_numbers([cell or "0" for cell in rows.texts[at]], 1)[:, 0] for at in columns.loose}
    if further := loose and inks_among(columns.fields, loose, beside_inks=bool(columns.tones)):
        added = np.column_stack([loose[at] for at in further])
        for row, ink in np.argwhere(np.isnan(added))[:1].tolist():
            at = list(further)[ink]
            patches.unfit = patches.unfit or _no_number(rows.line_numbers[row], columns.fields[at], rows.texts[at][row])
        # A patch that states no tones at all stays so. One that states a further ink has none of the rest.
        unstated = np.isnan(tones).all(axis=1)
        has_further = np.array([any(cells) for cells in zip(*(rows.texts[at] for at in further), strict=True)])
        if columns.tones:
            has_further &= added.any(axis=1)
        tones[unstated & has_further], added[unstated & ~has_further] = 0, np.nan
        patches.inks, tones = (*patches.inks, *further.values()), np.hstack([tones, added])
    if patches.inks:
        patches.tones, patches.full_tone = tones, _full_tone(tones, patches.inks == RGB, header)


def _full_tone(tones: Floats, is_rgb: bool, header: Header) -> float:
    """RGB is on 0-255, except in Argyll's files and where it plainly tops out at 100."""
    if (stated := to_number(header.get("MAX_DEVICE_VALUE") or "")) >= 1:
        return stated
    is_argyll = not header.written.keys().isdisjoint(("CTI1", "CTI2", "CTI3", "COLOR_REP"))
    return 255 if is_rgb and not is_argyll and np.nan_to_num(tones).max() != 100 else 100


def _keywords_in_columns(rows: Rows, columns: Columns) -> dict[str, list[str]]:
    """What a table repeats on every row in place of a header. The first row's time stands for all."""
    keywords = {}
    for role, key in _KEYWORD_OF_COLUMN.items():
        values = [value for value in dict.fromkeys(_labels(rows, columns, role)) if value]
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
