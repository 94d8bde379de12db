"""Tones and places for readings that carry none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import numpy as np

from qcd.formats.errors import FormatError, LayoutMismatch, excerpt
from qcd.formats.patches import CountedIds
from qcd.formats.reader import read_file
from qcd.formats.rough_colours import agreement
from qcd.layout import Floats
from qcd.sheet import Reading

Labels = tuple[str, ...]
_Label = TypeVar("_Label")

# Tones that were stored on 0-255 are rounded by up to this much, in percent.
_TONE_ROUNDING = 0.2
# Real charts agree with their own tones by 0.85 or more, and with shuffled ones by about 0. A sheet that lacks an
# ink lies between, and is still matched where the other way is far worse.
_GOOD, _FAIR, _CLEAR_LEAD = 0.75, 0.35, 0.35

# Spreadsheets and converters turn A01 into A1, and 7 into 7.0.
_IDLE_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)|\.0$")


def read_layout(path: Path) -> Reading:
    """The patches of any file that has tones. Its measurements, if any, are left out."""
    reading = read_file(path)[0]
    if reading.tones is None:
        raise FormatError(f"{path}: not a layout: {reading.unfit or 'it has no tones, such as CMYK values'}", [reading])
    if reading.unfit:
        raise FormatError(f"{path}: {reading.unfit}", [reading])
    return replace(reading, wavelengths=None, spectra=None, lab=None)


def apply_layout(reading: Reading, layout: Reading) -> Reading:
    """The reading with the layout's tones and places: by id or name where both have them, otherwise by position.

    A reading's own tones are kept. It takes the layout's places only if the two have the same tones in one order.
    """
    assert layout.tones is not None
    if reading.tones is not None:
        has_places = layout.zones or layout.sides
        if has_places and reading.inks == layout.inks and _same_tones(reading.tones, layout.tones):
            return replace(reading, zones=reading.zones or layout.zones, sides=reading.sides or layout.sides)
        return reading
    if len(reading.ids) != len(layout.ids):
        raise LayoutMismatch(f"{len(reading.ids)} patches were measured, but the layout has {len(layout.ids)}")
    rows, notices = _match(reading, layout)

    def in_order(labels: tuple[_Label, ...] | None) -> tuple[_Label, ...] | None:
        return labels and tuple(labels[row] for row in rows)

    tones, names = layout.tones[rows], reading.names
    if (spots := np.isnan(tones[:, 0])).any():
        # A patch with no tones is known by the name that the layout gives it.
        planned = in_order(layout.names or layout.ids) or ()
        names = tuple(np.where(spots, planned, names or "").tolist())
    return replace(
        reading,
        inks=layout.inks,
        tones=tones,
        names=names,
        sides=reading.sides or in_order(layout.sides),
        zones=reading.zones or in_order(layout.zones),
        grid=reading.grid or in_order(layout.grid),
        notices=reading.notices + notices,
    )


def _same_tones(tones: Floats, others: Floats) -> bool:
    return tones.shape == others.shape and np.allclose(tones, others, rtol=0, atol=_TONE_ROUNDING, equal_nan=True)


def _match(reading: Reading, layout: Reading) -> tuple[list[int], tuple[str, ...]]:
    """The layout's row for each of the reading's patches, and any notice."""
    by_position = list(range(len(layout.ids)))
    pairings = list(_pairings(reading, layout))
    for measured, planned in pairings:
        if set(measured) == set(planned):
            position = {label: at for at, label in enumerate(planned)}
            by_label = [position[label] for label in measured]
            if by_label != by_position and all(map(str.isdecimal, measured)):
                return _borne_out(reading, layout, by_label, by_position)
            return by_label, ()
    for measured, planned in pairings[:1]:
        _require_same_order(measured, planned)
    return by_position, ()


def _borne_out(
    reading: Reading, layout: Reading, by_number: list[int], by_position: list[int]
) -> tuple[list[int], tuple[str, ...]]:
    """One program numbers a chart along its rows and another down its columns, so only the colours can tell."""
    from qcd.colorimetry.cie import reading_lab

    assert layout.tones is not None
    lab = None if reading.unfit else reading_lab(reading)
    if lab is None or not np.ptp(lab, axis=0).any():
        return by_number, ()
    number, position = (agreement(layout.tones[rows], layout.inks, lab) for rows in (by_number, by_position))
    if max(number, position) < (_FAIR if abs(number - position) > _CLEAR_LEAD else _GOOD):
        raise LayoutMismatch("the colours fit the layout's tones neither by the patches' numbers nor by their order")
    rows, way = (by_position, "by their order") if position > number else (by_number, "by their numbers")
    return rows, (f"the layout numbers its patches in another order: they were matched {way}, as the colours show",)


def _pairings(reading: Reading, layout: Reading) -> Iterator[tuple[Labels, Labels]]:
    """The labels that could join the two, the most trusted first."""
    (ids, names), (layout_ids, layout_names) = _labels(reading), _labels(layout)
    pairings = [(ids, layout_ids), (names, layout_names), (names, layout_ids), (ids, layout_names)]
    if _is_counter(ids):
        # i1Profiler's ids only count the rows, so names say more.
        pairings.insert(2, pairings.pop(0))
    return ((measured, planned) for measured, planned in pairings if measured and planned)


def _labels(reading: Reading) -> tuple[Labels, Labels]:
    ids = () if isinstance(reading.ids, CountedIds) else reading.ids
    return _distinct(ids), _distinct(reading.names or ())


@lru_cache(maxsize=16)
def _distinct(labels: Labels) -> Labels:
    """The labels in one spelling, or none if they do not tell the patches apart."""
    plain = tuple(_IDLE_ZEROS.sub("", normalize("NFC", label[:200]).strip().upper()) for label in labels)
    return plain if len(set(plain)) == len(plain) else ()


def _is_counter(labels: Sequence[str]) -> bool:
    if not labels or not labels[0].isdecimal() or len(labels[0]) > 9:
        return False
    return all(label == str(number) for number, label in enumerate(labels, int(labels[0])))


def _require_same_order(measured: Labels, planned: Labels) -> None:
    """Labels that mostly agree, yet stand elsewhere, show that position would pair the wrong patches."""
    shared = set(measured) & set(planned)
    moved = any(mine in shared and mine != theirs for mine, theirs in zip(measured, planned, strict=True))
    if moved and len(shared) > len(planned) / 2 and not _is_counter(measured):
        stranger = next(label for label in measured if label not in shared)
        raise LayoutMismatch(f"the layout has no patch {excerpt(stranger)}, and its order differs")
