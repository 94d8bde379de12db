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
# mixed spot ink may be clear or rather opaque, and then its pigment turns back some more.
_PROCESS_SURFACES, _SPOT_SURFACES = (0.004,), (0.003, 0.008, 0.013)
# Of those, one that comes this much nearer to the aim, in ΔE00, is trusted e times as much.
_LIKELIER = 0.3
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
    surfaces = _PROCESS_SURFACES if ink in CMYK else _SPOT_SURFACES
    spectra = np.vstack([solid, *(_at_films(solid, paper, surface) for surface in surfaces)])
    de00 = delta_e00(spectra_to_lab(spectra), np.broadcast_to(aim_lab, (len(spectra), 3)))
    densities = density_through(spectra, ink_filter(ink, paper, solid, status))
    best = 1 + de00[1:].reshape(len(surfaces), -1).argmin(axis=1) + len(_FILMS) * np.arange(len(surfaces))
    trust = np.exp((de00[best].min() - de00[best]) / _LIKELIER)
    best_density, best_de00 = (float(np.average(values[best], weights=trust)) for values in (densities, de00))
    density, now = float(densities[0]), float(de00[0])
    if now <= best_de00:
        best_density, best_de00 = density, now
    return BestMatch(round(density, 3), round(best_density, 3), round(now, 2), round(best_de00, 2))
