"""Likely spectra for a chart or an aim that gives only Lab."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from qcd.colorimetry.cie import lab_to_xyz, spectra_to_xyz
from qcd.inks import CMYK, RGB, Inks
from qcd.layout import Floats
from qcd.models import charts
from qcd.models.neugebauer import fit_prior, from_root, to_root
from qcd.sheet import WAVELENGTHS, Sheet

_KNOTS = np.arange(380.0, 741.0, 20.0)
# fmt: off
# The density above its paper of a usual solid of each process ink, every 20 nm.
_USUAL_INKS = {
    "C": (0.7, 0.4, 0.3, 0.15, 0.1, 0.1, 0.15, 0.25, 0.45, 0.8, 1.15, 1.35, 1.4, 1.4, 1.25, 1.25, 1.35, 1.35, 1.35),
    "M": (0.5, 0.6, 0.65, 0.65, 0.7, 0.9, 1.1, 1.4, 1.55, 1.65, 1.3, 0.35, 0.08, 0.04, 0.03, 0.03, 0.03, 0.03, 0.03),
    "Y": (0.8, 1.0, 1.25, 1.4, 1.3, 1.1, 0.4, 0.08, 0.03, 0.02, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01),
    "K": (1.65,) * 19,
}
# fmt: on
# Paper absorbs towards the ultraviolet.
_USUAL_PAPER: Floats = np.interp(WAVELENGTHS, (380, 400, 420), (0.5, 0.65, 0.88))
_SURFACE = 0.01
# (band, 3)
TO_XYZ = spectra_to_xyz(np.eye(len(WAVELENGTHS)))
# Three smooth ways to change a spectrum: in the blue, the green and the red.
_BLUE, _RED = 1 / (1 + np.exp((WAVELENGTHS - 490) / 14)), 1 / (1 + np.exp((585 - WAVELENGTHS) / 14))
_THIRDS = np.array([_BLUE, 1 - _BLUE - _RED, _RED])
_NEWTON_STEPS = 30
_PRIOR_PATCHES = 400


def usual_spectra(coverage: Floats, inks: Inks) -> Floats:
    """As an ordinary coated sheet would print. An ink that is none of the process four is taken as a grey."""
    grey = (1.0,) * len(_KNOTS)
    densities = [_USUAL_INKS.get(ink, grey) for ink in (CMYK[:3] if inks == RGB else inks)]
    solids = 10 ** (-PchipInterpolator(_KNOTS, densities, axis=1)(WAVELENGTHS) / 2)
    printed = coverage + 0.2 * coverage * (1 - coverage)
    return np.asarray(_SURFACE + _USUAL_PAPER * (1 - printed[..., None] * (1 - solids)).prod(axis=1) ** 2)


def with_spectra(chart: Sheet) -> Sheet:
    """The chart itself if it has spectra. If not, with spectra that have exactly its Lab and mix as inks do."""
    if chart.spectra is not None:
        return chart
    coverage, xyz = charts.coverage_of(chart), lab_to_xyz(chart.lab).clip(1e-4)
    guess = usual_spectra(coverage, chart.layout.inks)
    # Each round takes the inks' shapes from the last one's spectra.
    some = charts.spread_out(100 * coverage, _PRIOR_PATCHES)
    for _ in range(2):
        prior = fit_prior(coverage[some], to_root(_matched(guess[some], xyz[some])))
        guess = from_root(prior.root(coverage)).clip(1e-3)
    return Sheet(chart.layout, chart.lab, _matched(guess, xyz))


def _matched(spectra: Floats, xyz: Floats) -> Floats:
    """Each spectrum changed smoothly, in density, until it has this XYZ."""
    for _ in range(_NEWTON_STEPS):
        now = spectra @ TO_XYZ
        wanted = np.log(xyz / now)
        if np.abs(wanted).max() < 1e-10:
            break
        slopes = (spectra[:, None] * _THIRDS) @ TO_XYZ / now[:, None]
        steps = np.linalg.solve(slopes.swapaxes(1, 2), wanted[..., None])[..., 0]
        spectra = spectra * np.exp(steps.clip(-1, 1) @ _THIRDS)
    return spectra
