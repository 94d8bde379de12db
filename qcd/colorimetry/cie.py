"""CIE colorimetry for the 2° observer. The only module that imports colour-science."""

import warnings
from functools import cache, lru_cache
from math import radians, tau
from typing import Literal

import numpy as np
from scipy.interpolate import CubicSpline

from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading, Sheet

# The import changes numpy's print options, and warns about plotting libraries that qcd does not use.
with np.printoptions(), warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import colour
    from colour.colorimetry import tristimulus_weighting_factors_ASTME2022
    from colour.difference import delta_E_CIE1976

Illuminant = Literal["A", "D50", "D65"]

_E308_GRID: Floats = np.arange(360.0, 781.0, 10.0)
# CIEDE2000's weighting by hue: the frequency, phase and size of each of its four waves.
_HUE_WAVES = np.array([[1, 2, 3, 4], np.radians([-30, 0, 6, -63]), [-0.17, 0.24, 0.32, -0.20]])
_RMSE_BANDS = slice(2, 33)  # 400 to 700 nm of WAVELENGTHS


@lru_cache(maxsize=32)
def _resampling(source: bytes, target: bytes) -> Floats:
    measured, wanted = np.frombuffer(source), np.frombuffer(target)
    # Repeating the end bands is how ASTM E308 treats a range shorter than its tables.
    spline = CubicSpline(measured, np.eye(len(measured)))
    return np.round(np.asarray(spline(wanted.clip(measured[0], measured[-1]))).T, 12)


def resample(spectra: Floats, wavelengths: Floats, target: Floats = WAVELENGTHS) -> Floats:
    """Spectra on another grid. Bands that both grids have keep their values."""
    return spectra @ _resampling(np.asarray(wavelengths, float).tobytes(), target.tobytes())


@cache
def _e308_weights(illuminant: Illuminant) -> Floats:
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy()
    observer = observer.trim(colour.SpectralShape(360, 780, 1))
    light = colour.SDS_ILLUMINANTS[illuminant].copy().align(observer.shape)
    weights = tristimulus_weighting_factors_ASTME2022(observer, light, colour.SpectralShape(360, 780, 10))
    return np.asarray(weights / 100, float)


@lru_cache(maxsize=32)
def _weights(wavelengths: bytes, illuminant: Illuminant) -> Floats:
    return np.asarray(_resampling(wavelengths, _E308_GRID.tobytes()) @ _e308_weights(illuminant))


@cache
def _white_xy(illuminant: Illuminant) -> Floats:
    # The weights' own sums, so that a perfect white is exactly neutral.
    return np.asarray(colour.XYZ_to_xy(_e308_weights(illuminant).sum(axis=0)), float)


def spectra_to_xyz(spectra: Floats, wavelengths: Floats = WAVELENGTHS, illuminant: Illuminant = "D50") -> Floats:
    """XYZ with Y on 0-1, by ASTM E308 weights."""
    return spectra @ _weights(np.asarray(wavelengths, float).tobytes(), illuminant)


def xyz_to_lab(xyz: Floats, illuminant: Illuminant = "D50") -> Floats:
    return np.asarray(colour.XYZ_to_Lab(xyz, _white_xy(illuminant)), float)


def lab_to_xyz(lab: Floats) -> Floats:
    return np.asarray(colour.Lab_to_XYZ(lab, _white_xy("D50")), float)


def spectra_to_lab(spectra: Floats, wavelengths: Floats = WAVELENGTHS, illuminant: Illuminant = "D50") -> Floats:
    return xyz_to_lab(spectra_to_xyz(spectra, wavelengths, illuminant), illuminant)


def lab_to_srgb(lab: Floats) -> Floats:
    """sRGB on 0-255, clipped: for swatches only."""
    return np.asarray(colour.XYZ_to_sRGB(lab_to_xyz(lab), _white_xy("D50")).clip(0, 1) * 255, float)


def delta_e00(lab: Floats, other: Floats) -> Floats:
    """CIEDE2000 (ISO/CIE 11664-6) of Lab (..., 3), which broadcast.

    The tests hold it to colour-science's, whose fixed cost for each call was a third of the time to judge a strip.
    """
    (l1, a1, b1), (l2, a2, b2) = _components(lab), _components(other)
    stretch = 1.5 - 0.5 * _saturation((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2)
    a1, a2 = stretch * a1, stretch * a2
    c1, c2 = np.hypot(a1, b1), np.hypot(a2, b2)
    h1, h2 = np.arctan2(b1, a1) % tau, np.arctan2(b2, a2) % tau
    # The shorter way round.
    turn = h2 - h1 - tau * np.rint((h2 - h1) / tau)
    chroma, hue, light = (c1 + c2) / 2, (h1 + turn / 2) % tau, ((l1 + l2) / 2 - 50) ** 2
    by_hue = 1 + np.cos(hue[..., None] * _HUE_WAVES[0] + _HUE_WAVES[1]) @ _HUE_WAVES[2]
    dl = (l2 - l1) / (1 + 0.015 * light / np.sqrt(20 + light))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(c1 * c2) * np.sin(turn / 2) / (1 + 0.015 * chroma * by_hue)
    in_blue = np.sin(radians(60) * np.exp(-(((hue - radians(275)) / radians(25)) ** 2)))
    return np.asarray(np.sqrt(dl * dl + dc * dc + dh * dh - 2 * _saturation(chroma) * in_blue * dc * dh))


def _components(lab: Floats) -> tuple[Floats, Floats, Floats]:
    values = np.asarray(lab, float)
    return values[..., 0], values[..., 1], values[..., 2]


def _saturation(chroma: Floats) -> Floats:
    power = chroma**7
    return np.sqrt(power / (power + 25.0**7))


def delta_eab(lab: Floats, other: Floats) -> Floats:
    return np.asarray(delta_E_CIE1976(lab, other), float)


def rmse(spectra: Floats, other: Floats) -> Floats:
    """Each patch's RMSE over the 31 bands from 400 to 700 nm, of spectra on WAVELENGTHS."""
    return np.asarray(np.sqrt(np.square((spectra - other)[..., _RMSE_BANDS]).mean(axis=-1)))


def reading_lab(reading: Reading) -> Floats | None:
    """Lab from the spectra wherever there are any: a file's own Lab may be for another observer."""
    if reading.spectra is None or reading.wavelengths is None:
        return reading.lab
    return spectra_to_lab(reading.spectra, reading.wavelengths)


def to_sheet(reading: Reading) -> Sheet:
    """The sheet of a reading that has nominal CMYK and measurements."""
    layout, lab = reading.layout, reading_lab(reading)
    assert layout is not None and lab is not None
    if reading.spectra is None or reading.wavelengths is None:
        return Sheet(layout, lab, None)
    return Sheet(layout, lab, resample(reading.spectra, reading.wavelengths))
