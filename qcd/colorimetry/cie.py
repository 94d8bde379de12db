"""CIE colorimetry for the 2° observer. The only module that imports colour-science.

It gives the observer, the illuminants, the ASTM weights and sRGB. Lab and ΔE are written out here, and the tests hold
them to colour-science's, whose fixed cost for each call was half the time that it takes to judge a strip.
"""

import warnings
from functools import cache, lru_cache
from math import pi, radians, tau
from types import ModuleType
from typing import Literal

import numpy as np

from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading, Sheet

Illuminant = Literal["A", "D50", "D65"]

_E308_GRID: Floats = np.arange(360.0, 781.0, 10.0)
# CIEDE2000's weighting by hue: the frequency, phase and size of each of its four waves.
_HUE_FREQUENCIES, _HUE_PHASES = np.arange(1.0, 5.0), np.radians([-30, 0, 6, -63])
_HUE_SIZES = np.array([-0.17, 0.24, 0.32, -0.20])
_RMSE_WEIGHTS = ((WAVELENGTHS >= 400) & (WAVELENGTHS <= 700)) / 31
# From the cube roots of X, Y and Z relative to white, to L* + 16, a* and b*.
TO_LAB: Floats = np.array([[0.0, 500, 0], [116, -500, 200], [0, 0, -200]])
FROM_LAB: Floats = np.linalg.inv(TO_LAB).astype(float)
L_OFFSET: Floats = np.array([16.0, 0, 0])
# Below this cube root, CIELAB follows a straight line.
_KNEE = 6 / 29
_EACH_AXIS = np.ones(3)


@cache
def _colour() -> ModuleType:
    """colour-science takes half a second to import, which a command that reads no spectra need not wait for."""
    # The import changes numpy's print options, and warns about plotting libraries that qcd does not use.
    with np.printoptions(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import colour
    return colour


@lru_cache(maxsize=32)
def _resampling(source: bytes, target: bytes) -> Floats:
    from scipy.interpolate import CubicSpline  # slow to import, like colour-science

    measured, wanted = np.frombuffer(source), np.frombuffer(target)
    # Repeating the end bands is how ASTM E308 treats a range shorter than its tables.
    spline = CubicSpline(measured, np.eye(len(measured)))
    return np.round(np.asarray(spline(wanted.clip(measured[0], measured[-1]))).T, 12)


def resample(spectra: Floats, wavelengths: Floats, target: Floats = WAVELENGTHS) -> Floats:
    """Spectra on another grid. Bands that both grids have keep their values."""
    return spectra @ _resampling(np.asarray(wavelengths, float).tobytes(), target.tobytes())


@cache
def _e308_weights(illuminant: Illuminant) -> Floats:
    colour = _colour()
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy()
    observer = observer.trim(colour.SpectralShape(360, 780, 1))
    light = colour.SDS_ILLUMINANTS[illuminant].copy().align(observer.shape)
    grid = colour.SpectralShape(360, 780, 10)
    weights = colour.colorimetry.tristimulus_weighting_factors_ASTME2022(observer, light, grid)
    return np.asarray(weights / 100, float)


@lru_cache(maxsize=32)
def _weights(wavelengths: bytes, illuminant: Illuminant) -> Floats:
    return np.asarray(_resampling(wavelengths, _E308_GRID.tobytes()) @ _e308_weights(illuminant))


@cache
def _white(illuminant: Illuminant) -> Floats:
    # The weights' own sums, so that a perfect white is exactly neutral.
    sums = _e308_weights(illuminant).sum(axis=0)
    return np.asarray(sums / sums[1])


def spectra_to_xyz(spectra: Floats, wavelengths: Floats = WAVELENGTHS, illuminant: Illuminant = "D50") -> Floats:
    """XYZ with Y on 0-1, by ASTM E308 weights."""
    return spectra @ _weights(np.asarray(wavelengths, float).tobytes(), illuminant)


def xyz_to_lab(xyz: Floats, illuminant: Illuminant = "D50") -> Floats:
    relative = xyz / _white(illuminant)
    roots = np.where(relative > _KNEE**3, np.cbrt(relative), relative / (3 * _KNEE**2) + 4 / 29)
    x, y, z = roots[..., 0], roots[..., 1], roots[..., 2]
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def lab_to_xyz(lab: Floats) -> Floats:
    roots = (lab + L_OFFSET) @ FROM_LAB
    return np.asarray(_white("D50") * np.where(roots > _KNEE, roots * roots * roots, 3 * _KNEE**2 * (roots - 4 / 29)))


def spectra_to_lab(spectra: Floats, wavelengths: Floats = WAVELENGTHS, illuminant: Illuminant = "D50") -> Floats:
    return xyz_to_lab(spectra_to_xyz(spectra, wavelengths, illuminant), illuminant)


def lab_to_srgb(lab: Floats) -> Floats:
    """sRGB on 0-255, clipped: for swatches only."""
    white = _colour().XYZ_to_xy(_white("D50"))
    return np.asarray(_colour().XYZ_to_sRGB(lab_to_xyz(lab), white).clip(0, 1) * 255, float)


def delta_e00(lab: Floats, other: Floats) -> Floats:
    """CIEDE2000 (ISO/CIE 11664-6) of Lab (..., 3), which broadcast."""
    pair = np.empty((2, *np.broadcast(lab, other).shape))
    pair[0], pair[1] = lab, other
    light, a, b = pair[..., 0], pair[..., 1], pair[..., 2]
    b_squared = b * b
    plain = np.sqrt(a * a + b_squared)
    a = a * (1.5 - 0.5 * _saturation(0.5 * (plain[0] + plain[1])))
    chromas, hues = np.sqrt(a * a + b_squared), np.arctan2(b, a) % tau
    l1, l2, c1, c2, h1, h2 = light[0], light[1], chromas[0], chromas[1], hues[0], hues[1]
    # Half of the shorter way round.
    turn = 0.5 * (h2 - h1)
    turn = turn - pi * np.rint(turn / pi)
    chroma, hue, off_grey = 0.5 * (c1 + c2), (h1 + turn) % tau, np.square(0.5 * (l1 + l2) - 50.0)
    by_hue = 1.0 + np.cos(hue[..., None] * _HUE_FREQUENCIES + _HUE_PHASES) @ _HUE_SIZES
    dl = (l2 - l1) / (1.0 + 0.015 * off_grey / np.sqrt(20.0 + off_grey))
    dc = (c2 - c1) / (1.0 + 0.045 * chroma)
    dh = np.sqrt(c1 * c2) * np.sin(turn) / (0.5 + 0.0075 * chroma * by_hue)
    in_blue = np.sin(radians(60) * np.exp(np.square(hue - radians(275)) / -(radians(25) ** 2)))
    return np.asarray(np.sqrt(dl * dl + dc * dc + dh * (dh - 2.0 * _saturation(chroma) * in_blue * dc)))


def _saturation(chroma: Floats) -> Floats:
    power = chroma**7.0
    return np.sqrt(power / (power + 25.0**7))


def lengths(differences: Floats) -> Floats:
    """Of differences in Lab, (..., 3)."""
    return np.asarray(np.sqrt(np.square(differences) @ _EACH_AXIS))


def delta_eab(lab: Floats, other: Floats) -> Floats:
    return lengths(np.subtract(lab, other))


def rmse(spectra: Floats, other: Floats) -> Floats:
    """Each patch's RMSE over the 31 bands from 400 to 700 nm, of spectra on WAVELENGTHS."""
    return np.asarray(np.sqrt(np.square(spectra - other) @ _RMSE_WEIGHTS))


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
