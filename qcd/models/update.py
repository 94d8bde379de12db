"""A smooth correction to a fully trained model, learned from strips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.errors import InputError
from qcd.inks import Inks
from qcd.layout import Floats, Mask
from qcd.models import charts
from qcd.models.archive import pack, unpack
from qcd.models.base import Prediction, PressModel
from qcd.models.gp.effects import fit_effects
from qcd.models.gp.kernel import invert, matern
from qcd.models.neugebauer import BAND_WEIGHTS, Prior, fit_prior, from_root, principal_axes, to_root
from qcd.models.physics import shifts
from qcd.models.plausibility import MIN_SOLID_DE00, spread
from qcd.models.uncertainty import spectral_de00
from qcd.sheet import Sheet

_MAX_COLOURS = 240
_COMPONENTS = 5
# The ratios of noise to smooth change among which each component chooses.
_NOISE_RATIOS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
# A wild sheet, or a misread patch, is both this many ΔE00 out and this many times as far as is usual.
_WILD_DE00, _WILD_RATIO = 0.75, 2.5
_MISREAD_DE00, _MISREAD_RATIO = 3.0, 6.0
_MAX_MISREADS = 4


class Correction(msgspec.Struct, frozen=True, eq=False):
    """The size of each of the press's usual shifts, and a Gaussian process on what they leave."""

    # A smooth likeness of the base model, from which the shifts take their shapes.
    prior: Prior
    sizes: Floats
    coverage: Floats
    weights: Floats
    # The errors of predicting each colour of the strips from the other colours.
    holdout_mean_de00: float
    holdout_p95_de00: float

    def dump(self) -> bytes:
        return pack(self)

    @classmethod
    def load(cls, data: bytes) -> "Correction":
        return unpack(data, cls)

    def apply(self, coverage: Floats, root: Floats) -> Floats:
        change = shifts(coverage, root, self.prior) @ self.sizes
        change += _kernel(coverage, self.coverage, self.prior) @ self.weights
        # No change of press takes a band to black.
        return np.maximum(root + change, root / 4)


@dataclass(frozen=True, eq=False)
class Corrected:
    base: PressModel
    correction: Correction

    @property
    def inks(self) -> Inks:
        return self.base.inks

    def predict(self, tones: Floats) -> Floats:
        return self._correct(tones, self.base.predict(tones))

    def predict_patches(self, tones: Floats) -> Prediction:
        old = self.base.predict_patches(tones)
        de00_95 = np.maximum(old.de00_95, self.correction.holdout_p95_de00)
        doubt = np.sqrt(old.doubt_de00**2 + de00_95**2 - old.de00_95**2)
        return replace(old, spectra=self._correct(tones, old.spectra), de00_95=de00_95, doubt_de00=doubt)

    def _correct(self, tones: Floats, spectra: Floats) -> Floats:
        coverage, root = charts.blocks(charts.to_coverage(tones, self.inks), 64), charts.blocks(to_root(spectra), 64)
        return from_root(np.vstack(list(map(self.correction.apply, coverage, root))))


@dataclass(frozen=True, eq=False)
class _Colours:
    """Distinct colours, with the base model's root spectra and the shifts there."""

    prior: Prior
    coverage: Floats
    root: Floats
    shifts: Floats

    def only(self, rows: Mask) -> "_Colours":
        return _Colours(self.prior, self.coverage[rows], self.root[rows], self.shifts[rows])

    def de00(self, change: Floats, other: Floats) -> Floats:
        return spectral_de00(from_root(self.root + change), from_root(self.root + other))


def fit_correction(base: PressModel, sheets: Sequence[Sheet]) -> Correction:
    """How the sheets differ from `base`, the last fully trained model. They may be of several layouts."""
    if isinstance(base, Corrected):
        raise TypeError("correct the fully trained model, so that errors cannot pile up")
    sheets = [without_spots(sheet, base) for sheet in sheets if sheet.spectra is not None]
    if not (sheets := [sheet for sheet in sheets if len(sheet)]):
        raise InputError("an update needs a sheet with spectra, printed with the model's inks")
    with threadpool_limits(1):
        colours, changes = _changes(base, sheets)
        changes = changes[~_wild(colours, changes)]
        read = np.asarray(~np.isnan(changes[..., 0]).all(axis=0))
        return _fit_without_misreads(colours.only(read), np.nanmedian(changes[:, read], axis=0))


def without_spots(sheet: Sheet, model: PressModel) -> Sheet:
    """The patches that the model's inks print. A file may give a spot an ink of its own, no tones, or all zeros."""
    sheet = charts.within_inks(sheet, model.inks)
    false_paper = np.asarray(~charts.coverage_of(sheet).any(axis=1))
    if false_paper.any():
        paper = spectra_to_lab(model.predict(sheet.tones[false_paper][:1]))
        false_paper &= delta_e00(sheet.lab, paper) > MIN_SOLID_DE00
    return sheet.select(~false_paper)


