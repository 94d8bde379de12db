"""Where each patch stands: its side of the sheet, and its zone (ink key)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar
from unicodedata import normalize

import numpy as np

from qcd.formats.bars import Bar, find_bar
from qcd.formats.errors import excerpt
from qcd.inks import RGB
from qcd.sheet import Reading

_Place = TypeVar("_Place")

_SIDES = {
    **dict.fromkeys(("front", "f", "top", "upper", "recto", "obverse", "face", "a", "1"), "front"),
    **dict.fromkeys(("back", "b", "bottom", "lower", "verso", "reverse", "rear", "2"), "back"),
}
_ZONE = re.compile(r"(?:zone|key|z)?[ #]?([0-9]{1,3})(?:[.,]0+)?")


def _side_named(text: str) -> str | None:
    """The side that any usual word stands for: front or back."""
    return _SIDES.get(normalize("NFKC", text).lower().removeprefix("side").removesuffix("side").strip(" ."))


def _zone_named(text: str) -> int | None:
    found = _ZONE.fullmatch(text.lower())
    return int(found[1]) if found else None


def read_sides(cells: Sequence[str]) -> tuple[tuple[str | None, ...] | None, tuple[str, ...]]:
    return _read(cells, _side_named, "the SIDE column is not used, since {} is neither front nor back")


def read_zones(cells: Sequence[str]) -> tuple[tuple[int | None, ...] | None, tuple[str, ...]]:
    return _read(cells, _zone_named, "the ZONE column is not used, since {} is not the number of an ink key")


def _read(
    cells: Sequence[str], named: Callable[[str], _Place | None], notice: str
) -> tuple[tuple[_Place | None, ...] | None, tuple[str, ...]]:
    """Each patch's place, or else a notice of the first cell that names none. An empty cell is an unknown place."""
    if not cells:
        return None, ()
    places = {cell: named(cell) for cell in dict.fromkeys(cells) if cell}
    for cell, place in places.items():
        if place is None:
            return None, (notice.format(excerpt(cell)),)
    return tuple(map(places.get, cells)) if places else None, ()


def placed(reading: Reading, keys: int | None = None, reverse: bool = False, side: str | None = None) -> Reading:
    """The reading with its zones and sides, as far as they can be known. Apply any layout first, and this once.

    Zones that the file or its layout states are kept. Otherwise a bar's repeats are numbered from 1 in the order
    measured or, given the press's number of `keys`, its length is shared out among them. `reverse` numbers them
    from the other end. `side` is for the patches that state none.
    """
    zones, sides = reading.zones, reading.sides
    if zones is None and reading.tones is not None and reading.inks != RGB:
        tones = np.asarray(reading.tones, float).tobytes()
        zones = _bar_zones(tones, len(reading.inks), sides, reading.grid, keys)
    if reverse and zones and (known := [zone for zone in zones if zone is not None]):
        ends = keys + 1 if keys and max(known) <= keys else min(known) + max(known)
        zones = tuple(None if zone is None else ends - zone for zone in zones)
    if side:
        sides = tuple(own or side for own in sides or (None,) * len(reading.ids))
    if zones is reading.zones and sides is reading.sides:
        return reading
    return replace(reading, zones=zones, sides=sides)


@lru_cache(maxsize=32)
def _bar_zones(
    tones: bytes,
    inks: int,
    sides: tuple[str | None, ...] | None,
    grid: tuple[tuple[int, int], ...] | None,
    keys: int | None,
) -> tuple[int | None, ...] | None:
    """Each side has a bar of its own."""
    table = np.frombuffer(tones).reshape(-1, inks)
    zones: list[int | None] = [None] * len(table)
    for side in set(sides or (None,)):
        rows = np.flatnonzero([own == side for own in sides]) if sides else np.arange(len(table))
        if bar := find_bar(table[rows], None if grid is None else np.array(grid)[rows]):
            for row, zone in zip(rows.tolist(), _numbered(bar, keys), strict=True):
                zones[row] = zone
    return tuple(zones) if any(zones) else None


def _numbered(bar: Bar, keys: int | None) -> list[int]:
    from_zero = bar.repeats if keys in (None, bar.repeats.max() + 1) else (bar.across * (keys or 0)).astype(int)
    return [int(zone) + 1 for zone in from_zero]
