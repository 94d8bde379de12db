"""The chart that teaches the model most: each patch is the one that most lowers the mean variance of all colours."""

import numpy as np
from scipy.linalg import blas
from threadpoolctl import threadpool_limits

from qcd.errors import InputError
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats, Layout, Positions
from qcd.models import charts
from qcd.models.gp.kernel import Sites, usual_kernel
from qcd.models.gp.process import kernel_inputs
from qcd.models.lab_only import usual_spectra
from qcd.models.neugebauer import corners, fit_prior, to_root

# How many colours to choose among. Time and memory grow with its square.
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1600, 3000
# Dot gain makes a step in the highlights count for more than one in the shadows.
_WARP = 0.5
# The share of the kernel's usual noise that a careful chart has.
_NOISE_SHARE = 0.4
# An early choice may be poor beside later ones, so on a chart up to this size each is made again.
_REVISED_PATCHES = 300
# A chart with fewer patches than this for each ink might otherwise get no tint of one.
_PATCHES_TO_INCLUDE_TINTS = 10


def design_chart(inks: Inks, patches: int, ink_limit: float | None = None) -> Layout:
    """Tones in whole percent, whose sum is at most `ink_limit`."""
    coverage = _mixtures(len(inks), int(np.clip(3 * patches, _FEWEST_CANDIDATES, _MOST_CANDIDATES)), ink_limit)
    tones = (100 * (1 - coverage if inks == RGB else coverage)).round()
    return Layout.of(choose_patches(Layout.of(tones, inks), patches, ink_limit).tones, inks)


def choose_patches(layout: Layout, patches: int, ink_limit: float | None = None) -> Layout:
    """The best of a layout's distinct colours, in its own order and with its own ids."""
    if ink_limit is not None and layout.is_rgb:
        raise InputError("an RGB printer's driver sets its own ink limit: give none")
    layout = layout.select(charts.has_tones(layout.tones))
    layout = layout.select(layout.tones.sum(axis=1) <= (ink_limit or np.inf) + 1e-6)
    layout = layout.select(np.sort(charts.distinct(layout.tones)[0]))
    if patches < (fewest := 1 + 2 * len(layout.inks)):
        raise InputError(f"a chart needs at least {fewest} patches: the paper, and a solid and a tint of each ink")
    if patches > (most := min(len(layout), charts.MAX_COLOURS)):
        raise InputError(f"{patches} patches are too many: there are only {most} colours that could teach the model")
    layout = layout.select(charts.spread_out(100 * charts.to_coverage(layout.tones, layout.inks), _MOST_CANDIDATES))
    with threadpool_limits(1):
        return layout.select(
            np.sort(_most_telling(charts.to_coverage(layout.tones, layout.inks), layout.inks, patches))
        )


def _mixtures(inks: int, count: int, ink_limit: float | None) -> Floats:
    """Coverage like that of real work: ramps, solid overprints, and mixtures of at most four inks."""
    ramps = (np.linspace(0, 1, 101 if inks == 1 else 21)[:, None, None] * np.eye(inks)).reshape(-1, inks)
    overprints = corners(inks)[corners(inks).sum(axis=1) <= len(CMYK)]
    random = np.random.default_rng(0)
    # Reaching past both ends leaves an ink out of many mixtures, and solid in some.
    mixed = random.uniform(-0.25, 1.12, (count, inks)).clip(0, 1)
    mixed *= random.random((count, inks)).argsort(axis=1) < len(CMYK)
    coverage = np.vstack([ramps, overprints, mixed])[:count]
    if ink_limit is None:
        return coverage
    excess = (100 * coverage.sum(axis=1, keepdims=True) / ink_limit).clip(1)
    return np.asarray(np.floor(100 * coverage / excess + 1e-6) / 100)


def _most_telling(coverage: Floats, inks: Inks, patches: int) -> Positions:
    """The paper and the solids, or what is nearest to them, are always among these."""
    solids = np.eye(len(inks))
    tints = solids[: len(inks) * (patches < _PATCHES_TO_INCLUDE_TINTS * len(inks))] / 2
    needed = np.vstack([np.zeros(len(inks)), solids, tints])
    fixed = list(dict.fromkeys(np.square(needed[:, None] - coverage).sum(axis=2).argmin(axis=1).tolist()))
    doubt = _Doubt(coverage, inks)
    for patch in fixed:
        doubt.measure(patch)
    for _ in range(patches - len(fixed)):
        doubt.measure(doubt.best())
    if patches <= _REVISED_PATCHES:
        for patch in doubt.measured[len(fixed) :]:
            doubt.forget(patch)
            doubt.measure(doubt.best())
    return np.array(doubt.measured)


class _Doubt:
    """The covariance among all the candidates, given those that are measured. It needs no measured value."""

    def __init__(self, coverage: Floats, inks: Inks) -> None:
        inputs = kernel_inputs(coverage, inks == RGB)
        kernel = usual_kernel(inputs.shape[1], _WARP)
        prior = fit_prior(coverage, to_root(usual_spectra(coverage, inks)))
        sites = Sites(inputs, prior.lightness(coverage))
        self._covariance = np.asfortranarray(kernel.between(sites, sites))
        self._noise = _NOISE_SHARE * (kernel.variance(sites) - self._covariance.diagonal())
        self.measured: list[int] = []

    def best(self) -> int:
        gains = np.einsum("ij,ij->j", self._covariance, self._covariance) / (self._covariance.diagonal() + self._noise)
        gains[self.measured] = -np.inf
        return int(gains.argmax())

    def measure(self, patch: int) -> None:
        self.measured.append(patch)
        self._condition(patch, self._noise[patch])

    def forget(self, patch: int) -> None:
        self.measured.remove(patch)
        # A reading with the opposite noise undoes the first.
        self._condition(patch, -self._noise[patch])

    def _condition(self, patch: int, noise: float) -> None:
        column = self._covariance[:, patch].copy()
        self._covariance = blas.sger(-1 / (column[patch] + noise), column, column, a=self._covariance, overwrite_a=True)
