"""What the fields of one line mean in the `lines` protocol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcd import formats
from qcd.errors import InputError
from qcd.formats.fields import map_columns
from qcd.inks import CMYK
from qcd.sheet import Reading

NUMBER = re.compile(r"[-+]?(?:\d{1,9}(?:[.,]\d{0,24})?|[.,]\d{1,24})(?:[eE][-+]?\d{1,2})?", re.ASCII)

_GRIDS = {31: range(400, 701, 10), 36: range(380, 731, 10)}
_GROUPS = {"cmyk": tuple(f"CMYK_{ink}" for ink in CMYK), "lab": ("LAB_L", "LAB_A", "LAB_B")}
_RANGE = re.compile(r"(\d{3})-(\d{3})(?:/([1-9]\d?))?")
_SKIP = ("skip", "-")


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
    cmyk: tuple[int, ...]
    colour: tuple[int, ...]
    # Empty where the colour is Lab.
    wavelengths: tuple[float, ...]

    def fits(self, fields: Sequence[str]) -> bool:
        return len(fields) == self.width and all(NUMBER.fullmatch(fields[at]) for at in self.cmyk + self.colour)

    def reading(self, rows: Sequence[Sequence[str]]) -> Reading:
        """Spectra stay as they were sent: whoever reads the document decides their scale, once for the sheet."""
        numbers = np.array([[float(row[at].replace(",", ".")) for at in self.cmyk + self.colour] for row in rows])
        colour = numbers[:, len(self.cmyk) :]
        return Reading(
            ids=formats.Positions.of(len(rows)) if self.id is None else tuple(row[self.id] for row in rows),
            names=None if self.name is None else tuple(row[self.name] for row in rows),
            tones=numbers[:, :4] if self.cmyk else None,
            wavelengths=np.array(self.wavelengths) if self.wavelengths else None,
            spectra=colour if self.wavelengths else None,
            lab=None if self.wavelengths else colour,
        )


def _shape(names: Sequence[str]) -> Shape:
    columns = map_columns(tuple(names))
    if columns.inks not in ((), CMYK):
        raise InputError("the tones must be those of C, M, Y and K")
    if columns.fault or columns.measure not in ("spectra", "Lab") or columns.pair_wavelengths:
        raise InputError(columns.fault or "there is neither a spectrum nor Lab")
    labels = columns.labels
    return Shape(len(names), labels.get("id"), labels.get("name"), columns.tones, columns.colour, columns.wavelengths)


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
        names = [name for column in columns for name in _expand(column.strip().lower(), grid)]
        try:
            shape = _shape(names)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        used = {shape.id, shape.name, *shape.cmyk, *shape.colour}
        if unknown := [name for at, name in enumerate(names) if at not in used and name not in _SKIP]:
            raise InputError(
                f"{key}: no use for the column {unknown[0]!r}; "
                'there are "id", "name", "cmyk", "spectrum" or "lab", bands such as "400-700/10", and "skip"'
            )
        if shape.wavelengths and (shape.wavelengths[0] > 400 or shape.wavelengths[-1] < 700):
            raise InputError(f"{key}: the bands must cover 400 to 700 nm")
        shapes.append(shape)
    return shapes


def _expand(column: str, grid: range) -> Sequence[str]:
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
