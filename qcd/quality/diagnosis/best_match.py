"""The density at which a solid comes nearest its aim."""

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.colorimetry.density import Status, density_through, ink_filter
from qcd.layout import Floats
from qcd.quality.diagnosis.records import BestMatch

# The films that are tried, relative to the one that printed. No press runs an ink further from where it is.
_FILMS: Floats = np.geomspace(0.4, 2.5, 15)
# Then these, relative to the best of those.
_FINER: Floats = np.geomspace(0.93, 1 / 0.93, 15)
# The surface turns back some light before it meets the ink, and a rather opaque pigment some more. No film takes
# that floor away, so a dark solid's density levels off. It is not measured, so this many floors are tried, up to
# this reflectance, and up to this share of the solid's darkest band.
_FLOORS, _HIGHEST_FLOOR, _MOST_OF_DARKEST = 24, 0.015, 0.995
# A floor is trusted e times as much for being this much lower, for coming this much nearer to the aim in ΔE00, and
# for coming this much nearer to the aim's own density.
_LOWER, _NEARER_DE00, _NEARER_DENSITY = 0.01, 0.25, 0.01
# The share of the light on its way out that the surface turns back into the print.
_INTERNAL = 0.3


def _floors(solid: Floats) -> Floats:
    """They crowd towards the darkest band, since what counts is how little of its light has come through the ink."""
    darkest = max(float(solid.min()), 1e-4)
    least_through = darkest - min(_HIGHEST_FLOOR, _MOST_OF_DARKEST * darkest)
    return np.asarray(darkest - darkest * (least_through / darkest) ** np.linspace(0, 1, _FLOORS))


def _at_films(solid: Floats, paper: Floats, floors: Floats, films: Floats) -> Floats:
    """(floors, films, bands): a solid's spectrum with its film scaled, by Beer's law under Saunderson's surface."""
    floor = floors[:, None, None]

    def inside(spectrum: Floats) -> Floats:
        out = (spectrum - floor).clip(1e-5)
        return np.asarray(out / (1 - _INTERNAL + _INTERNAL * out))

    moved = inside(paper) * (inside(solid) / inside(paper)).clip(max=1.05) ** films[..., None]
    return np.asarray(floor + (1 - _INTERNAL) * moved / (1 - _INTERNAL * moved).clip(0.1))


def own_density(solid: Floats, paper: Floats, ink: str, status: Status) -> float:
    """Absolute, through the filter that this very solid would be read with: a dark spot's peak moves with its film."""
    return float(density_through(solid, ink_filter(ink, paper, solid, status)))


def best_match(
    solid: Floats, paper: Floats, aim_lab: Floats, ink: str, status: Status = "T", aim_spectrum: Floats | None = None
) -> BestMatch:
    """`solid` and `paper` are spectra of one sheet. Colour says little of the floor, and `aim_spectrum` much more."""

    def de00_of(spectra: Floats) -> Floats:
        lab = spectra_to_lab(spectra)
        return delta_e00(lab, np.broadcast_to(aim_lab, lab.shape))

    floors = _floors(solid)
    films = _FILMS[de00_of(_at_films(solid, paper, floors, _FILMS)).argmin(axis=1), None] * _FINER
    tried = _at_films(solid, paper, floors, films)
    errors = de00_of(tried)
    # Each floor's best.
    spectra, de00 = tried[np.arange(_FLOORS), errors.argmin(axis=1)], errors.min(axis=1)
    doubt = floors / _LOWER + de00 / _NEARER_DE00
    if aim_spectrum is not None:
        weights = ink_filter(ink, paper, aim_spectrum, status)
        doubt += np.abs(density_through(spectra, weights) - density_through(aim_spectrum, weights)) / _NEARER_DENSITY
    trust = np.exp(doubt.min() - doubt)
    trust /= trust.sum()
    density, now = own_density(solid, paper, ink, status), float(de00_of(solid))
    best_density, best_de00 = own_density(trust @ spectra, paper, ink, status), float(trust @ de00)
    if now <= best_de00:
        best_density, best_de00 = density, now
    return BestMatch(round(density, 3), round(best_density, 3), round(now, 2), round(best_de00, 2))
