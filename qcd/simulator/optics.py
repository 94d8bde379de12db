"""How the simulated press's dots look: Clapper-Yule optics, with ink spreading, trapping and a brightener.

The spectra are invented. They were shaped so that solids and overprints lie near Table 1 of the SESP paper.
"""

from itertools import product

import numpy as np
from scipy.interpolate import PchipInterpolator

from qcd.layout import Floats
from qcd.sheet import WAVELENGTHS

_KNOTS = np.arange(380.0, 741.0, 20.0)
# fmt: off
# Absorbance of one pass through a normal film of C, M, Y and K.
_ABSORBANCE: Floats = PchipInterpolator(_KNOTS, np.array([
    (0.614, 0.278, 0.092, 0.027, 0.013, 0.014, 0.025, 0.059, 0.124, 0.231,
     0.372, 0.494, 0.529, 0.483, 0.428, 0.431, 0.484, 0.569, 0.610),
    (0.150, 0.157, 0.174, 0.192, 0.251, 0.366, 0.461, 0.571, 0.637, 0.627,
     0.321, 0.069, 0.018, 0.008, 0.007, 0.005, 0.006, 0.007, 0.009),
    (0.405, 0.491, 0.564, 0.609, 0.581, 0.390, 0.108, 0.022, 0.009, 0.006,
     0.006, 0.005, 0.005, 0.004, 0.004, 0.004, 0.004, 0.004, 0.004),
    (0.717, 0.715, 0.714, 0.712, 0.703, 0.688, 0.672, 0.658, 0.651, 0.651,
     0.653, 0.656, 0.658, 0.659, 0.660, 0.660, 0.660, 0.659, 0.659),
]), axis=1)(WAVELENGTHS)
# The paper's reflectance with no ultraviolet light.
_PAPER: Floats = PchipInterpolator(_KNOTS, (
    0.448, 0.620, 0.742, 0.774, 0.796, 0.808, 0.819, 0.825, 0.824, 0.823,
    0.826, 0.823, 0.826, 0.829, 0.828, 0.831, 0.830, 0.834, 0.833,
))(WAVELENGTHS)
# fmt: on

_GLOW = 0.135 * np.exp(-0.5 * np.square(np.log(WAVELENGTHS / 438) / 0.045))
_BLUE_END = 1 / (1 + np.exp((WAVELENGTHS - 500) / 20))
# How strongly each mode's lamp excites the brightener.
ULTRAVIOLET = {"M0": 0.6, "M1": 1.0, "M2": 0.0}

_SURFACE = 0.004
_INTERNAL = 0.6
# The share of light that leaves through the dot that it entered by.
_UNSCATTERED = 0.7

# The 16 overprints, as which of C, M, Y and K each has, and for each ink which inks are printed before it.
_OVERPRINTS = np.array(list(product((0.0, 1.0), repeat=4)))
_BENEATH = np.array([[0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0], [1, 1, 1, 0]], float)
# A wet film takes less ink than bare paper does.
_TRAPPED = _OVERPRINTS * np.array([0.75, 0.686, 0.807, 1.0]) ** (_OVERPRINTS @ _BENEATH)
# Extra spread of a 50 % dot for each wet solid beneath it.
_SPREAD_ON_INK = 0.015


def coverage(cmyk: Floats, gain: Floats) -> Floats:
    """The area on 0-1 that each ink's dots cover, where `gain` is what a 50 % dot gains on bare paper."""
    tone = cmyk / 100
    spread = gain + _SPREAD_ON_INK * (tone @ _BENEATH)
    return np.asarray((tone + 4 * spread * tone * (1 - tone)).clip(0, 1))


def reflectance(areas: Floats, film: Floats, paper_blue: float = 0.0, mode: str = "M1") -> Floats:
    """Spectra of patches with these dot areas, and these ink films relative to normal ones."""
    pairs = np.stack([1 - areas, areas], axis=-1)
    first, second = ((pairs[:, ink, :, None] * pairs[:, ink + 1, None, :]).reshape(-1, 4) for ink in (0, 2))
    shares = (first[:, :, None] * second[:, None, :]).reshape(-1, 16)

    one_pass = 10.0 ** -((_TRAPPED * film) @ _ABSORBANCE)
    two_passes = np.square(one_pass)
    paper = _PAPER * (1 + paper_blue * _BLUE_END) - _SURFACE
    bulk = paper / (1 - _INTERNAL + _INTERNAL * paper)

    def escaping(through: Floats, there_and_back: Floats) -> Floats:
        return np.asarray((1 - _INTERNAL) * bulk * through / (1 - _INTERNAL * bulk * there_and_back))

    scattered = escaping(np.square(shares @ one_pass), shares @ two_passes)
    # The brightener is excited through the ink's shortest band, and its glow crosses the ink once.
    glow = ULTRAVIOLET[mode] * _GLOW * one_pass * one_pass[:, :1]
    direct = shares @ (_UNSCATTERED * escaping(two_passes, two_passes) + glow)
    return np.asarray(_SURFACE + direct + (1 - _UNSCATTERED) * scattered)
