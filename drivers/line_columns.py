"""What the fields of one line mean in the `lines` protocol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qcd import formats
from qcd.errors import InputError
from qcd.formats.fields import map_columns
from qcd.formats.inks import ink_name, process_first
from qcd.formats.loose_inks import inks_among
from qcd.formats.places import read_sides, read_zones
from qcd.inks import CMYK, MOST_INKS, RGB, Inks
from qcd.layout import Floats
from qcd.sheet import Reading

NUMBER = re.compile(r"[-+]?(?:\d{1,9}(?:[.,]\d{0,24})?|[.,]\d{1,24})(?:[eE][-+]?\d{1,2})?", re.ASCII)

_GRIDS = {31: range(400, 701, 10), 36: range(380, 731, 10)}
_GROUPS = {
    "cmyk": tuple(f"CMYK_{ink}" for ink in CMYK),
    "rgb": tuple(f"RGB_{channel}" for channel in RGB),
    "lab": ("LAB_L", "LAB_A", "LAB_B"),
}
_RANGE = re.compile(r"(\d{3})-(\d{3})(?:/([1-9]\d?))?")
_SKIP = ("skip", "-")
_INK = re.compile(r"ink:\s*(\S.*)", re.IGNORECASE)


def split_fields(text: str) -> list[str]:
    """A comma separates only where nothing else does, since it may be the decimal mark."""
    if ";" in text or "\t" in text.strip():
        fields = text.split(";" if ";" in text else "\t")
    else:
        words = text.split()
        by_comma = len(words) == 1 or any(word.count(",") > 1 for word in words)
        fields = text.split(",") if by_comma else [word.rstrip(",") for word in words]
    fields = [field.strip().strip('"') for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


@dataclass(frozen=True)
class Shape:
    """Where each thing stands in a line of `width` fields."""

    width: int
    id: int | None
    name: int | None
    inks: Inks
    tones: tuple[int, ...]
    colour: tuple[int, ...]
    # Empty where the colour is Lab.
    wavelengths: tuple[float, ...]
    zone: int | None = None
    side: int | None = None
    # A header's columns that could be further inks, as their values will show.
    loose: tuple[int, ...] = ()
    header: tuple[str, ...] = ()

    def fits(self, fields: Sequence[str]) -> bool:
        return len(fields) == self.width and all(NUMBER.fullmatch(fields[at]) for at in self.tones + self.colour)

    def reading(self, rows: Sequence[Sequence[str]]) -> Reading:
        """Spectra stay as they were sent: whoever reads the document decides their scale, once for the sheet."""
        colour = _numbers(rows, self.colour)
        inks, tones = self._tones(rows)
        zones, zone_notices = read_zones([] if self.zone is None else [row[self.zone] for row in rows])
        sides, side_notices = read_sides([] if self.side is None else [row[self.side] for row in rows])
        return Reading(
            ids=formats.CountedIds.of(len(rows)) if self.id is None else tuple(row[self.id] for row in rows),
            names=None if self.name is None else tuple(row[self.name] for row in rows),
            inks=inks or CMYK,
            tones=tones if inks else None,
            wavelengths=np.array(self.wavelengths) if self.wavelengths else None,
            spectra=colour if self.wavelengths else None,
            lab=None if self.wavelengths else colour,
            zones=zones,
            sides=sides,
            notices=zone_notices + side_notices,
        )

    def _tones(self, rows: Sequence[Sequence[str]]) -> tuple[Inks, Floats]:
        """(patches, inks), in percent, with the process inks first."""
        loose = {at: _numbers(rows, [at])[:, 0] for at in self.loose}
        further = inks_among(self.header, loose, beside_inks=bool(self.tones))
        inks, tones = (*self.inks, *further.values()), _numbers(rows, (*self.tones, *further))
        if inks == RGB and tones.max() != 100:
            tones *= 100 / 255
        order = process_first(inks)
        return tuple(inks[at] for at in order), tones[:, order]


def _numbers(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> Floats:
    """(rows, columns). An empty field is 0, and any other that is no number is NaN."""

    def number(field: str) -> float:
        return float(field.replace(",", ".")) if NUMBER.fullmatch(field) else np.nan if field else 0.0

    return np.array([[number(row[at]) for at in columns] for row in rows]).reshape(len(rows), len(columns))


def _shape(names: Sequence[str]) -> Shape:
    columns = map_columns(tuple(names))
    if columns.fault or columns.measure not in ("spectra", "Lab") or columns.pair_wavelengths:
        raise InputError(columns.fault or "there is neither a spectrum nor Lab")
    label = columns.labels.get
    return Shape(
        width=len(names),
        id=label("id"),
        name=label("name"),
        inks=columns.inks,
        tones=columns.tones,
        colour=columns.colour,
        wavelengths=columns.wavelengths,
        zone=label("zone"),
        side=label("side"),
        loose=columns.loose,
        header=tuple(names) if columns.loose else (),
    )


def header_shape(fields: Sequence[str]) -> Shape | None:
    """The shape that a line names, if it is a header. A patch's id may look like a wavelength."""
    try:
        shape = _shape(fields)
    except InputError:
        return None
    numbers = sum(bool(NUMBER.fullmatch(field)) for field in fields)
    return shape if len(shape.colour) >= 3 and numbers <= len(shape.colour) else None


def configured_shapes(columns: Sequence[str], key: str) -> list[Shape]:
    """The one shape that `columns` describes, or one for each usual grid where it says "spectrum"."""
    shapes = []
    for grid in _GRIDS.values():
        names = [name for column in columns for name in _expand(column.strip(), grid)]
        further = {at: ink_name(found[1]) for at, name in enumerate(names) if (found := _INK.fullmatch(name))}
        try:
            shape = _shape(["skip" if at in further else name for at, name in enumerate(names)])
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        shape = replace(shape, inks=(*shape.inks, *further.values()), tones=(*shape.tones, *further), loose=())
        if len(set(shape.inks)) < len(shape.inks) or len(shape.inks) > MOST_INKS:
            raise InputError(f"{key}: name each ink once, and at most {MOST_INKS}")
        used = {shape.id, shape.name, shape.zone, shape.side, *shape.tones, *shape.colour}
        if unknown := [name for at, name in enumerate(names) if at not in used and name not in _SKIP]:
            raise InputError(
                f"{key}: no use for the column {unknown[0]!r}; "
                'there are "id", "name", "cmyk", "rgb", "ink:NAME", "zone", "side", "spectrum" or "lab", '
                'bands such as "400-700/10", and "skip"'
            )
        if shape.wavelengths and (shape.wavelengths[0] > 400 or shape.wavelengths[-1] < 700):
            raise InputError(f"{key}: the bands must cover 400 to 700 nm")
        shapes.append(shape)
    return shapes


def _expand(column: str, grid: range) -> Sequence[str]:
    if _INK.fullmatch(column):
        return (column,)
    column = column.lower()
    if bands := _RANGE.fullmatch(column):
        grid = range(int(bands[1]), int(bands[2]) + 1, int(bands[3] or 10))
    elif column not in ("spectrum", "spectra"):
        return _GROUPS.get(column, (column,))
    return [str(band) for band in grid]


# What a line may be when nothing names its columns. 36 fields are either of the first two.
ID_CMYK_31_BANDS = configured_shapes(("id", "cmyk", "spectrum"), "")[0]
BARE_36_BANDS = configured_shapes(("spectrum",), "")[1]
USUAL_SHAPES = [
    shape for front in (("id", "cmyk"), ("id",), ("cmyk",), ()) for shape in configured_shapes((*front, "spectrum"), "")
]
