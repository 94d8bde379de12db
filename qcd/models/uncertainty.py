"""How far a measurement may fall from its prediction, and where a prediction is a guess."""

from functools import cache
from itertools import product

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.layout import Floats
from qcd.models.neugebauer import BAND_WEIGHTS, from_root, principal_axes, to_root

# How far past the training patches in any such direction, or from the nearest one, is outside. On 0-1.
_OVERSHOOT = 0.05
_GAP = 0.4


@cache
def _directions(inks: int) -> Floats:
    """Columns: each ink alone, total ink, and the other sums and differences. Of two inks only, past four inks."""
    every = np.array(list(product((-1.0, 0.0, 1.0), repeat=inks)))
    return every.T if inks <= 4 else every[(np.count_nonzero(every, axis=1) <= 2) | (every == 1).all(axis=1)].T


def outside(coverage: Floats, trained_on: Floats) -> NDArray[np.bool_]:
    directions = _directions(coverage.shape[1])
    reach = (trained_on @ directions).max(axis=0) + _OVERSHOOT * np.abs(directions).sum(axis=0)
    return np.asarray((coverage @ directions > reach).any(axis=1) | (KDTree(trained_on).query(coverage)[0] > _GAP))


def spectral_de00(spectra: Floats, other: Floats) -> Floats:
    return delta_e00(spectra_to_lab(spectra), spectra_to_lab(other))


class ErrorModel(msgspec.Struct, frozen=True, eq=False):
    """The same spectral error is a larger ΔE00 in a grey than in a solid, so each patch gets its own bound."""

    # The main shapes that errors take in the root spectrum, each one standard deviation at unit variance.
    shapes: Floats
    factor: float

    def de00_95(self, spectra: Floats, variance: Floats) -> Floats:
        moved = from_root(to_root(spectra) + self.shapes[:, None] * np.sqrt(variance)[:, None])
        return np.asarray(self.factor * np.linalg.norm(spectral_de00(spectra, moved), axis=0))


def fit_errors(measured: Floats, held_out: Floats, variance: Floats) -> ErrorModel:
    """From predictions of patches that were held out, such that 95 % of them fall within their bounds."""
    errors = (to_root(measured) - to_root(held_out)) / np.sqrt(variance)[:, None] * BAND_WEIGHTS
    axes = principal_axes(errors)[:, :4]
    shapes = (axes * np.sqrt(np.square(errors @ axes).mean(axis=0))).T / BAND_WEIGHTS
    ratios = spectral_de00(measured, held_out) / (ErrorModel(shapes, 1.0).de00_95(held_out, variance) + 1e-9)
    # These patches did help to choose the hyperparameters, which flatters a small chart.
    allowance = 1 + 18 / len(ratios)
    return ErrorModel(shapes, allowance * float(np.quantile(ratios, 0.95)))
