"""A simulated offset press and the instrument that measures its sheets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

import numpy as np
from scipy.interpolate import RectBivariateSpline

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import densities, murray_davies
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS, Reading
from qcd.simulator.optics import coverage, reflectance

INSTRUMENT = "qcd simulated press"

# Points at 50 % when all is well: curve A of ISO 12647-2.
_NORMAL_TVI = 16.0
_NORMAL_FILM = np.ones(4)
_BAND_NOISE = 0.0002


@dataclass(frozen=True)
class Fault:
    """A change from normal printing. Densities and tone values are status T in M1."""

    # Ink to change in its solid's density, with its TVI at 50 % held.
    density: Mapping[str, float] = field(default_factory=dict)
    # Ink to change in points of Murray-Davies tone value at 50 %, with its solid held.
    tvi: Mapping[str, float] = field(default_factory=dict)
    # Change in the paper's b*; below zero is bluer.
    paper_b: float = 0.0
    # Inks that do not print at all.
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if unknown := {*self.density, *self.tvi, *self.missing}.difference(CMYK):
            raise ValueError(f"no ink {min(unknown)!r}; the inks are {', '.join(CMYK)}")


class _Ink:
    """The film and dot gain that give one ink a wanted density and TVI, from a table of trial prints."""

    def __init__(self, ink: int) -> None:
        self._films = np.geomspace(0.02, 3, 200)
        areas = np.linspace(0, 1, 201)
        ramp = np.outer(areas, np.eye(4)[ink])
        ramps = np.array([densities(reflectance(ramp, film * _NORMAL_FILM))[:, ink] for film in self._films])
        self._changes = ramps[:, -1] - np.interp(1, self._films, ramps[:, -1])
        tones = np.linspace(0, 100, 101)
        needed = [np.interp(tones, murray_davies(row, row[0], row[-1]), areas) for row in ramps]
        self._area = RectBivariateSpline(self._films, tones, needed, kx=1, ky=1)

    def setting(self, density_change: float, tvi_change: float) -> tuple[float, float]:
        film = float(np.interp(density_change, self._changes, self._films))
        return film, float(self._area.ev(film, 50 + _NORMAL_TVI + tvi_change)) - 0.5


@cache
def _inks() -> dict[str, _Ink]:
    return {name: _Ink(index) for index, name in enumerate(CMYK)}


@cache
def _paper_table() -> tuple[Floats, Floats]:
    """Changes in the paper's b*, rising, and the blue reflectance that gives each."""
    blues = np.linspace(0.3, -0.5, 81)
    b = spectra_to_lab(np.vstack([reflectance(np.zeros((1, 4)), _NORMAL_FILM, blue) for blue in blues]))[:, 2]
    return b - b[np.abs(blues).argmin()], blues


@cache
def _lab_steps() -> Floats:
    """Three smooth changes to a grey's cube-root spectrum, which move its L*, a* and b* by 1 each."""
    shapes = np.cos(np.outer(np.arange(3), np.pi * ((WAVELENGTHS - 400) / 300).clip(0, 1)))
    grey, step = np.full(len(WAVELENGTHS), 0.6), 1e-4
    slopes = (spectra_to_lab((grey + step * shapes) ** 3) - spectra_to_lab(grey**3)) / step
    return np.asarray(np.linalg.solve(slopes, shapes), float)


class Press:
    """Noise is given as standard deviations: of solid density and of TVI from sheet to sheet, with that
    lag-one `correlation`, and of each of L*, a* and b* from patch to patch. With no seed, no two runs are alike.
    """

    def __init__(
        self,
        seed: int | None = 0,
        correlation: float = 0.5,
        density_noise: float = 0.02,
        tvi_noise: float = 0.8,
        patch_noise: float = 0.25,
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._correlation = correlation
        self._sheet_noise = np.array([[density_noise], [tvi_noise]])
        self._patch_noise = patch_noise
        self._wander = self._random.standard_normal((2, 4))
        # The newest pull's true change from normal, sheet-to-sheet noise included.
        self.last_change = Fault()

    def spectra(self, cmyk: Floats, fault: Fault | None = None, mode: str = "M1") -> Floats:
        """The true spectra on WAVELENGTHS, with no noise."""
        fault = fault or Fault()
        film, gain = np.array(
            [ink.setting(fault.density.get(name, 0), fault.tvi.get(name, 0)) for name, ink in _inks().items()]
        ).T
        printed = np.asarray(cmyk, float) * [name not in fault.missing for name in CMYK]
        paper_blue = float(np.interp(fault.paper_b, *_paper_table())) if fault.paper_b else 0.0
        return reflectance(coverage(printed, gain), film, paper_blue, mode)

    def pull(
        self, cmyk: Floats, fault: Fault | None = None, measured_at: datetime | None = None, mode: str = "M1"
    ) -> Reading:
        """The next sheet of a run. `chart(cmyk, press.last_change, mode=...)` measures it again."""
        fault = fault or Fault()
        fresh = np.sqrt(1 - self._correlation**2) * self._random.standard_normal((2, 4))
        self._wander = self._correlation * self._wander + fresh
        density, tvi = (
            {ink: given.get(ink, 0) + noise for ink, noise in zip(CMYK, row, strict=True)}
            for given, row in zip((fault.density, fault.tvi), (self._wander * self._sheet_noise).tolist(), strict=True)
        )
        self.last_change = Fault(density, tvi, fault.paper_b, fault.missing)
        return self.chart(cmyk, self.last_change, measured_at, mode)

    def chart(
        self, cmyk: Floats, fault: Fault | None = None, measured_at: datetime | None = None, mode: str = "M1"
    ) -> Reading:
        """A sheet with patch noise only, as if the press stood exactly at its mean."""
        roots = np.cbrt(self.spectra(cmyk, fault, mode))
        roots += self._random.normal(0, self._patch_noise, (len(roots), 3)) @ _lab_steps()
        spectra = roots * roots * roots
        if self._patch_noise:
            spectra += self._random.normal(0, _BAND_NOISE, spectra.shape)
        return Reading(
            ids=tuple(map(str, range(1, len(spectra) + 1))),
            tones=np.array(cmyk, float),
            wavelengths=WAVELENGTHS,
            spectra=spectra.clip(0).round(5),
            mode=mode,
            instrument=INSTRUMENT,
            measured_at=measured_at,
        )
