"""The Yule-Nielsen Neugebauer model of a halftone. Coverage is (patches, inks), on the fixed range 0-1."""

from functools import cache
from itertools import product

import msgspec
import numpy as np

from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS


@cache
def corners(inks: int) -> Floats:
    """The coverage of each Neugebauer primary, in the order of demichel()'s columns: the first ink is the top bit."""
    return np.array(list(product((0.0, 1.0), repeat=inks)))


CORNERS = corners(4)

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
        printed = printed_coverage(coverage, self.gains)
        solid_less_bare = [
            demichel(np.where(ink, 1.0, printed)) - demichel(np.where(ink, 0.0, printed))
            for ink in np.eye(coverage.shape[1])
        ]
        return np.array(solid_less_bare) @ self.primaries

    def thickenings(self, coverage: Floats) -> Floats:
        """How the root spectrum moves with the log of each ink's film thickness: (ink, patch, band)."""
        primaries = self.primaries.clip(0.03)
        without = [primaries[np.arange(16) & ~bit] for bit in (8, 4, 2, 1)]
        return np.asarray(demichel(printed_coverage(coverage, self.gains)) @ (primaries * np.log(primaries / without)))

    def lightness(self, coverage: Floats) -> Floats:
        """A logarithmic scale that is zero near a midtone."""
        mean = np.average(self.root(coverage), axis=1, weights=BAND_WEIGHTS)
        return np.asarray(np.log(mean.clip(0.02) / 0.45))


def printed_coverage(coverage: Floats, gains: Floats) -> Floats:
    return np.asarray(coverage + coverage * (1 - coverage) * (gains[0] + gains[1] * (1 - 2 * coverage)))


def _overprints(coverage: Floats, root: Floats) -> Floats:
    """The primaries if densities simply added, down to the darkest that was measured."""
    densities = np.linalg.lstsq(np.c_[np.ones(len(root)), coverage], np.log(root.clip(0.01)))[0]
    return np.asarray(
        np.exp(np.c_[np.ones(2 ** coverage.shape[1]), corners(coverage.shape[1])] @ densities).clip(
            root.min(axis=0), root.max(axis=0)
        )
    )


def fit_prior(coverage: Floats, root: Floats) -> Prior:
    """Least squares throughout, so that a chart need not hold the primaries themselves."""
    from scipy.optimize import least_squares

    guess = _overprints(coverage, root)

    def with_gains(gains: Floats, bands: Floats) -> Prior:
        areas = demichel(printed_coverage(coverage, gains.reshape(2, -1)))
        # The guess counts for a hundredth of a patch: it decides only what the chart leaves open.
        primaries = np.linalg.solve(
            areas.T @ areas + 0.01 * np.eye(len(guess)), (areas.T @ root + 0.01 * guess) @ bands
        )
        return Prior(gains.reshape(2, -1), np.asarray(primaries, float))

    main = BAND_WEIGHTS[:, None] * principal_axes(root * BAND_WEIGHTS)[:, :6]

    def misfit(gains: Floats) -> Floats:
        return np.append(with_gains(gains, main).root(coverage) - root @ main, 0.01 * gains)

    return with_gains(least_squares(misfit, np.zeros(2 * coverage.shape[1]), max_nfev=8).x, np.eye(root.shape[1]))
