"""The simulator's own control strips, colour bars and training charts."""

from collections.abc import Sequence
from itertools import combinations, cycle, islice, product

import numpy as np

from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats, Layout
from qcd.simulator.optics import SEVEN_INKS

__all__ = ["SEVEN_INKS", "bar", "chart", "chart_of", "strip", "strip_of", "with_spots"]

_PAPER = (0, 0, 0, 0)
_STRIP_RAMP = (100, 90, 75, 60, 50, 40, 25, 10)
_CHART_RAMP = (50, 25, 75, 10, 90, 40, 60, 20, 80, 30, 70, 5, 95)
# A separation for more inks than this still uses no more in any one colour.
_MOST_AT_ONCE = 4
# A bar's patches in each zone, after the solids.
_BETWEEN_SOLIDS = 4
# The grey triplets of G7.
_GREYS = ((10, 7, 7, 0), (25, 19, 19, 0), (50, 40, 40, 0), (75, 66, 66, 0), (90, 85, 85, 0))
_PICTURE_COLOURS = (
    (8, 32, 42, 0), (22, 52, 63, 9), (58, 17, 4, 0), (63, 24, 88, 11), (33, 68, 81, 37), (42, 86, 12, 4),
    (4, 46, 92, 0), (83, 28, 41, 16), (14, 11, 57, 22), (47, 38, 9, 31), (27, 21, 23, 62),
)  # fmt: skip


def strip() -> Floats:
    """72 CMYK patches: paper, each ink's solid and tints, overprints, greys, shadows and picture colours."""
    inks = np.eye(4)
    ramps = [tone * ink for ink in inks for tone in _STRIP_RAMP]
    pairs = [tone * (one + other) for one, other in combinations(inks[:3], 2) for tone in (100, 75, 50, 25)]
    shadows = [tone * (ink + inks[3]) for ink in inks[:3] for tone in (100, 50)]
    darkest = [(100, 100, 100, 0), (80, 70, 70, 100), (50, 40, 40, 50), (50, 50, 50, 0)]
    return np.array([_PAPER, *ramps, *pairs, *_GREYS, *shadows, *darkest, _PAPER, *_PICTURE_COLOURS], float)


def chart(patches: int = 400, seed: int = 0) -> Floats:
    """Distinct CMYK patches in a shuffled order. A smaller chart keeps those that a model needs most."""
    random = np.random.default_rng(seed)
    corners = list(product((0, 100), repeat=4))
    ramps = [tone * ink for tone in _CHART_RAMP for ink in np.eye(4)]
    grid = list(product((0, 50, 100), repeat=4))
    # Mixtures of two and three inks lie on the faces of CMYK, which an even spread would miss.
    spread = random.uniform(-12, 106, (2 * patches, 4)).clip(0, 100).round()
    return _first_distinct(np.vstack([corners, ramps, _GREYS, grid, spread]), patches, random)


def _first_distinct(wanted: Floats, patches: int, random: np.random.Generator) -> Floats:
    _, firsts = np.unique(wanted, axis=0, return_index=True)
    return np.asarray(random.permutation(wanted[np.sort(firsts)[:patches]]), float)


def strip_of(inks: Inks) -> Layout:
    """As much of `strip` as these inks can print, with a ramp and overprints for each other ink."""
    if inks == RGB:
        levels = (100, 65, 30, 0)
        greys = [(tone,) * 3 for tone in (90, 80, 70, 50, 40, 20, 10, 100)]
        return Layout.of(np.array([*product(levels, repeat=3), *greys]), inks)
    each, others = np.eye(len(inks)), [column for column, ink in enumerate(inks) if ink not in CMYK]
    ramps = [tone * each[column] for column in others for tone in _STRIP_RAMP]
    pairs = [tone * (each[column] + ink) for column in others for ink in each[: min(column, 3)] for tone in (100, 50)]
    return Layout.of(np.vstack([_printable(strip(), inks), *ramps, *pairs]), inks)


def _printable(cmyk: Floats, inks: Inks) -> Floats:
    """Those of the patches that need no other ink, as (patches, inks)."""
    absent = [ink not in inks for ink in CMYK]
    return Layout.of(cmyk[~cmyk[:, absent].any(axis=1)]).tones_of(inks)


def chart_of(inks: Inks, patches: int = 400, seed: int = 0) -> Layout:
    """Like `chart`, for any inks. One ink has no more than 101 distinct patches."""
    if inks == CMYK:
        return Layout.of(chart(patches, seed))
    random, each = np.random.default_rng(seed), np.eye(len(inks))
    corners = [corner for corner in product((0, 100), repeat=len(inks)) if np.count_nonzero(corner) <= 3]
    ramps = [tone * ink for tone in _CHART_RAMP for ink in each]
    spread = random.uniform(-12, 106, (2 * patches, len(inks))).clip(0, 100).round()
    spread *= random.random(spread.shape).argsort(axis=1) < _MOST_AT_ONCE
    if inks == RGB:
        ramps = [*(100 - ramp for ramp in ramps), *(np.full(3, tone) for tone in _CHART_RAMP)]
    return Layout.of(_first_distinct(np.vstack([corners, ramps, spread]), patches, random), inks)


def bar(zones: int = 32, inks: Inks = CMYK, sides: Sequence[str] = ()) -> Layout:
    """In each zone, counted from 1: every solid, then four of the tints, greys, overprints and paper in turn."""
    each = np.eye(len(inks))
    tints = [tone * ink for tone in (50, 25, 75) for ink in each]
    mixed = np.array([_PAPER, *_GREYS[1:4], (100, 100, 0, 0), (100, 0, 100, 0), (0, 100, 100, 0)], float)
    between = cycle([*tints, *_printable(mixed, inks)])
    side = [patch for _ in range(zones) for patch in (*(100 * each), *islice(between, _BETWEEN_SOLIDS))]
    numbers = tuple(1 + patch // (len(inks) + _BETWEEN_SOLIDS) for patch in range(len(side)))
    plain = Layout.of(np.array(side * (len(sides) or 1)), inks)
    labels = tuple(name for name in sides for _ in side)
    return Layout(inks, plain.tones, plain.ids, None, labels or None, numbers * (len(sides) or 1))


def with_spots(layout: Layout, spots: Inks, tones: Sequence[float] = (100, 50)) -> Layout:
    """With each spot as one more ink, and its patches at the end, which bear its name and have no place."""
    inks = (*layout.inks, *spots)
    added = [tone * ink for ink in np.eye(len(inks))[len(layout.inks) :] for tone in tones]
    whole, nowhere = Layout.of(np.vstack([layout.tones_of(inks), added]), inks), (None,) * len(added)
    names = (*(layout.names or layout.ids), *(spot for spot in spots for _ in tones))
    sides, zones = layout.sides and (*layout.sides, *nowhere), layout.zones and (*layout.zones, *nowhere)
    return Layout(inks, whole.tones, whole.ids, names, sides, zones)
