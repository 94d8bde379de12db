"""Recognises a colour bar from its tones alone, by the solids that repeat along it."""

from dataclasses import dataclass

import numpy as np

from qcd.layout import Floats, Positions

# Charts hold each solid up to three times.
_FEWEST_REPEATS = 4
# A key is up to twelve patches wide, and a bar repeats its solids within four keys.
_LONGEST_REPEAT = 48
# A maker's mark or an extra patch stretches a repeat, but not by half. Patches in random order do.
_STRETCH = 1.5


@dataclass(frozen=True, eq=False)
class Bar:
    # For each patch: which repeat it is in, from 0, and how far across the bar its middle is, on 0-1.
    repeats: Positions
    across: Floats


def find_bar(tones: Floats, grid: Positions | None = None) -> Bar | None:
    """None for a strip or a chart. `tones` is (patches, inks) in percent, and `grid` each patch's row and column."""
    tones = np.nan_to_num(tones, nan=-1.0)
    solids = _solids(tones)
    if not solids or max(map(len, solids)) * _LONGEST_REPEAT < len(tones):
        return None
    if grid is not None:
        return _on_grid(tones, grid)
    rows = _periodic_rows(tones)
    # Several inks' solids mark each repeat, whatever fills it. One ink's may stand twice in a repeat.
    if (len(solids) > 1 and len(rows) < 2) or not rows:
        rows = _by_solids(solids, len(tones)) or rows
    if not rows:
        return None
    return Bar(np.concatenate(rows), np.concatenate([(np.arange(len(row)) + 0.5) / len(row) for row in rows]))


def _solids(tones: Floats) -> list[Positions]:
    """Where each ink's solid stands, for the inks whose solids repeat."""
    alone = np.count_nonzero(tones, axis=1) == 1
    found = (np.flatnonzero(alone & (column > 99.5)) for column in tones.T)
    return [places for places in found if len(places) >= _FEWEST_REPEATS]


def _on_grid(tones: Floats, grid: Positions) -> Bar | None:
    """The longer side of the grid lies across the sheet, and the patches are taken along it."""
    rows, columns = (grid - grid.min(axis=0)).T
    along, down = (columns, rows) if columns.max() >= rows.max() else (rows, columns)
    order = np.lexsort((down, along))
    if (bar := find_bar(tones[order])) is None:
        return None
    # Patches one above another share a key, so each takes the repeat of the first in its column.
    first = np.searchsorted(along[order], along)
    return Bar(bar.repeats[first], (along + 0.5) / (along.max() + 1))


def _by_solids(solids: list[Positions], count: int) -> list[Positions]:
    """One row of repeats, where most inks' solids are evenly spread from end to end."""
    even = sorted((places for places in solids if _is_even(places, count)), key=len)
    if len(even) <= len(solids) / 2:
        return []
    usual = len(even[len(even) // 2])
    # A bar that ends within a repeat has one solid more of its first inks.
    marks = min((places for places in even if abs(len(places) - usual) <= 1), key=lambda at: (-len(at), at[0]))
    patches = np.arange(count)
    equal = patches * len(marks) // count
    if count % len(marks) == 0 and (equal[marks] == np.arange(len(marks))).all():
        return [equal]
    return [np.searchsorted(marks - marks[0], patches, side="right") - 1]


def _is_even(places: Positions, count: int) -> bool:
    gaps = np.diff(places)
    usual = float(np.median(gaps))
    widest = max(gaps.max(), places[0], count - 1 - places[-1])
    return bool(1 < usual <= _LONGEST_REPEAT and widest <= usual * _STRETCH and gaps.min() >= usual / _STRETCH)


def _periodic_rows(tones: Floats) -> list[Positions]:
    """Each row's repeats, where the patches are rows that each repeat a pattern exactly, and equally often."""
    colours = np.unique(tones, axis=0, return_inverse=True)[1].ravel()
    rows: list[Positions] = []
    while len(colours):
        period, length = _longest_run(colours)
        if not period:
            return []
        if length < len(colours):
            length -= length % period
        rows.append(np.arange(length) // period)
        if rows[-1][-1] != rows[0][-1]:
            return []
        colours = colours[length:]
    return rows


def _longest_run(colours: Positions) -> tuple[int, int]:
    """The length of the pattern that repeats furthest from the start, and how far. Zeros if none does."""
    best = 0, 0
    for period in range(1, min(_LONGEST_REPEAT, len(colours) // _FEWEST_REPEATS) + 1):
        breaks = np.flatnonzero(colours[period:] != colours[:-period])
        length = period + int(breaks[0]) if breaks.size else len(colours)
        if length >= _FEWEST_REPEATS * period and length > best[1]:
            best = period, length
    # One patch measured over and over is no bar.
    return best if best[0] > 1 else (0, 0)
