"""Tones and places for readings that carry none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

import numpy as np

from qcd.formats.errors import FormatError, LayoutMismatch, excerpt
from qcd.formats.patches import Positions
from qcd.formats.reader import read_file
from qcd.sheet import Reading

Labels = tuple[str, ...]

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
    """The reading with the layout's tones: by id or name where both have them, otherwise by position."""
    plan = layout.layout
    assert plan is not None
    if reading.tones is not None:
        return reading
    if len(reading.ids) != len(layout.ids):
        raise LayoutMismatch(f"{len(reading.ids)} patches were measured, but the layout has {len(layout.ids)}")
    pairings = list(_pairings(reading, layout))
    for measured, planned in pairings:
        if set(measured) == set(planned):
            position = {label: at for at, label in enumerate(planned)}
            return reading.laid_out(plan.select(np.array([position[label] for label in measured])))
    for measured, planned in pairings[:1]:
        _require_same_order(measured, planned)
    return reading.laid_out(plan)


def _pairings(reading: Reading, layout: Reading) -> Iterator[tuple[Labels, Labels]]:
    """The labels that could join the two, the most trusted first."""
    (ids, names), (layout_ids, layout_names) = _labels(reading), _labels(layout)
    pairings = [(ids, layout_ids), (names, layout_names), (names, layout_ids), (ids, layout_names)]
    if _is_counter(ids):
        # i1Profiler's ids only count the rows, so names say more.
        pairings.insert(2, pairings.pop(0))
    return ((measured, planned) for measured, planned in pairings if measured and planned)


def _labels(reading: Reading) -> tuple[Labels, Labels]:
    ids = () if isinstance(reading.ids, Positions) else reading.ids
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
