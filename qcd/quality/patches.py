"""Finding patches by their nominal CMYK."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from qcd.colorimetry.aim_curves import g7_magenta
from qcd.layout import Floats

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

# Files round tones differently: 70 % may come back from eight bits as 70.2.
_SAME_TONE = 0.25


def lookup(cmyk: Floats, known_cmyk: Floats, values: Floats) -> Floats:
    """For each CMYK, the mean of the values known for it, or NaN."""
    distinct, group, repeats = np.unique(known_cmyk, axis=0, return_inverse=True, return_counts=True)
    # A search that finds nothing gives the position after the last.
    means = np.zeros((len(distinct) + 1, values.shape[1]))
    np.add.at(means, group.ravel(), values / repeats[group.ravel(), None])
    means[-1] = np.nan
    return np.asarray(means[KDTree(distinct).query(cmyk, p=np.inf, distance_upper_bound=_SAME_TONE)[1]])


@dataclass(frozen=True, eq=False)
class Ramps:
    """The distinct single-ink tones of a layout, by ink and then by tone, and the patches that print them."""

    inks: Positions
    tones: Floats
    # For each tone, where its ink's solid is among these, or -1.
    solids: Positions
    _positions: Positions
    _starts: Positions
    _repeats: Positions

    def mean(self, values: Floats) -> Floats:
        """Each tone's mean, of values that have a row for each patch of the layout."""
        return np.add.reduceat(values[self._positions], self._starts) / self._repeats[:, None]


class PatchKinds:
    """Which patches of a layout serve which figure."""

    def __init__(self, cmyk: Floats) -> None:
        self.cmyk = cmyk
        self._exactly: dict[tuple[float, ...], Mask] = {}
        self.paper = self.exactly(0, 0, 0, 0)

    def exactly(self, *cmyk: float) -> Mask:
        if cmyk not in self._exactly:
            self._exactly[cmyk] = np.asarray((np.abs(self.cmyk - cmyk) <= _SAME_TONE).all(axis=1))
        return self._exactly[cmyk]

    @cached_property
    def ramps(self) -> Ramps:
        printed = self.cmyk > _SAME_TONE
        single = np.flatnonzero(printed.sum(axis=1) == 1)
        keys = np.column_stack([printed[single].argmax(axis=1), self.cmyk[single].max(axis=1).round(1)])
        distinct, group, repeats = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        inks, tones = distinct[:, 0].astype(np.intp), distinct[:, 1]
        solid_of = np.full(4, -1)
        solid = np.flatnonzero(tones >= 100 - _SAME_TONE)
        solid_of[inks[solid]] = solid
        positions = single[np.argsort(group.ravel(), kind="stable")]
        return Ramps(inks, tones, solid_of[inks], positions, repeats.cumsum() - repeats, repeats)

    @cached_property
    def black_scale(self) -> Mask:
        return np.asarray((self.cmyk[:, :3].max(axis=1) <= _SAME_TONE) & ~self.paper)

    @cached_property
    def g7_greys(self) -> Mask:
        cyan, magenta, yellow, black = self.cmyk.T
        off = np.maximum(np.abs(magenta - g7_magenta(cyan)), np.abs(yellow - g7_magenta(cyan)))
        return np.asarray((off <= 0.75) & (black <= _SAME_TONE) & ~self.paper)

    @cached_property
    def greys(self) -> Mask:
        """G7's triplets, and the slightly cooler ones of ISO 12647-2 and the Fogra MediaWedge."""
        cyan, magenta, yellow, black = self.cmyk.T
        balanced = (np.abs(magenta - yellow) <= 1) & (magenta >= 0.6 * cyan) & (magenta <= 0.88 * cyan)
        near = np.abs(magenta - np.interp(cyan, (0, 20, 40, 60, 80, 100), (0, 12, 27, 45, 65, 85))) <= 4
        iso = balanced & near & (black <= _SAME_TONE) & ~self.paper
        return np.asarray(iso | (self.g7_greys & (cyan < 95)))
