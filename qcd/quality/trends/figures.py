"""The signed figures that are followed from sheet to sheet, and how a judged sheet gives them.

All arithmetic in this package is in set-ups: a figure divided by how much it usually differs from job to job.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from math import nan
from statistics import median

import numpy as np
from msgspec import Struct

from qcd.layout import Floats, Mask, Positions
from qcd.quality.diagnosis.records import Cause
from qcd.quality.records import Findings, FromOkSheet, Spot


@dataclass(frozen=True)
class Scale:
    # One standard deviation from job to job, and the smallest move that is worth an alert, in the figure's own unit.
    set_up: float
    least: float


SCALES = {
    Cause.DENSITY: Scale(0.03, 0.038),
    Cause.DOT_GAIN: Scale(1.0, 1.4),
    Cause.HIGHLIGHTS: Scale(0.8, 2.0),
    Cause.SHADOWS: Scale(0.8, 2.0),
    Cause.PAPER: Scale(0.35, 1.0),
    Cause.SURFACE: Scale(0.12, 0.35),
    Cause.LIGHTNESS: Scale(0.8, 1.2),
    Cause.CAST: Scale(1.0, 1.5),
}
# What an operator sets anew for each job. The paper, the surface and the plate curves stay as they were.
_SET_FOR_EACH_JOB = (Cause.DENSITY, Cause.DOT_GAIN, Cause.LIGHTNESS, Cause.CAST)
_FIGURES_OF_CMYK = 8
# With fewer zones than this, one key cannot be told from the rest.
_FEWEST_ZONES = 3


class Figure(Struct, frozen=True, array_like=True, cache_hash=True):
    cause: Cause
    ink: str | None = None
    # A zone's figure is its density less that of the ink's middle zone, which takes out the noise that zones share.
    zone: int | None = None
    # 0, 1 or 2 for L*, a* or b*.
    axis: int | None = None
    # A spot's figures are as measured, since it has no baseline. Its CAST is its solid's colour.
    is_spot: bool = False


_PAPER = [Figure(Cause.PAPER, axis=axis) for axis in range(3)]
_GREY = [Figure(Cause.CAST if axis else Cause.LIGHTNESS, axis=axis) for axis in range(3)]


@dataclass(frozen=True, eq=False)
class Columns:
    """What is fixed about some figures. Each array is (figures,)."""

    figures: tuple[Figure, ...]
    unit: Floats
    least: Floats
    # Figures of one kind, numbered from 0, are alike in their noise.
    kind: Positions
    is_zone: Mask
    is_spot: Mask
    is_set_for_each_job: Mask
    # Added to a squared threshold, so that all the zones raise no more false alerts than one figure, and seven inks
    # no more than four.
    allowance: Floats
    index: dict[Figure, int]


@lru_cache(32)
def columns_of(figures: tuple[Figure, ...]) -> Columns:
    unit = np.array([SCALES[figure.cause].set_up for figure in figures])
    # A dark spot's keys read far more noisily than a pale one's, so each spot's are a kind of their own.
    kinds = [(f.cause, f.zone is None, f.is_spot, f.is_spot and f.zone is not None and f.ink) for f in figures]
    is_spot = np.array([figure.is_spot for figure in figures], bool)
    is_zone = np.array([figure.zone is not None for figure in figures], bool)
    is_set = np.array([f.cause in _SET_FOR_EACH_JOB and f.zone is None and not f.is_spot for f in figures], bool)
    # Counted apart, so that a spot on the bar does not blunt the watch on the process inks' keys.
    zones = np.where(is_spot, (is_zone & is_spot).sum(), (is_zone & ~is_spot).sum())
    return Columns(
        figures,
        unit,
        np.array([SCALES[figure.cause].least for figure in figures]) / unit,
        np.array([kinds.index(kind) for kind in kinds], np.intp),
        is_zone,
        is_spot,
        is_set,
        2 * np.log(np.where(is_zone, zones, max(is_set.sum() / _FIGURES_OF_CMYK, 1))),
        {figure: column for column, figure in enumerate(figures)},
    )


@dataclass(frozen=True, eq=False)
class Sample:
    """One side of one sheet. Each array is (figures,), in set-ups, with NaN for what is not known."""

    columns: Columns
    values: Floats
    # One standard deviation of what the layout leaves uncertain.
    doubts: Floats
    # Where each figure should be: at the OK sheet, else at the baseline.
    aims: Floats
    # By ink, where this sheet shows it: the set-ups of dot gain that one set-up of density brings with it.
    couplings: dict[str, float]
    # What the sheet's own advice is about: each cause with its ink, if it has one.
    advised: frozenset[tuple[Cause, str | None]]

    @property
    def other_surface(self) -> bool:
        return (Cause.SURFACE, None) in self.advised

    def under(self, columns: Columns) -> "Sample":
        if columns is self.columns:
            return self
        values, doubts, aims = rearranged(np.array([self.values, self.doubts, self.aims]), self.columns, columns, nan)
        return Sample(columns, values, doubts, aims, self.couplings, self.advised)


def rearranged(values: Floats, old: Columns, new: Columns, absent: float) -> Floats:
    """From (..., old figures) to (..., new figures)."""
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), absent)], axis=-1)
    return padded[..., [old.index.get(figure, -1) for figure in new.figures]]


def samples(findings: Findings) -> Iterator[tuple[str | None, Sample]]:
    """For each side that shows any figure."""
    for side in [side.findings for side in findings.sides] or [findings]:
        found = {figure: (value, doubt, 0.0) for figure, value, doubt in _changes(side)}
        if side.from_ok_sheet is not None:
            for figure, from_ok_sheet, _ in _changes(side.from_ok_sheet):
                if figure in found:
                    value, doubt, _ = found[figure]
                    found[figure] = value, doubt, value - from_ok_sheet
        found |= {figure: (value, 0.0, aim) for spot in side.spots for figure, value, aim in _spot(spot)}
        if found:
            columns = columns_of(tuple(found))
            table = np.array(list(zip(*found.values(), strict=True))) / columns.unit
            advised = frozenset((step.cause, step.ink) for step in side.advice)
            yield side.side, Sample(columns, table[0], table[1], table[2], dict(_couplings(side)), advised)


def _couplings(findings: Findings) -> Iterator[tuple[str, float]]:
    for ink, change in findings.inks.items():
        density = (change.density_change or 0) / SCALES[Cause.DENSITY].set_up
        if abs(density) >= 1:
            yield ink, change.tvi_from_density / SCALES[Cause.DOT_GAIN].set_up / density


def _changes(found: Findings | FromOkSheet) -> list[tuple[Figure, float, float]]:
    """Each figure with its value and its doubt, in its own unit."""
    changes: list[tuple[Figure, float | None, float | None]] = []
    for ink, change in found.inks.items():
        density, zones = change.density_change, [(z.zone, z.inks[ink]) for z in found.zones if ink in z.inks]
        if len(zones) >= _FEWEST_ZONES and not change.missing:
            density = median([own.density_change for _, own in zones])
            changes += [
                (Figure(Cause.DENSITY, ink, zone), own.density_change - density, own.density_uncertainty)
                for zone, own in zones
            ]
        highlights = None if change.highlights_change is None else change.highlights_excess
        shadows = None if change.shadows_change is None else change.shadows_excess
        changes += [
            (Figure(Cause.DENSITY, ink), density, change.density_uncertainty),
            (Figure(Cause.DOT_GAIN, ink), change.tvi_change, change.tvi_uncertainty),
            (Figure(Cause.HIGHLIGHTS, ink), highlights, change.highlights_uncertainty),
            (Figure(Cause.SHADOWS, ink), shadows, change.shadows_uncertainty),
        ]
    changes += zip(_PAPER, found.paper_change or (), repeat(0.0), strict=False)
    changes.append((Figure(Cause.SURFACE), found.surface_change, 0.0))
    changes += zip(_GREY, found.grey_change or (), repeat(0.0), strict=False)
    return [(figure, value, doubt or 0.0) for figure, value, doubt in changes if value is not None]


def _spot(spot: Spot) -> Iterator[tuple[Figure, float, float]]:
    """Each figure with its value and its aim."""
    if spot.density is not None:
        aim = spot.best_match.best_density if spot.best_match else nan
        yield Figure(Cause.DENSITY, spot.name, is_spot=True), spot.density, aim
        for key in spot.keys if len(spot.keys) >= _FEWEST_ZONES else ():
            yield Figure(Cause.DENSITY, spot.name, key.zone, is_spot=True), key.density - spot.density, 0.0
    if spot.sctv:
        tone = min(spot.sctv, key=lambda tone: abs(float(tone) - 50))
        yield Figure(Cause.DOT_GAIN, spot.name, is_spot=True), spot.sctv[tone] - float(tone), nan
    for axis, (value, aim) in enumerate(zip(spot.lab or (), spot.reference_lab or (nan,) * 3, strict=False)):
        yield Figure(Cause.CAST, spot.name, axis=axis, is_spot=True), value, aim
