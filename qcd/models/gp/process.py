"""The Gaussian process learner, on the principal components of the prior's residual."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.linalg import cholesky, solve_triangular

from qcd.layout import Floats, Positions
from qcd.models.charts import blocks, corners_first
from qcd.models.gp.effects import Weighing, fit_effects, weigh_effects
from qcd.models.gp.kernel import AtSteps, Kernel, Reals, Sites, Tuner, invert
from qcd.models.gp.ways import departure, usual_ground, ways
from qcd.models.neugebauer import Prior

# The first component, which is often mostly lightness, is larger and noisier than the others.
_LIGHTNESS, _HUES = slice(0, 1), slice(1, None)
_TUNED_COMPONENTS = 3
_EFFECT_COMPONENTS = 6


@dataclass(frozen=True)
class Effort:
    """How many patches tune the kernels, and how many trials one kernel and then each of two get."""

    patches: int
    shared_trials: int
    own_trials: int


THOROUGH = Effort(450, 6, 12)
# The physics says little of what an RGB printer's driver does, so more rests on the kernels.
EXHAUSTIVE = Effort(1000, 8, 20)
QUICK = Effort(250, 6, 0)


class GaussianProcess(msgspec.Struct, frozen=True, eq=False, tag=True, dict=True):
    prior: Prior
    # From a root spectrum to the components.
    axes: Floats
    coverage: Floats
    sizes: Floats = msgspec.field(name="dot_sizes")
    lightness_kernel: Kernel
    hue_kernel: Kernel
    weights: Floats
    # These defaults are what a model of format 1 means.
    rgb: bool = False
    ground: float = 0.5

    def predict(self, coverage: Floats) -> Floats:
        wanted = self._sites(coverage)
        return self._targets(coverage, wanted, self.hue_kernel.between(wanted, self._known, self._at_steps[1]))

    def predict_with_variance(self, coverage: Floats) -> tuple[Floats, Floats, Floats]:
        """The targets, a new measurement's variance, and the part of that which is the measurement's own noise.

        The last two hold up to one factor for the whole model.
        """
        wanted = self._sites(coverage)
        cross = self.hue_kernel.between(wanted, self._known, self._at_steps[1])
        targets = self._targets(coverage, wanted, cross)
        explained = solve_triangular(self._factor, cross.T, lower=True, overwrite_b=True, check_finite=False)
        variance = self.hue_kernel.variance(wanted) - np.square(explained, out=explained).sum(axis=0, dtype=float)
        noise = self.hue_kernel.noise(wanted).astype(float)
        return targets, np.maximum(variance, noise), noise

    def _targets(self, coverage: Floats, wanted: Sites, hue_cross: Reals) -> Floats:
        lightness_cross = self.lightness_kernel.between(wanted, self._known, self._at_steps[0])
        smooth = np.hstack([lightness_cross @ self.weights[:, _LIGHTNESS], hue_cross @ self.weights[:, _HUES]])
        return smooth + departure(self.prior, coverage, self.ground, self.sizes) @ self.axes

    @cached_property
    def _known(self) -> Sites:
        return self._sites(self.coverage)

    @cached_property
    def _at_steps(self) -> list[AtSteps]:
        return [kernel.at_steps(self._known) for kernel in (self.lightness_kernel, self.hue_kernel)]

    @cached_property
    def _factor(self) -> Reals:
        """The known patches' Cholesky factor, at most 25 MB. Making it takes longer than any one prediction."""
        covariance = self.hue_kernel.covariance(self._known, self._at_steps[1])
        return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))

    def _sites(self, coverage: Floats) -> Sites:
        return _sites(coverage, self.prior, self.rgb)


@dataclass(frozen=True, eq=False)
class ProcessFit:
    process: GaussianProcess
    # For each training patch, the prediction from all the others, and its variance.
    left_out: Floats
    variance: Floats


def kernel_inputs(coverage: Floats, rgb: bool) -> Floats:
    """An RGB printer's driver changes inks towards the greys, so the distance from them is an input too."""
    return np.c_[coverage, np.ptp(coverage, axis=1)] if rgb else coverage


def _sites(coverage: Floats, prior: Prior, rgb: bool) -> Sites:
    return Sites(kernel_inputs(coverage, rgb), prior.lightness(coverage))


