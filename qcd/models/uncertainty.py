"""How far a measurement may fall from its prediction, and where a prediction is a guess."""

from functools import cached_property
from itertools import product

import msgspec
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.layout import Floats, Mask
from qcd.models import charts
from qcd.models.gp.kernel import invert, matern
from qcd.models.gp.ways import usual_ground
from qcd.models.neugebauer import BAND_WEIGHTS, from_root, principal_axes, to_root

# A colour is unknown where its remoteness alone may put it this many ΔE00 out: about what a reading's noise does.
UNKNOWN_DE00 = 1.0
# The usual Familiarity.most_de00, and its kernel's length on 0-1. Both were fitted by training on parts of real charts.
MOST_DE00, _LIKENESS_LENGTH = 6.0, 1.2
_FAMILIAR_COLOURS = 400
# The error to allow where nothing at all is known.
_ANY_DE00 = 100.0
# Fewer held-out colours than this show neither the noise nor the model's error, so usual ones are assumed.
_LEAST_TESTED = 30
# Below this `usual_ground`, a chart has hardly a tint on another tint, and does not show how tints mix.
_LEAST_GROUND = 0.05
_USUAL_NOISE_DE00, _UNTESTED_MOST_DE00 = 1.0, 15.0

# Each ink alone, total ink, and every other sum or difference of inks.
_DIRECTIONS = np.array(list(product((-1.0, 0.0, 1.0), repeat=4))).T
# How far past the training patches in any such direction, or from the nearest one, is outside. On 0-1.
_OVERSHOOT = 0.05
_GAP = 0.4


def outside(coverage: Floats, trained_on: Floats) -> Mask:
    """Which colours a model of format 1 does not know. Those models are all CMYK, and have no Familiarity."""
    reach = (trained_on @ _DIRECTIONS).max(axis=0) + _OVERSHOOT * np.abs(_DIRECTIONS).sum(axis=0)
    return np.asarray((coverage @ _DIRECTIONS > reach).any(axis=1) | (KDTree(trained_on).query(coverage)[0] > _GAP))


def spectral_de00(spectra: Floats, other: Floats) -> Floats:
    return delta_e00(spectra_to_lab(spectra), spectra_to_lab(other))


class Familiarity(msgspec.Struct, frozen=True, eq=False, dict=True):
    """The error to allow for colours that are unlike the measured ones, which no held-out error can show.

    Remoteness is a fixed Gaussian process's variance: 0 on a measured colour, and 1 far from all of them.
    """

    # An even spread of the measured colours.
    coverage: Floats
    # How remote the held-out colours usually were, which their errors already allow for.
    tested: float
    # The ΔE00 at the greatest remoteness.
    most_de00: float

    @classmethod
    def fit(cls, coverage: Floats, most_de00: float) -> "Familiarity":
        some = charts.spread_out(100 * coverage, _FAMILIAR_COLOURS, favour=1)
        if np.ptp(coverage, axis=0).min() < 0.5 or len(coverage) <= coverage.shape[1]:
            # An aim may lack an ink or the paper, and then the physics has nothing to go on.
            most_de00 = _ANY_DE00
        elif usual_ground(coverage) < _LEAST_GROUND:
            most_de00 = max(most_de00, _UNTESTED_MOST_DE00)
        found = cls(coverage[some], 0.0, most_de00)
        if (seen := ~charts.is_corner(coverage)).sum() < _LEAST_TESTED:
            return cls(coverage[some], 0.0, max(most_de00, _UNTESTED_MOST_DE00))
        remoteness = found._remoteness(coverage)
        remoteness[some] = 1 / found._inverse.diagonal()
        return cls(coverage[some], float(np.median(remoteness[seen])), most_de00)

    def de00_95(self, coverage: Floats) -> Floats:
        return np.asarray(self.most_de00 * np.sqrt((self._remoteness(coverage) - self.tested).clip(0)))

    def most_at(self, distance: Floats) -> Floats:
        """The most that `de00_95` could be, this far from a measured colour. Dot gain stretches it by up to a half."""
        return np.asarray(self.most_de00 * np.sqrt((1 - matern(1.5 * distance / _LIKENESS_LENGTH) ** 2).clip(0)))

    def _remoteness(self, coverage: Floats) -> Floats:
        likenesses = (_likeness(block, self.coverage) for block in charts.blocks(coverage))
        return np.concatenate([1 - (likeness @ self._inverse * likeness).sum(axis=1) for likeness in likenesses])

    @cached_property
    def _inverse(self) -> Floats:
        return invert(_likeness(self.coverage, self.coverage) + 1e-3 * np.eye(len(self.coverage)))[0]


def _likeness(a: Floats, b: Floats) -> Floats:
    """Dot gain spreads the highlights out, and brings the shadows together."""
    return matern(cdist(a + a * (1 - a) / 2, b + b * (1 - b) / 2) / _LIKENESS_LENGTH)


class ErrorModel(msgspec.Struct, frozen=True, eq=False):
    """The same spectral error is a larger ΔE00 in a grey than in a solid, so each patch gets its own bound."""

    # The main shapes that errors take in the root spectrum, each one standard deviation at unit variance.
    shapes: Floats
    factor: float
    # No colour is promised a smaller variance than the surest held-out colours had.
    least_variance: float = 0.0
    # A reading's noise, where too few colours were measured to show it.
    assumed_de00: float = 0.0

    def de00_95(self, spectra: Floats, variance: Floats) -> Floats:
        spread = np.sqrt(variance.clip(self.least_variance))
        moved = from_root(to_root(spectra) + self.shapes[:, None] * spread[:, None])
        return np.asarray(self.assumed_de00 + self.factor * np.linalg.norm(spectral_de00(spectra, moved), axis=0))


def fit_errors(measured: Floats, held_out: Floats, variance: Floats) -> ErrorModel:
    """From predictions of patches that were held out, such that 95 % of them fall within their bounds."""
    if len(measured) < _LEAST_TESTED:
        return ErrorModel(np.zeros((1, measured.shape[1])), 0.0, assumed_de00=_USUAL_NOISE_DE00)
    errors = (to_root(measured) - to_root(held_out)) / np.sqrt(variance)[:, None] * BAND_WEIGHTS
    axes = principal_axes(errors)[:, :4]
    shapes = (axes * np.sqrt(np.square(errors @ axes).mean(axis=0))).T / BAND_WEIGHTS
    least = float(np.quantile(variance, 0.1))
    ratios = spectral_de00(measured, held_out) / (ErrorModel(shapes, 1.0, least).de00_95(held_out, variance) + 1e-9)
    # These patches did help to choose the hyperparameters, which flatters a small chart.
    allowance = 1 + 10 / len(ratios)
    return ErrorModel(shapes, allowance * float(np.quantile(ratios, 0.95)), least)
