"""Published aims that are formulas: ISO 12647-2 tone curves, G7 grey scales, and substrate correction."""

from typing import Literal

import numpy as np

from qcd.colorimetry.cie import lab_to_xyz, xyz_to_lab
from qcd.layout import Floats

# ISO 12647-2:2013. The 2004 edition gives the same letters to other curves.
TVI_CURVES = {
    "A": (-0.3650, 0.6730, -1.0108, 0.7029, 0),
    "B": (-0.5877, 1.3575, -1.7678, 0.9980, 0),
    "C": (-0.7854, 1.9934, -2.4956, 1.2876, 0),
    "D": (-0.4441, 1.4386, -2.3805, 1.3860, 0),
    "E": (-0.0438, 0.7664, -2.1929, 1.4703, 0),
}

GreyScale = Literal["CMY", "K"]
# CGATS TR 015: gain, lean, bulge, and the reflectance range of the reference print.
_G7_SCALES = {"CMY": (24.321, 2.246, 0.670, 0.956649), "K": (19.421, 0.967, 0.555, 0.978223)}


def iso_tvi(curve: str, tone: Floats) -> Floats:
    """The aim TVI in points, for tones in percent."""
    return np.asarray(100 * np.polyval(TVI_CURVES[curve], tone / 100))


def g7_magenta(cyan: Floats) -> Floats:
    """The magenta, and equally the yellow, of the G7 grey that has this much cyan."""
    return np.asarray(np.polyval((2.940e-5, -4.100e-4, 0.7470, 0), cyan))


def g7_reflectance(scale: GreyScale, tone: Floats, solid: float) -> Floats:
    """The aim Y of a grey scale whose darkest patch has Y `solid`, both relative to the paper's."""
    gain, lean, bulge, reference_range = _G7_SCALES[scale]
    x = tone / 100
    tvi = x * (x - 1) * (-4 * gain + 21 * lean * (x - 0.5) - 64 * bulge * (x - 0.5) ** 2)
    unscaled = 1 - reference_range * (tone + tvi) / 100
    # Only the shadows bend to meet the darkest tone that this press has.
    knee = (0.7 + 0.3 * np.cbrt(solid)) ** 3
    depth = np.maximum(knee - unscaled, 0) / (knee - 1 + reference_range)
    return np.asarray(unscaled - (1 - solid - reference_range) * depth ** (1 + (1 - solid) / 2))


def g7_weight(tone: Floats) -> Floats:
    return np.asarray(1 - np.maximum(0, 0.75 * (tone - 50) / 50))


def g7_aim(scale: GreyScale, tone: Floats, paper: Floats, solid: Floats) -> Floats:
    """The aim Lab (tones, 3) of a grey scale, from the Lab of its paper and of its darkest patch."""
    white, black = lab_to_xyz(np.array([paper, solid]))
    lightness = xyz_to_lab(white * g7_reflectance(scale, tone, black[1] / white[1])[:, None])[:, 0]
    return np.column_stack([lightness, np.outer(1 - tone / 100, paper[1:])])


def g7_errors(tone: Floats, lab: Floats, aim: Floats) -> Floats:
    """wΔL* and wΔCh: (2, tones)."""
    dl, da, db = (lab - aim).T
    return np.asarray(g7_weight(tone) * np.array([np.abs(dl), np.hypot(da, db)]))


def on_other_paper(lab: Floats, paper: Floats, other_paper: Floats, darkest: Floats) -> Floats:
    """Tristimulus correction: colours move with the paper, the less the nearer they are to the darkest."""
    xyz = lab_to_xyz(np.vstack([paper, other_paper, darkest, lab]))
    old, new, floor = xyz[:3]
    return xyz_to_lab(xyz[3:] + (xyz[3:] - floor) * (new - old) / np.maximum(old - floor, 1e-3))