def fit_process(
    coverage: Floats, targets: Floats, prior: Prior, axes: Floats, seed: int, effort: Effort, rgb: bool = False
) -> ProcessFit:
    lightness, inputs, ground = prior.lightness(coverage), kernel_inputs(coverage, rgb), usual_ground(coverage)
    known = list(ways(prior, coverage, ground))
    main = axes[:, :_EFFECT_COMPONENTS]
    effects = np.concatenate([(way.direction @ main)[..., None] * way.shapes[:, None] for way in known], axis=2)
    kinds = np.concatenate([np.full(way.shapes.shape[1], way.kind) for way in known])
    sample = corners_first(coverage, seed)[: effort.patches]
    tuner = Tuner(inputs[sample], lightness[sample])
    kernels, spreads, scales = _tune(tuner, targets[sample, :_EFFECT_COMPONENTS], effects[sample], kinds, effort)

    sites = Sites(inputs, lightness)
    inverses = [invert(kernel.covariance(sites))[0] for kernel in kernels]
    fit = fit_effects(effects * spreads, targets[:, :_EFFECT_COMPONENTS], _by_component(inverses), scales)
    sizes = fit.sizes * spreads
    rest = targets - departure(prior, coverage, ground, sizes) @ axes
    weights = np.hstack([inverses[0] @ rest[:, _LIGHTNESS], inverses[-1] @ rest[:, _HUES]])
    variance = 1 / inverses[-1].diagonal()
    errors = np.hstack([fit.left_out, weights[:, _EFFECT_COMPONENTS:] * variance[:, None]])
    process = GaussianProcess(prior, axes, coverage, sizes, kernels[0], kernels[-1], weights, rgb, ground)
    return ProcessFit(process, targets - errors, variance)


def _by_component(inverses: list[Floats]) -> list[Floats]:
    return [inverses[0]] + [inverses[-1]] * (_EFFECT_COMPONENTS - 1)


def _tune(
    tuner: Tuner, targets: Floats, effects: Floats, kinds: Positions, effort: Effort
) -> tuple[list[Kernel], Floats, Floats]:
    """Kernels for lightness and for hues, or one for both; how large each effect may be; each component's scale."""

    def weighed(points: list[Floats], last: Weighing | None) -> Weighing:
        inverses = [invert(tuner.kernel(point).covariance(tuner.sites))[0] for point in points]
        return weigh_effects(effects, kinds, targets, _by_component(inverses), last)

    weighing = weighed([np.zeros(tuner.size)], None)
    points = [tuner.search(weighing.rest[:, :_TUNED_COMPONENTS], effort.shared_trials)]
    weighing = weighed(points, weighing)
    if effort.own_trials:
        rest = weighing.rest[:, :_TUNED_COMPONENTS]
        points = [tuner.search(rest[:, part], effort.own_trials, points[0]) for part in (_LIGHTNESS, _HUES)]
        weighing = weighed(points, weighing)
    return [tuner.kernel(point) for point in points], weighing.spreads[kinds], weighing.scales


class PlainProcess:
    """One roughly tuned kernel and no effects: a fifth of the work, and enough to tell a misread patch."""

    def __init__(self, coverage: Floats, targets: Floats, prior: Prior, seed: int, rgb: bool) -> None:
        self._targets, self._prior, self._rgb = targets, prior, rgb
        sample = corners_first(coverage, seed)[: QUICK.patches]
        tuner = Tuner(kernel_inputs(coverage[sample], rgb), prior.lightness(coverage[sample]))
        self._kernel = tuner.kernel(tuner.search(targets[sample, :_TUNED_COMPONENTS, None], QUICK.shared_trials))
        self._known = _sites(coverage, prior, rgb)
        self._inverse = invert(self._kernel.covariance(self._known))[0]
        self._weights = self._inverse @ targets

    def left_out(self) -> tuple[Floats, Floats]:
        """Each known patch as the others predict it, and that prediction's variance."""
        variance = 1 / self._inverse.diagonal()
        return self._targets - self._weights * variance[:, None], variance

    def predict(self, coverage: Floats) -> tuple[Floats, Floats]:
        targets, variances = [], []
        for block in blocks(coverage):
            wanted = _sites(block, self._prior, self._rgb)
            cross = self._kernel.between(wanted, self._known)
            targets.append(cross @ self._weights)
            left = self._kernel.variance(wanted) - (cross @ self._inverse * cross).sum(axis=1)
            variances.append(np.maximum(left, self._kernel.noise(wanted)))
        return np.vstack(targets), np.concatenate(variances)
