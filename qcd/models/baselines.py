"""The four models with which the paper compares SESP."""

import warnings

import numpy as np
from scipy.optimize import least_squares
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from qcd.layout import Floats
from qcd.models.base import Progress
from qcd.models.charts import coverage_of, is_corner, spectra_of, to_coverage
from qcd.models.estimator import SpectralEstimator
from qcd.models.neugebauer import BAND_WEIGHTS, demichel, fit_prior, from_root, printed_coverage, to_root
from qcd.models.paper.swarm import minimise
from qcd.sheet import Sheet

_YULE_NIELSEN_N = 1.7
# Fresnel reflectance of a surface of refractive index 1.5: to light at 45°, and to diffuse light from within.
_OUTER_REFLECTANCE, _INNER_REFLECTANCE = 0.05, 0.6


class _Halftone(SpectralEstimator):
    """A mixing law on the measured primaries, with a fitted dot gain curve for each ink."""

    def _fit(self, chart: Sheet, progress: Progress) -> None:
        coverage, spectra = coverage_of(chart), spectra_of(chart)
        primaries = from_root(fit_prior(coverage, to_root(spectra)).primaries)
        corners = is_corner(coverage)
        primaries[demichel(coverage[corners]).argmax(axis=1)] = spectra[corners]
        self.primaries_ = primaries.clip(1e-6)

        def misfit(gains: Floats) -> Floats:
            return ((self._with_gains(coverage, gains) - spectra) * BAND_WEIGHTS).ravel()

        self.gains_ = least_squares(misfit, np.zeros(2 * len(self.inks))).x

    def _predict(self, tones: Floats) -> Floats:
        coverage = to_coverage(tones, self.inks)
        return self._with_gains(coverage, self.gains_)

    def _with_gains(self, coverage: Floats, gains: Floats) -> Floats:
        return self._mix(demichel(printed_coverage(coverage, gains.reshape(2, -1)).clip(0, 1)))

    def _mix(self, areas: Floats) -> Floats:
        raise NotImplementedError


class YuleNielsen(_Halftone):
    def _mix(self, areas: Floats) -> Floats:
        return np.asarray((areas @ self.primaries_ ** (1 / _YULE_NIELSEN_N)) ** _YULE_NIELSEN_N)


class ClapperYule(_Halftone):
    """For 45°/0° geometry, in which no specular light reaches the instrument."""

    def _mix(self, areas: Floats) -> Floats:
        passes = (1 - _OUTER_REFLECTANCE) * (1 - _INNER_REFLECTANCE)
        # Beneath the surface: the paper's reflectance times the square of each primary's transmittance.
        inner = self.primaries_ / (passes + _INNER_REFLECTANCE * self.primaries_)
        return np.asarray(passes * (areas @ np.sqrt(inner)) ** 2 / (1 - _INNER_REFLECTANCE * areas @ inner))


def _back_propagate(network: MLPRegressor, inputs: Floats, targets: Floats, iterations: int) -> MLPRegressor:
    with warnings.catch_warnings():
        # The number of iterations is the stopping rule.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return network.set_params(max_iter=iterations).fit(inputs, targets)


def _network(layers: tuple[int, ...], seed: int) -> MLPRegressor:
    return MLPRegressor(
        hidden_layer_sizes=layers,
        activation="tanh",
        solver="lbfgs",
        alpha=1e-3,
        tol=0,
        warm_start=True,
        random_state=seed,
    )


class AnnBp(SpectralEstimator):
    """Tones to reflectance through one hidden layer of 20 neurons, trained by L-BFGS on back-propagated gradients."""

    def _fit(self, chart: Sheet, progress: Progress) -> None:
        coverage, spectra = coverage_of(chart), spectra_of(chart)
        self.mean_, self.scale_ = spectra.mean(axis=0), spectra.std() + 1e-12
        targets = (spectra - self.mean_) / self.scale_
        self.network_ = _back_propagate(_network((20,), self.random_state), 2 * coverage - 1, targets, 3000)

    def _predict(self, tones: Floats) -> Floats:
        coverage = to_coverage(tones, self.inks)
        return np.asarray(self.network_.predict(2 * coverage - 1) * self.scale_ + self.mean_).clip(0)


class PcaIpsoDnn(SpectralEstimator):
    """Demichel areas to principal components, through a network whose first weights a particle swarm finds."""

    def _fit(self, chart: Sheet, progress: Progress) -> None:
        coverage, spectra = coverage_of(chart), spectra_of(chart)
        self.components_, self.scale_ = (
            PCA(min(10, len(spectra)), svd_solver="full").fit(spectra),
            spectra.std() + 1e-12,
        )
        areas, targets = demichel(coverage), self.components_.transform(spectra) / self.scale_
        self.network_ = _back_propagate(_network((20, 50, 30), self.random_state), areas, targets, 1)
        arrays = [*self.network_.coefs_, *self.network_.intercepts_]
        ends = np.cumsum([array.size for array in arrays])

        def error_with(weights: Floats) -> float:
            for array, part in zip(arrays, np.split(weights, ends[:-1]), strict=True):
                array[...] = part.reshape(array.shape)
            return float(np.square(self.network_.predict(areas) - targets).mean())

        error_with(minimise(error_with, int(ends[-1]), reach=0.3, seed=self.random_state))
        _back_propagate(self.network_, areas, targets, 2000)

    def _predict(self, tones: Floats) -> Floats:
        coverage = to_coverage(tones, self.inks)
        scores = self.network_.predict(demichel(coverage)) * self.scale_
        return np.asarray(self.components_.inverse_transform(scores)).clip(0)
