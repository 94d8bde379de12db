"""What any inks of the usual hues would do, with no model: enough to tell which patch is which, and no more."""

import numpy as np

from qcd.inks import RGB, Inks
from qcd.layout import Floats

# The share of the paper's X, Y and Z that each solid leaves, in round figures for coated offset.
_SOLIDS = {
    "C": (0.19, 0.27, 0.73),
    "M": (0.41, 0.20, 0.20),
    "Y": (0.82, 0.85, 0.09),
    "K": (0.02, 0.02, 0.02),
    "Orange": (0.70, 0.44, 0.03),
    "Red": (0.37, 0.19, 0.03),
    "Green": (0.15, 0.33, 0.30),
    "Blue": (0.07, 0.06, 0.25),
    "Violet": (0.11, 0.05, 0.30),
}
_OTHER_SOLID = (0.3, 0.3, 0.3)
_PAPER = np.array([0.84, 0.87, 0.74])


def rough_xyz(tones: Floats, inks: Inks) -> Floats:
    """(patches, 3) with Y on 0-1, from tones (patches, inks) in percent. Each ink filters what the others leave."""
    areas, inks = (1 - tones / 100, ("C", "M", "Y")) if inks == RGB else (tones / 100, inks)
    # Yule and Nielsen's factor of 2.
    solids = np.sqrt([_SOLIDS.get(ink, _OTHER_SOLID) for ink in inks])
    return np.asarray(_PAPER * (1 - areas[:, :, None] * (1 - solids)).prod(axis=1) ** 2)


def agreement(tones: Floats, inks: Inks, lab: Floats) -> float:
    """The correlation, from -1 to 1, of the measured `lab` (patches, 3) with what the tones should give."""
    from qcd.colorimetry.cie import xyz_to_lab

    stated = ~np.isnan(tones).any(axis=1)
    # Of an ink with an unknown hue, only that it darkens the paper is known.
    known_hue = stated & ~tones[:, [ink not in _SOLIDS and inks != RGB for ink in inks]].any(axis=1)
    counts = np.column_stack([stated, known_hue, known_hue])
    rough = xyz_to_lab(rough_xyz(np.nan_to_num(tones), inks))
    expected, measured = (
        (values - (values * counts).sum(axis=0) / counts.sum(axis=0).clip(1)) * counts for values in (rough, lab)
    )
    return float((expected * measured).sum() / (np.linalg.norm(expected) * np.linalg.norm(measured) or 1))
