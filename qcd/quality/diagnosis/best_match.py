"""The density at which a solid comes nearest its aim."""

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.colorimetry.density import Status, density_through, ink_filter
from qcd.inks import CMYK
from qcd.layout import Floats
from qcd.quality.diagnosis.records import BestMatch

# The films that are tried, relative to the one that printed. No press runs an ink further from where it is.
_FILMS: Floats = np.geomspace(0.4, 2.5, 185)
# The light that the surface turns back before it meets the ink, in a measurement that leaves out the gloss. A
# mixed spot ink is less transparent than a process ink, and its pigment turns back some more.
_SURFACE, _SPOT_SURFACE = 0.004, 0.009
# The share of the light on its way out that the surface turns back into the print.
_INTERNAL = 0.3


def _at_films(solid: Floats, paper: Floats, surface: float) -> Floats:
    """(films, bands): a solid's spectrum with its film scaled, by Beer's law under Saunderson's surface."""
    surface = min(surface, 0.6 * float(solid.clip(1e-4).min()))

    def inside(spectrum: Floats) -> Floats:
        out = (spectrum - surface).clip(1e-5)
        return np.asarray(out / (1 - _INTERNAL + _INTERNAL * out))

    moved = inside(paper) * (inside(solid) / inside(paper)).clip(max=1.05) ** _FILMS[:, None]
    return np.asarray(surface + (1 - _INTERNAL) * moved / (1 - _INTERNAL * moved).clip(0.1))


def best_match(solid: Floats, paper: Floats, aim_lab: Floats, ink: str, status: Status = "T") -> BestMatch:
    """`solid` and `paper` are spectra of one sheet. Densities are absolute, through the ink's own filter."""
    spectra = np.vstack([solid, _at_films(solid, paper, _SURFACE if ink in CMYK else _SPOT_SURFACE)])
    de00 = delta_e00(spectra_to_lab(spectra), np.broadcast_to(aim_lab, (len(spectra), 3)))
    densities = density_through(spectra, ink_filter(ink, paper, solid, status))
    now_and_best = [0, int(de00.argmin())]
    return BestMatch(*densities[now_and_best].round(3).tolist(), *de00[now_and_best].round(2).tolist())
