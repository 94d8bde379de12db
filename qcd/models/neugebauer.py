"""The Yule-Nielsen Neugebauer model of a halftone. Coverage is (patches, inks), on the fixed range 0-1."""

from functools import cache
from itertools import product

import msgspec
import numpy as np

from qcd.layout import Floats, Positions
from qcd.sheet import WAVELENGTHS

# No print has a root reflectance below this.
_DARKEST = 0.03
# This many patches are enough to fit the two numbers of each ink's dot gain curve.
_GAIN_PATCHES = 500
# In guessing an overprint: the share of the darkest print's light that comes from its surface, and the share of
# an ink that a wet film accepts.
_SURFACE_SHARE, _TRAPPING = 0.7, 0.9
# A guessed primary weighs as much as this many patches. The paper and the solids can hardly be guessed at all.
_OVERPRINT_WEIGHT, _SOLID_WEIGHT = 1.0, 0.002


@cache
def corners(inks: int) -> Floats:
    """The coverage of each Neugebauer primary, in the order of demichel()'s columns: the first ink is the top bit."""
    return np.array(list(product((0.0, 1.0), repeat=inks)))


# How much each band counts in a fit. The eye barely sees the ends, and some instruments read only noise there.
BAND_WEIGHTS: Floats = np.interp(
    WAVELENGTHS, (380, 390, 400, 420, 650, 680, 700, 730), (0.01, 0.03, 0.2, 1, 1, 0.3, 0.1, 0.01)
)


def demichel(coverage: Floats) -> Floats:
    """The share of the area that each primary takes, for dots that overlap at random."""
    areas = np.ones((1, len(coverage)))
    for ink in coverage.T:
        areas = (areas[:, None] * np.stack([1 - ink, ink])).reshape(2 * len(areas), -1)
    return areas.T


def to_root(spectra: Floats) -> Floats:
    """The square root of reflectance, in which primaries mix linearly: Yule-Nielsen's n = 2."""
    return np.sqrt(np.maximum(spectra, 0))


def from_root(root: Floats) -> Floats:
    return np.square(np.maximum(root, 0))


def principal_axes(rows: Floats) -> Floats:
    """Orthonormal columns, from the direction in which the rows vary most about zero."""
    return np.ascontiguousarray(np.linalg.eigh(rows.T @ rows)[1][:, ::-1])


class Prior(msgspec.Struct, frozen=True, eq=False):
    """Two numbers for each ink's dot gain curve, and the root spectra of the primaries."""

    gains: Floats
    primaries: Floats

    def root(self, coverage: Floats) -> Floats:
        return demichel(printed_coverage(coverage, self.gains)) @ self.primaries

    def slopes(self, coverage: Floats) -> Floats:
        """How the root spectrum moves as each ink's dots grow: (ink, patch, band)."""
        areas, (bare, solid) = demichel(printed_coverage(coverage, self.gains)), _without_and_with(coverage.shape[1])
        return np.asarray(areas @ (self.primaries[solid] - self.primaries[bare]))

    def thickenings(self, coverage: Floats) -> Floats:
        """How the root spectrum moves with the log of each ink's film thickness: (ink, patch, band)."""
        primaries, (bare, _) = self.primaries.clip(_DARKEST), _without_and_with(coverage.shape[1])
        areas = demichel(printed_coverage(coverage, self.gains))
        return np.asarray(areas @ (primaries * np.log(primaries / primaries[bare])))

    def scattering(self, coverage: Floats) -> Floats:
        """How the root spectrum moves as Yule-Nielsen's n falls: (patch, band)."""
        primaries, areas = self.primaries.clip(_DARKEST), demichel(printed_coverage(coverage, self.gains))
        root = (areas @ primaries).clip(_DARKEST)
        return np.asarray(areas @ (primaries * np.log(primaries)) - root * np.log(root))

    def lightness(self, coverage: Floats) -> Floats:
        """A logarithmic scale that is zero near a midtone."""
        mean = np.average(self.root(coverage), axis=1, weights=BAND_WEIGHTS)
        return np.asarray(np.log(mean.clip(0.02) / 0.45))


def printed_coverage(coverage: Floats, gains: Floats) -> Floats:
    return np.asarray(coverage + coverage * (1 - coverage) * (gains[0] + gains[1] * (1 - 2 * coverage)))


def _without_and_with(inks: int) -> tuple[Positions, Positions]:
    """(ink, primary): the position of each primary with that ink taken off, and with it put on."""
    bits, primaries = 1 << np.arange(inks)[::-1, None], np.arange(2**inks)
    return primaries & ~bits, primaries | bits


def _overprints(paper: Floats, solids: Floats, darkest: Floats) -> Floats:
    """The primaries if each ink filtered the light that the surface lets in. All are root spectra."""
    surface = _SURFACE_SHARE * np.minimum(darkest, solids.min(axis=0)).clip(_DARKEST) ** 2
    beneath = (paper**2 - surface).clip(_DARKEST**2)
    through = ((solids.clip(_DARKEST) ** 2 - surface) / beneath).clip(1e-4, 1.1)
    each = corners(len(solids))
    trapped = each * _TRAPPING ** ((each.sum(axis=1, keepdims=True) - 1) / 2)
    return np.asarray(np.sqrt(surface + beneath * np.exp(trapped @ np.log(through))))


def fit_prior(coverage: Floats, root: Floats) -> Prior:
    """Least squares throughout, so that a chart need not hold the primaries themselves."""
    from scipy.optimize import least_squares

    inks, darkest = coverage.shape[1], root.min(axis=0)
    singles = 1 << np.arange(inks)[::-1]
    weights = np.where(corners(inks).sum(axis=1) > 1, _OVERPRINT_WEIGHT, _SOLID_WEIGHT)
    # At first, as if densities simply added.
    densities = np.linalg.lstsq(np.c_[np.ones(len(root)), coverage], np.log(root.clip(0.01)))[0]
    guess = _overprints(np.exp(densities[0]), np.exp(densities[0] + densities[1:]), darkest)
    main = BAND_WEIGHTS[:, None] * principal_axes(root * BAND_WEIGHTS)[:, :6]
    some = slice(None, None, len(root) // _GAIN_PATCHES + 1)

    def solved(gains: Floats, rows: slice, bands: Floats) -> tuple[Floats, Floats]:
        areas = demichel(printed_coverage(coverage[rows], gains.reshape(2, -1)))
        pull = (areas.T @ root[rows] + weights[:, None] * guess) @ bands
        return areas, np.linalg.solve(areas.T @ areas + np.diag(weights), pull)

    def misfit(gains: Floats) -> Floats:
        areas, primaries = solved(gains, some, main)
        strayed = np.sqrt(weights)[:, None] * (primaries - guess @ main)
        return np.concatenate([areas @ primaries - root[some] @ main, strayed, 0.01 * gains], axis=None)

    gains = np.zeros(2 * inks)
    # The curves, the solids and the overprints guessed from those are improved in turn.
    for _ in range(2):
        gains = least_squares(misfit, gains, max_nfev=4).x
        for _ in range(3):
            primaries = solved(gains, slice(None), np.eye(root.shape[1]))[1]
            guess = _overprints(primaries[0], primaries[singles], darkest)
    return Prior(gains.reshape(2, -1), primaries)
