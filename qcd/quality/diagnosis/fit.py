"""Fits the change in each ink and in the paper to all of a sheet's patches, by Bayesian least squares.

The fit is made on the logarithms of the colour channels, in which inks add up even when a fault is large,
scaled so that a small difference is in units of Lab.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import filters
from qcd.layout import Floats, Positions
from qcd.models.physics import CAUSES, PAPER, TVI, InkPhysics, effects
from qcd.sheet import Sheet

# What one reading of one patch is good to, in each of L*, a* and b*.
PATCH_NOISE = 0.25

# For each cause: the most that is believed without evidence, a common fault, and a good run's wander.
_WIDEST = np.repeat([0.5, 15.0, 1.5, 0.0], [4, 4, 3, 1])
_COMMON = np.repeat([0.1, 3.0, 1.0, 1.0], [4, 4, 3, 1])
_WANDER = np.repeat([0.02, 0.8, 0.2, 0.1], [4, 4, 3, 1])

# From CIELAB's cube roots of X, Y and Z to L* + 16, a* and b*.
_TO_LAB = np.array([[0.0, 500, 0], [116, -500, 200], [0, 0, -200]])
_FROM_LAB = np.linalg.inv(_TO_LAB)
_OFFSET = np.array([16.0, 0, 0])
# The red, green and blue filters tie the fit to status density. They count for less than Lab, whose noise
# they partly repeat.
_FILTER_WEIGHT = 0.4
_SCALE = np.block([[_TO_LAB, np.zeros((3, 3))], [np.zeros((3, 3)), 116 * _FILTER_WEIGHT * np.eye(3)]])


@dataclass(frozen=True, eq=False)
class Fit:
    # As `Gauges.read` gives them, and their standard deviations.
    changes: Floats
    uncertainties: Floats
    # Of each response.
    amounts: Floats
    precision: Floats
    # For each patch, the distance in Lab that the fit leaves.
    leftover: Floats


class InkFitter:
    """All that can be worked out once for a layout."""

    def __init__(self, physics: InkPhysics, cmyk: Floats, expected: Floats, spectral: bool) -> None:
        self.gauges = physics.gauges
        self.prints: list[bool] = (cmyk.max(axis=0) > 0).tolist()
        self._filters = filters(physics.status)[:, :3] if spectral else None
        self.lab = spectra_to_lab(expected)
        self._roots = self._channels(self.lab, expected)
        channels = self._roots.shape[1]
        self._scale = _SCALE[:channels, :channels]
        self._design = np.empty((len(self.gauges.causes), *self._roots.shape))
        rows = effects(physics.responses(cmyk), expected, lambda s: self._difference(spectra_to_lab(s), s))
        for index, row in enumerate(rows):
            self._design[index] = row
        self._flat = self._design.reshape(len(self._design), -1)
        self._information = self._flat @ self._flat.T
        mains = self.gauges.shares == 0
        self._mains = np.array([np.argmax(mains & (self.gauges.causes == c)) for c in range(CAUSES)])

    def _channels(self, lab: Floats, spectra: Floats | None) -> Floats:
        roots = (lab + _OFFSET) @ _FROM_LAB
        if self._filters is not None and spectra is not None:
            roots = np.hstack([roots, np.cbrt(spectra @ self._filters)])
        return np.asarray(np.maximum(roots, 0.05))

    def _difference(self, lab: Floats, spectra: Floats | None) -> Floats:
        return np.asarray((self._roots * np.log(self._channels(lab, spectra) / self._roots)) @ self._scale)

    def fit(self, sheet: Sheet, without: Positions | None = None) -> Fit:
        observed = self._difference(sheet.lab, sheet.spectra)
        used, information, patches = observed, self._information, len(sheet)
        if without is not None:
            used = observed.copy()
            used[without] = 0
            dropped = self._design[:, without].reshape(len(information), -1)
            information, patches = information - dropped @ dropped.T, patches - len(without)
        evidence, total = self._flat @ used.ravel(), float(np.vdot(used, used))
        sides = np.column_stack([evidence, self.gauges.slopes.T])

        # Each round sets how far the variants may go from the sizes of fault that the last one found.
        sizes, variance = _COMMON, PATCH_NOISE**2
        for _ in range(5):
            precision = information + np.diag(variance / self._prior(sizes) ** 2)
            solved = dposv(precision, sides)[1]
            amounts, precision, solved_variance = solved[:, 0], precision / variance, variance
            misfit = total - amounts @ (2 * evidence - information @ amounts)
            variance = max(misfit / max(used.shape[1] * patches - 8, 3), PATCH_NOISE**2)
            assumed, sizes = sizes, np.hypot(amounts[self._mains], _WANDER)
            if assumed is not _COMMON and (sizes < 1.5 * assumed).all() and variance < 2 * solved_variance:
                break
        spread = np.einsum("fr,rf->f", self.gauges.slopes, solved[:, 1:]) * solved_variance
        left = observed[:, :3] - (amounts @ self._flat).reshape(observed.shape)[:, :3]
        leftover = np.sqrt(np.einsum("pc,pc->p", left, left))
        return Fit(self.gauges.read(amounts), np.sqrt(np.abs(spread)), amounts, precision, leftover)

    def _prior(self, sizes: Floats) -> Floats:
        prior = self.gauges.shares * sizes[self.gauges.causes] ** self.gauges.powers
        prior[self._mains] = np.maximum(_WIDEST, sizes)
        return np.asarray(prior.clip(1e-6, 1e3))

    def doubt(self, fit: Fit, positions: Positions) -> Floats:
        """How far, in Lab, the fit's own uncertainty could move these patches."""
        rows = self._design[:, positions, :3].reshape(len(fit.amounts), -1)
        variances = (rows * np.linalg.solve(fit.precision, rows)).sum(axis=0)
        return np.asarray(np.sqrt(np.abs(variances).reshape(-1, 3).sum(axis=1)))

    def mid_tone_weight(self, fit: Fit, ink: int) -> tuple[float, float]:
        """How much darker the ink's 50 % tint is by any cause, as points of dot gain, and its uncertainty."""
        tint = self.gauges.tint_change[ink]
        points = tint / tint[self._mains[TVI][ink]]
        return float(points @ fit.amounts), float(abs(points @ np.linalg.solve(fit.precision, points)) ** 0.5)

    def undo(self, sheet: Sheet, fit: Fit, inks: list[int | None]) -> Floats:
        """The Lab that the sheet would have, were these inks put back to the baseline. None is the paper."""
        causes = np.zeros(CAUSES, bool)
        for ink in inks:
            causes[PAPER if ink is None else [ink, TVI.start + ink]] = True
        amounts = fit.amounts * causes[self.gauges.causes]
        effect = (amounts @ self._flat).reshape(self._roots.shape)[:, :3] @ _FROM_LAB / self._roots[:, :3]
        return np.asarray((self._channels(sheet.lab, None) * np.exp(-effect.clip(-3, 3))) @ _TO_LAB - _OFFSET)