def _changes(base: PressModel, sheets: Sequence[Sheet]) -> tuple[_Colours, Floats]:
    """Each sheet's root spectra less the base model's: (sheet, colour, band), NaN where it lacks a colour."""
    pooled = charts.joined(sheets).tones
    first, group = charts.distinct(pooled)
    kept = np.flatnonzero(charts.spread_out(pooled[first], _MAX_COLOURS))
    tones, everywhere = pooled[first[kept]], spread(base.inks)
    coverage, root = charts.to_coverage(tones, base.inks), to_root(base.predict(tones))
    prior = fit_prior(charts.to_coverage(everywhere, base.inks), to_root(base.predict(everywhere)))

    changes = []
    for sheet, groups in zip(sheets, np.split(group, np.cumsum([len(s) for s in sheets])), strict=False):
        matches = groups == kept[:, None]
        if matches.any():
            counts = np.where(matches.any(axis=1), matches.sum(axis=1), np.nan)
            changes.append(matches @ to_root(charts.spectra_of(sheet)) / counts[:, None] - root)
    return _Colours(prior, coverage, root, shifts(coverage, root, prior)), np.array(changes)


def _wild(colours: _Colours, changes: Floats) -> Mask:
    """Sheets far from the median shift, which compares even those that share no colour."""
    if len(changes) < 3:
        return np.zeros(len(changes), bool)
    read = ~np.isnan(changes[..., 0])
    few_bands = slice(5, 30, 4)
    sizes = []
    for change, rows in zip(changes, read, strict=True):
        ways = colours.shifts[rows, few_bands].reshape(-1, colours.shifts.shape[2])
        noise = 0.005**2 * np.eye(ways.shape[1])
        sizes.append(np.linalg.solve(ways.T @ ways + noise, ways.T @ change[rows, few_bands].ravel()))
    usual = np.median(colours.shifts @ np.transpose(sizes), axis=2)
    de00 = np.nanmean(colours.de00(changes, usual), axis=1)
    return np.asarray(de00 > max(_WILD_DE00, _WILD_RATIO * np.median(de00)))


def _fit_without_misreads(colours: _Colours, change: Floats) -> Correction:
    for _ in range(_MAX_MISREADS + 1):
        correction, de00 = _fit(colours, change)
        if de00.max() <= max(_MISREAD_DE00, _MISREAD_RATIO * np.median(de00)):
            break
        # One at a time: a misread drags its neighbours' predictions with it.
        others = np.arange(len(de00)) != de00.argmax()
        colours, change = colours.only(others), change[others]
    return correction


def _kernel(a: Floats, b: Floats, prior: Prior) -> Floats:
    """The covariance of the smooth change, which is smaller for dark colours: they have less light to change."""
    return np.asarray(matern(cdist(a, b) / 0.5) * np.exp(0.5 * (prior.lightness(a)[:, None] + prior.lightness(b))))


def _fit(colours: _Colours, change: Floats) -> tuple[Correction, Floats]:
    """The correction, and each colour's ΔE00 when it is left out."""
    kernel, count = _kernel(colours.coverage, colours.coverage, colours.prior), len(change)
    inverses, log_determinants = map(
        np.array, zip(*(invert(kernel + ratio * np.eye(count)) for ratio in _NOISE_RATIOS), strict=True)
    )
    rest = change
    # The shifts and the noise around them are estimated in turn.
    for _ in range(3):
        axes = BAND_WEIGHTS[:, None] * principal_axes(rest * BAND_WEIGHTS)
        scales = ((inverses @ (rest @ axes)) * (rest @ axes)).mean(axis=1) + 1e-12
        picks = (count * np.log(scales) + log_determinants[:, None]).argmin(axis=0)
        main, scale = axes[:, :_COMPONENTS], scales[picks, np.arange(len(picks))][:_COMPONENTS]
        # The floor stops a handful of patches from being fitted exactly.
        scale = np.maximum(scale, 0.02 * scale.max()) + 0.002**2
        fit = fit_effects(main.T @ colours.shifts, change @ main, list(inverses[picks[:_COMPONENTS]]), scale)
        rest = change - colours.shifts @ fit.sizes

    weights = (inverses @ (rest @ axes))[picks, :, np.arange(len(picks))].T
    errors = weights / inverses.diagonal(axis1=1, axis2=2)[picks].T
    errors[:, :_COMPONENTS] = fit.left_out
    to_bands = np.linalg.inv(axes)
    de00 = colours.de00(change, change - errors @ to_bands)
    figures = float(de00.mean()), float(np.percentile(de00, 95))
    return Correction(colours.prior, fit.sizes, colours.coverage, weights @ to_bands, *figures), de00
