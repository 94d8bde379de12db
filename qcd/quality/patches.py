"""Finding patches by their nominal tones."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from qcd.colorimetry.aim_curves import g7_magenta
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats, Layout, Mask, Positions

_Label = TypeVar("_Label", bound=Hashable)

# Files round tones differently: 70 % may come back from eight bits as 70.2.
SAME_TONE = 0.25
# Charts give G7's triplets in whole percentages.
_G7_ROUNDING = 0.75
# The greys of ISO 12647-2 and the MediaWedge: magenta and yellow for each cyan, and how far others stray from them.
_ISO_GREYS = (0, 20, 40, 60, 80, 100), (0, 12, 27, 45, 65, 85)
_ISO_STRAY, _ISO_SHARES = 4.0, (0.6, 0.88)
# The tones at which the mid-tone spread is read, in order of preference.
_MID_TONES = (50.0, 40.0, 45.0, 55.0, 60.0)


def lookup(tones: Floats, known_tones: Floats, values: Floats) -> Floats:
    """For each row of `tones`, the mean of the `values` (known patches, any columns) that have its tones, or NaN."""
    if not len(known_tones):
        return np.full((len(tones), values.shape[1]), np.nan)
    order, starts = grouped(known_tones)
    means = np.add.reduceat(values[order], starts) / np.diff(starts, append=len(order))[:, None]
    tree = KDTree(known_tones[order[starts]], balanced_tree=False, compact_nodes=False)
    # A search that finds nothing gives the position after the last.
    found = tree.query(tones, p=np.inf, distance_upper_bound=SAME_TONE)[1]
    return np.asarray(np.vstack([means, np.full(values.shape[1], np.nan)])[found])


def grouped(rows: Floats) -> tuple[Positions, Positions]:
    """The positions of the rows in rising order, and where each run of equal rows starts among those."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    return order, np.flatnonzero(is_new)


def bare_paper(layout: Layout) -> Mask:
    printed = (100 - layout.tones if layout.is_rgb else layout.tones) > SAME_TONE
    return np.asarray(~printed.any(axis=1))


def rows_by(labels: Sequence[_Label]) -> dict[_Label, list[int]]:
    """Each label's positions, in order of first appearance."""
    rows: dict[_Label, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    return rows


@dataclass(frozen=True, eq=False)
class Ramps:
    """The distinct single-ink tones of a layout, by ink and then by tone, and the patches that print them."""

    # For each step: its ink's column in the layout, its tone, and the step that is its ink's solid, or -1.
    inks: Positions
    tones: Floats
    solids: Positions
    # A tint counts only where its ink has a solid.
    is_tint: Mask
    # Each step's ink, and its tone as text.
    labels: tuple[tuple[str, str], ...]
    # The patches, step by step, and where each step starts among them.
    _positions: Positions
    _starts: Positions

    @property
    def has_repeats(self) -> bool:
        return len(self._positions) > len(self._starts)

    @cached_property
    def solid_steps(self) -> dict[str, int]:
        return {self.labels[step][0]: step for step in np.unique(self.solids[self.solids >= 0]).tolist()}

    @cached_property
    def mid_tones(self) -> list[list[tuple[str, int]]]:
        """For each tone at which the mid-tone spread may be read, the steps of cyan, magenta and yellow there."""
        steps = [(ink, step) for step, (ink, _) in enumerate(self.labels) if ink in CMYK[:3]]
        return [[(ink, step) for ink, step in steps if abs(self.tones[step] - tone) < 0.5] for tone in _MID_TONES]

    def mean(self, values: Floats, kept: Mask | None) -> Floats:
        """(steps, columns) from `values` (patches, columns): each step's mean over its kept patches, or NaN."""
        if kept is None and not self.has_repeats:
            return values.take(self._positions, axis=0)
        used = np.ones((len(self._positions), 1), bool) if kept is None else kept[self._positions, None]
        sums = np.add.reduceat(np.where(used, values[self._positions], 0), self._starts)
        counts = np.add.reduceat(used, self._starts, dtype=float)
        return np.asarray(sums / np.where(counts, counts, np.nan))


class PatchKinds:
    """Which patches of a layout serve which figure. An RGB printer has paper and greys, but no inks."""

    def __init__(self, tones: Floats, inks: Inks = CMYK) -> None:
        self.is_rgb = inks == RGB
        self.inks: Inks = () if self.is_rgb else inks
        self._amounts = 100 - tones if self.is_rgb else tones
        self._printed = self._amounts > SAME_TONE
        self.paper: Mask = np.asarray(~self._printed.any(axis=1))
        self._solids: dict[Inks, Mask] = {}

    def __len__(self) -> int:
        return len(self._amounts)

    def only(self, inks: Inks) -> Mask:
        """The patches, other than paper, that print no ink but these."""
        others = [column for column, ink in enumerate(self.inks) if ink not in inks]
        return np.asarray(~self._printed[:, others].any(axis=1) & ~self.paper & bool(self.inks))

    def solid(self, *inks: str) -> Mask:
        """An ink's solid, or the solid overprint of several."""
        if inks not in self._solids:
            full = (Layout.of(self._amounts, self.inks or RGB).tones_of(inks) >= 100 - SAME_TONE).all(axis=1)
            self._solids[inks] = self.only(inks) & full
        return self._solids[inks]

    @cached_property
    def cmyk(self) -> Floats:
        return Layout.of(self._amounts, self.inks or RGB).tones_of(CMYK)

    @cached_property
    def ramps(self) -> Ramps:
        single = np.flatnonzero((self._printed.sum(axis=1) == 1) & bool(self.inks))
        keys = np.column_stack([self._printed[single].argmax(axis=1), self._amounts[single].max(axis=1).round(1)])
        order, starts = grouped(keys)
        inks, tones = keys[order[starts], 0].astype(np.intp), keys[order[starts], 1]
        solid_of = np.full(len(self.inks), -1)
        solid = np.flatnonzero(tones >= 100 - SAME_TONE)
        solid_of[inks[solid]] = solid
        solids, steps = solid_of[inks], np.arange(len(inks))
        labels = tuple((self.inks[ink], f"{tone:g}") for ink, tone in zip(inks.tolist(), tones.tolist(), strict=True))
        is_tint = (solids >= 0) & (solids != steps)
        return Ramps(inks, tones, solids, is_tint, labels, single[order], starts)

    @cached_property
    def g7_greys(self) -> Mask:
        cyan, magenta, yellow, _ = self.cmyk.T
        off = np.maximum(np.abs(magenta - g7_magenta(cyan)), np.abs(yellow - g7_magenta(cyan)))
        return np.asarray((off <= _G7_ROUNDING) & self.only(CMYK[:3]))

    @cached_property
    def greys(self) -> Mask:
        """G7's triplets short of the solid, and the slightly cooler ones of ISO 12647-2 and the Fogra MediaWedge."""
        if self.is_rgb:
            return np.asarray((np.ptp(self._amounts, axis=1) <= SAME_TONE) & ~self.paper)
        cyan, magenta, yellow, _ = self.cmyk.T
        least, most = _ISO_SHARES
        balanced = (np.abs(magenta - yellow) <= 1) & (magenta >= least * cyan) & (magenta <= most * cyan)
        near = np.abs(magenta - np.interp(cyan, *_ISO_GREYS)) <= _ISO_STRAY
        return np.asarray((balanced & near & self.only(CMYK[:3])) | (self.g7_greys & (cyan < 95)))
