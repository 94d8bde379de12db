"""The Gaussian process learner, on the principal components of the prior's residual."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.linalg import cholesky, solve_triangular

from qcd.layout import Floats
from qcd.models.charts import blocks, corners_first
from qcd.models.gp.effects import EffectFit, fit_effects
from qcd.models.gp.kernel import Kernel, Reals, Sites, Tuner, invert, tone_weights
from qcd.models.neugebauer import Prior

# The first component is mostly lightness, and is noisier than the others, which carry hue.
_LIGHTNESS, _HUES = slice(0, 1), slice(1, None)
_TUNED_COMPONENTS = 3
_EFFECT_COMPONENTS = 6

_CURVE_STEPS: Floats = np.linspace(0, 1, 21)
_TOTAL_INK_STEPS: Floats = np.linspace(1.15, 3.95, 9)


@dataclass(frozen=True)
class Effort:
    """How many patches tune the kernels, and how many trials one kernel and then each of two get."""

    patches: int
    shared_trials: int
    own_trials: int


THOROUGH = Effort(700, 6, 14)
QUICK = Effort(250, 10, 0)


def _curve_shapes() -> Floats:
    """Likely departures from a two-number dot gain curve: a smooth bend and small kinks, none at the ends."""
    tone = _CURVE_STEPS[1:-1, None]
    kinks = np.minimum(tone, tone.T) - tone * tone.T
    bend = np.exp(-8 * (tone - tone.T) ** 2) * 4 * np.sqrt(tone * (1 - tone) * tone.T * (1 - tone.T))
    return np.pad(np.linalg.cholesky(0.0008 * kinks + 0.0002 * bend), ((1, 1), (0, 0)))


def _dot_changes(coverage: Floats) -> Floats:
    """Ways in which each ink's dots may differ from the prior's: (ink, patch, way)."""
    # Presses lay less of each ink, or limit it, as the total grows.
    heavy = 0.015 * np.exp(-8 * (coverage.sum(axis=1, keepdims=True) - _TOTAL_INK_STEPS) ** 2)
    changes = []
    for ink in range(coverage.shape[1]):
        tone, others = coverage[:, ink, None], np.delete(coverage, ink, axis=1)
        curve = tone_weights(tone[:, 0], _CURVE_STEPS) @ _curve_shapes()
        # An ink spreads and traps differently on top of the others.
        beneath = 0.008 * np.c_[others - 0.5, 4 * others * (1 - others) - 0.5]
        gain = 4 * tone * (1 - tone)
        changes.append(np.c_[curve, gain * beneath, gain * (1 - 2 * tone) * beneath, tone * beneath, tone * heavy])
    return np.array(changes)


class GaussianProcess(msgspec.Struct, frozen=True, eq=False, tag=True, dict=True):
    prior: Prior
    # From a root spectrum to the components.
    axes: Floats
    coverage: Floats
    dot_sizes: Floats
    lightness_kernel: Kernel
    hue_kernel: Kernel
    weights: Floats

    def predict(self, coverage: Floats) -> Floats:
        known, wanted = self._known, self._sites(coverage)
        lightness = self.lightness_kernel.between(wanted, known) @ self.weights[:, _LIGHTNESS]
        hues = self.hue_kernel.between(wanted, known) @ self.weights[:, _HUES]
        return np.hstack([lightness, hues]) + _dot_effect(self.prior, coverage, self.dot_sizes) @ self.axes

    def variance(self, coverage: Floats) -> tuple[Floats, Floats]:
        """Of a new measurement, and the part of that which is its own noise, up to one factor for the whole model."""
        variances, noises = [], []
        for block in blocks(coverage):
            wanted = self._sites(block)
            cross = self.hue_kernel.between(wanted, self._known).T
            explained = solve_triangular(self._factor, cross, lower=True, overwrite_b=True, check_finite=False)
            variances.append(self.hue_kernel.variance(wanted) - np.square(explained).sum(axis=0, dtype=float))
            noises.append(self.hue_kernel.noise(wanted))
        noise = np.concatenate(noises)
        return np.maximum(np.concatenate(variances), noise), noise

    @cached_property
    def _known(self) -> Sites:
        return self._sites(self.coverage)

    @cached_property
    def _factor(self) -> Reals:
        """In single precision, and at most 25 MB. Keeping it makes a new layout twenty times as quick."""
        covariance = self.hue_kernel.covariance(self._known)
        return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))

    def _sites(self, coverage: Floats) -> Sites:
        return Sites(coverage, self.prior.lightness(coverage))


def _dot_effect(prior: Prior, coverage: Floats, sizes: Floats) -> Floats:
    growth = _dot_changes(coverage) @ sizes.reshape(coverage.shape[1], -1, 1)
    return np.asarray((prior.slopes(coverage) * growth).sum(axis=0))


@dataclass(frozen=True, eq=False)
class ProcessFit:
    process: GaussianProcess
    # For each training patch, the prediction from all the others, and its variance.
    left_out: Floats
    variance: Floats


def fit_process(coverage: Floats, targets: Floats, prior: Prior, axes: Floats, seed: int, effort: Effort) -> ProcessFit:
    lightness = prior.lightness(coverage)
    slopes = prior.slopes(coverage) @ axes[:, :_EFFECT_COMPONENTS]
    effects = np.concatenate(slopes[..., None] * _dot_changes(coverage)[:, :, None], axis=2)
    sample = corners_first(coverage, seed)[: effort.patches]
    kernels = _tune(coverage[sample], lightness[sample], targets[sample], effects[sample], effort)

    sites = Sites(coverage, lightness)
    inverses = [invert(kernel.covariance(sites))[0] for kernel in kernels]
    dots = _fit_dots(effects, targets, inverses[0], inverses[-1])
    rest = targets - _dot_effect(prior, coverage, dots.sizes) @ axes
    weights = np.hstack([inverses[0] @ rest[:, _LIGHTNESS], inverses[-1] @ rest[:, _HUES]])
    variance = 1 / inverses[-1].diagonal()
    errors = np.hstack([dots.left_out, weights[:, _EFFECT_COMPONENTS:] * variance[:, None]])
    process = GaussianProcess(prior, axes, coverage, dots.sizes, kernels[0], kernels[-1], weights)
    return ProcessFit(process, targets - errors, variance)


def _tune(coverage: Floats, lightness: Floats, targets: Floats, effects: Floats, effort: Effort) -> list[Kernel]:
    """Kernels for lightness and for hues, or one for both."""
    tuner = Tuner(coverage, lightness)
    shared = tuner.search(targets[:, :_TUNED_COMPONENTS], effort.shared_trials)
    if not effort.own_trials:
        return [tuner.kernel(shared)]
    inverse, _ = invert(tuner.kernel(shared).covariance(Sites(coverage, lightness)))
    sizes = _fit_dots(effects, targets, inverse, inverse).sizes
    rest = targets[:, :_TUNED_COMPONENTS] - effects[:, :_TUNED_COMPONENTS] @ sizes
    return [tuner.kernel(tuner.search(rest[:, part], effort.own_trials, shared)) for part in (_LIGHTNESS, _HUES)]


def _fit_dots(effects: Floats, targets: Floats, lightness_inverse: Floats, hue_inverse: Floats) -> EffectFit:
    inverses = [lightness_inverse] + [hue_inverse] * (_EFFECT_COMPONENTS - 1)
    main = targets[:, :_EFFECT_COMPONENTS]
    scales = np.array([column @ inverse @ column for column, inverse in zip(main.T, inverses, strict=True)])
    return fit_effects(effects, main, inverses, scales / len(main) + 1e-10)
