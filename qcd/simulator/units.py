"""How a printing unit must be set to print a wanted density and tone curve, from tables of trial prints."""

from functools import cache

import numpy as np
from scipy.interpolate import RectBivariateSpline

from qcd.colorimetry.cie import spectra_to_lab
from qcd.colorimetry.density import densities, murray_davies, sctv
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.simulator.optics import reflectance

# The tone value of a 50 % dot when all is well: curve A of ISO 12647-2, or nearly linear in SCTV.
_NORMAL_MURRAY_DAVIES, _NORMAL_SCTV = 66.0, 54.0
# The nominal tones at which a fault of the highlights or the shadows begins, is at its largest, and ends.
HIGHLIGHTS, SHADOWS = (0, 10, 45), (55, 80, 100)


class Unit:
    def __init__(self, ink: str) -> None:
        self._films, areas = np.geomspace(0.02, 3, 200), np.linspace(0, 1, 201)
        places = np.zeros(len(areas), np.intp)
        ramps = np.array([reflectance((ink,), areas[:, None], np.array([[film]]), places) for film in self._films])
        if ink in CMYK:
            read = densities(ramps)[..., CMYK.index(ink)]
            solids, tones = read[:, -1], murray_davies(read, read[:, :1], read[:, -1:])
        else:
            normal = ramps[np.searchsorted(self._films, 1)]
            solids = -np.log10(ramps[:, -1, (normal[-1] / normal[0]).argmin()])
            lab = spectra_to_lab(ramps.reshape(-1, ramps.shape[2])).reshape(*ramps.shape[:2], 3)
            tones = sctv(lab, lab[:, :1], lab[:, -1:])
        self._mid_tone = _NORMAL_MURRAY_DAVIES if ink in CMYK else _NORMAL_SCTV
        self._changes = solids - np.interp(1, self._films, solids)
        steps = np.linspace(0, 100, 101)
        self._area = RectBivariateSpline(self._films, steps, [np.interp(steps, t, areas) for t in tones], kx=1, ky=1)
        self._tone = RectBivariateSpline(self._films, areas, tones, kx=1, ky=1)

    def setting(self, density_changes: Floats, tvi_change: float) -> tuple[Floats, Floats]:
        """For each change in density, the film relative to a normal one, and the area that a 50 % dot gains."""
        films = np.interp(density_changes, self._changes, self._films)
        return films, self._area.ev(films, self._mid_tone + tvi_change) - 0.5

    def bend(self, tones: Floats, films: Floats, gains: Floats, band: tuple[int, int, int], points: float) -> Floats:
        """The area that each patch's dots must gain for the middle of `band` to print `points` darker."""
        share = band[1] / 100
        area = share + 4 * gains * share * (1 - share)
        most = self._area.ev(films, self._tone.ev(films, area) + points) - area
        return np.asarray(most * np.sin(np.interp(tones, band, (0, np.pi / 2, np.pi))))


@cache
def unit(ink: str) -> Unit:
    return Unit(ink)
