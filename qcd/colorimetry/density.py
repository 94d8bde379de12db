"""Status densities (ISO 5-3) and the tone values that come from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal, Self

import numpy as np

from qcd.colorimetry.cie import lengths, spectra_to_lab
from qcd.inks import CMYK, Inks
from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS

Status = Literal["T", "E"]

# Each filter's first wavelength, then its log10 spectral products in steps of 10 nm, within WAVELENGTHS.
# fmt: off
_RED = 570, (1.778, 2.653, 4.477, 5.000, 4.929, 4.740, 4.398, 4.000, 3.699, 3.176, 2.699, 2.477, 2.176, 1.699,
             1.000)
_GREEN = 480, (3.000, 3.699, 4.447, 4.833, 4.964, 5.000, 4.944, 4.820, 4.623, 4.342, 3.954, 3.398, 2.845,
               1.954, 1.000)
_BLUE = {
    "T": (380, (2.477, 3.176, 3.778, 4.230, 4.602, 4.778, 4.914, 4.973, 5.000, 4.987, 4.929, 4.813, 4.602,
                4.255, 3.699, 2.301, 1.602)),
    "E": (380, (2.431, 3.431, 4.114, 4.477, 4.778, 4.914, 5.000, 4.959, 4.881, 4.672, 4.255, 3.778, 2.903,
                1.699, 1.000)),
}
_VISUAL = 400, (1.000, 1.301, 1.903, 2.447, 2.813, 3.090, 3.346, 3.582, 3.818, 4.041, 4.276, 4.513, 4.702,
                4.825, 4.905, 4.957, 4.989, 5.000, 4.989, 4.956, 4.902, 4.827, 4.731, 4.593, 4.433, 4.238,
                4.013, 3.749, 3.490, 3.188, 2.903, 2.623, 2.342, 2.041)
# fmt: on

# Noise can put a dark patch at or below zero reflectance; no print is denser than 4.
_DARKEST = 1e-4
# Below this paper-relative density an ink is not printing, and its tone values would be noise.
FAINTEST_SOLID = 0.15
# An ink's peak is looked for where instruments are sound and a brightener does not glow, and read over this
# standard deviation in nm, which is about that of a narrow-band densitometer.
_PEAK_RANGE = (WAVELENGTHS >= 420) & (WAVELENGTHS <= 680)
_PEAK_WIDTH = 8.5
# From differences in Lab to those in ISO 20654's three values.
_TO_VALUES = np.array([[1, 1, 1], [116 / 500, 0, 0], [0, 0, -116 / 200]])


@cache
def filters(status: Status = "T") -> Floats:
    """The weights, each summing to 1, of the filters that read C, M, Y and K: shape (bands, 4)."""
    weights = np.zeros((len(WAVELENGTHS), 4))
    for ink, (first, products) in enumerate((_RED, _GREEN, _BLUE[status], _VISUAL)):
        start = int(np.searchsorted(WAVELENGTHS, first))
        weights[start : start + len(products), ink] = 10.0 ** np.array(products)
    return np.asarray(weights / weights.sum(axis=0))


def densities(spectra: Floats, status: Status = "T") -> Floats:
    """Absolute densities of spectra on WAVELENGTHS, through the filters for C, M, Y and K: shape (..., 4)."""
    return density_through(spectra, filters(status))


def murray_davies(tint: Floats | float, paper: Floats | float, solid: Floats | float) -> Floats:
    """Tone value in percent, from absolute densities through the ink's own filter."""
    return np.asarray(100.0 * (1.0 - 10.0 ** (paper - tint)) / (1.0 - 10.0 ** (paper - solid)))


def sctv(tint: Floats, paper: Floats, solid: Floats) -> Floats:
    """Spot colour tone value (ISO 20654) in percent, from Lab."""
    return np.asarray(100.0 * lengths((tint - paper) @ _TO_VALUES) / lengths((solid - paper) @ _TO_VALUES))


def ink_filter(ink: str, paper: Floats, solid: Floats, status: Status = "T") -> Floats:
    """The weights (bands,) that read one ink: its status filter, or else a narrow band at its peak absorption."""
    if ink in CMYK:
        return filters(status)[:, CMYK.index(ink)]
    passed = np.where(_PEAK_RANGE, solid / np.maximum(paper, _DARKEST), np.inf)
    weights = np.exp(-0.5 * ((WAVELENGTHS - WAVELENGTHS[passed.argmin()]) / _PEAK_WIDTH) ** 2)
    return np.asarray(weights / weights.sum())


def density_through(spectra: Floats, weights: Floats) -> Floats:
    """Absolute density of spectra (..., bands), through one filter (bands,) or several (bands, filters)."""
    return np.asarray(-np.log10(np.maximum(spectra @ weights, _DARKEST)))


@dataclass(frozen=True, eq=False)
class Densitometer:
    """Reads one ink's solid and tints, as a handheld does. Spectra are (..., bands), and NaN in gives NaN out."""

    weights: Floats
    by_sctv: bool

    @classmethod
    def of(cls, ink: str, paper: Floats, solid: Floats, status: Status = "T") -> Self:
        return cls(ink_filter(ink, paper, solid, status), ink not in CMYK)

    def density(self, spectra: Floats) -> Floats:
        return density_through(spectra, self.weights)

    def tone_values(self, tints: Floats, paper: Floats, solid: Floats) -> Floats:
        """In percent: Murray-Davies for a process ink, and SCTV for any other. NaN where the ink is not printing."""
        bare, full = self.density(paper), self.density(solid)
        if not full - bare > FAINTEST_SOLID:
            return np.full(tints.shape[:-1], np.nan)
        if self.by_sctv:
            return sctv(spectra_to_lab(tints), spectra_to_lab(paper), spectra_to_lab(solid))
        return murray_davies(self.density(tints), bare, full)


def read_ramps(
    predict: Callable[[Floats], Floats], inks: Inks, tones: Floats, status: Status = "T"
) -> tuple[Floats, Floats]:
    """A model's absolute solid densities (inks,), and its tone values (inks, tones) at these nominal percentages."""
    steps = np.concatenate([[0.0], tones, [100.0]])
    ramps = predict(np.kron(np.eye(len(inks)), steps[:, None])).reshape(len(inks), len(steps), -1)
    solids, values = [], []
    for ink, ramp in zip(inks, ramps, strict=True):
        meter = Densitometer.of(ink, ramp[0], ramp[-1], status)
        solids.append(meter.density(ramp[-1]))
        values.append(meter.tone_values(ramp[1:-1], ramp[0], ramp[-1]))
    return np.array(solids), np.array(values)
