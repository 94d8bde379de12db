"""How the simulated press's dots look.

Process inks are Clapper-Yule, with ink spreading, trapping and a brightener. A spot is a Kubelka-Munk layer on top.
The spectra are invented. C, M, Y and K were shaped so that solids and overprints lie near Table 1 of the SESP paper.
"""

from functools import cache
from itertools import product
from zlib import crc32

import numpy as np
from scipy.interpolate import PchipInterpolator

from qcd.inks import CMYK, Inks
from qcd.layout import Floats, Positions
from qcd.sheet import WAVELENGTHS

SEVEN_INKS: Inks = (*CMYK, "Orange", "Green", "Violet")

_KNOTS = np.arange(380.0, 741.0, 20.0)
# fmt: off
# Absorbance of one pass through a normal film of each of SEVEN_INKS.
_ABSORBANCE: Floats = PchipInterpolator(_KNOTS, np.array([
    (0.614, 0.278, 0.092, 0.027, 0.013, 0.014, 0.025, 0.059, 0.124, 0.231,
     0.372, 0.494, 0.529, 0.483, 0.428, 0.431, 0.484, 0.569, 0.610),
    (0.150, 0.157, 0.174, 0.192, 0.251, 0.366, 0.461, 0.571, 0.637, 0.627,
     0.321, 0.069, 0.018, 0.008, 0.007, 0.005, 0.006, 0.007, 0.009),
    (0.405, 0.491, 0.564, 0.609, 0.581, 0.390, 0.108, 0.022, 0.009, 0.006,
     0.006, 0.005, 0.005, 0.004, 0.004, 0.004, 0.004, 0.004, 0.004),
    (0.717, 0.715, 0.714, 0.712, 0.703, 0.688, 0.672, 0.658, 0.651, 0.651,
     0.653, 0.656, 0.658, 0.659, 0.660, 0.660, 0.660, 0.659, 0.659),
    (0.420, 0.470, 0.520, 0.560, 0.590, 0.610, 0.580, 0.480, 0.290, 0.110,
     0.030, 0.012, 0.008, 0.006, 0.005, 0.005, 0.005, 0.005, 0.005),
    (0.600, 0.520, 0.400, 0.270, 0.150, 0.070, 0.040, 0.060, 0.130, 0.270,
     0.430, 0.550, 0.610, 0.630, 0.600, 0.550, 0.520, 0.510, 0.510),
    (0.260, 0.190, 0.120, 0.090, 0.120, 0.220, 0.370, 0.510, 0.600, 0.630,
     0.590, 0.550, 0.520, 0.450, 0.340, 0.220, 0.130, 0.080, 0.060),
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

# A wet film takes less ink than bare paper does: the share that each ink keeps for each one beneath it.
_TRAPPING = np.array([0.75, 0.686, 0.807, 1.0, 0.8, 0.78, 0.76])
_PRINTING_ORDER = np.array([1, 2, 3, 0, 6, 4, 5])
# Extra spread of a 50 % dot for each wet solid beneath it.
_SPREAD_ON_INK = 0.015

# The wavelength that a spot lets through, by the colour in its name. Any other name gets one from its letters.
_SPOT_WINDOWS = {"blue": 450.0, "green": 525.0, "red": 680.0}
# A spot's pigment scatters light too, so that its density levels off as the film grows.
_SPOT_SCATTERING = 0.05
_SPOT_YULE_NIELSEN = 1.4


def is_process(ink: str) -> bool:
    return ink in SEVEN_INKS


@cache
def _process(inks: Inks) -> tuple[Floats, Floats, Floats]:
    """Absorbances (inks, bands); 1 where the row's ink is beneath the column's; each overprint's films (2ⁿ, inks)."""
    rows = [SEVEN_INKS.index(ink) for ink in inks]
    beneath = np.less.outer(_PRINTING_ORDER[rows], _PRINTING_ORDER[rows]).astype(float)
    overprints = np.array(list(product((0.0, 1.0), repeat=len(inks))))
    return _ABSORBANCE[rows], beneath, overprints * _TRAPPING[rows] ** (overprints @ beneath)


def coverage(inks: Inks, tones: Floats, gain: Floats) -> Floats:
    """The area on 0-1 that dots cover, (patches, inks), where `gain` is what a 50 % dot gains on bare paper."""
    share, process = tones / 100, [is_process(ink) for ink in inks]
    spread = np.broadcast_to(gain, share.shape).copy()
    spread[:, process] += _SPREAD_ON_INK * (share[:, process] @ _process(tuple(filter(is_process, inks)))[1])
    return np.asarray(share + 4 * spread * share * (1 - share))


def reflectance(
    inks: Inks, areas: Floats, films: Floats, places: Positions, paper_blue: float = 0.0, mode: str = "M1"
) -> Floats:
    """Spectra (patches, bands) from dot areas (patches, inks).

    `films` is (places, inks), relative to normal films, and `places` gives each patch's row of it.
    """
    process = [is_process(ink) for ink in inks]
    paper = _PAPER * (1 + paper_blue * _BLUE_END)
    spectra = _clapper_yule(tuple(filter(is_process, inks)), areas[:, process], films[:, process], places, paper, mode)
    for column, ink in enumerate(inks):
        if not is_process(ink):
            spectra = _with_spot(spectra, ink, areas[:, column, None], films[places, column, None])
    return spectra


def _clapper_yule(inks: Inks, areas: Floats, films: Floats, places: Positions, paper: Floats, mode: str) -> Floats:
    absorbance, _, trapped = _process(inks)
    demichel = np.ones((len(areas), 1))
    for area in areas.T:
        demichel = (demichel[:, :, None] * np.column_stack([1 - area, area])[:, None, :]).reshape(len(areas), -1)
    # Only the overprints that a place really has are worked out: a seven-ink bar has few of its thousands.
    patches, overprints = np.nonzero(demichel)
    used, columns = np.unique(places[patches] * len(trapped) + overprints, return_inverse=True)
    shares = np.zeros((len(areas), len(used)))
    shares[patches, columns] = demichel[patches, overprints]

    one_pass = 10.0 ** -((trapped[used % len(trapped)] * films[used // len(trapped)]) @ absorbance)
    two_passes = np.square(one_pass)
    bulk = (paper - _SURFACE) / (1 - _INTERNAL + _INTERNAL * (paper - _SURFACE))

    def escaping(through: Floats, there_and_back: Floats) -> Floats:
        return np.asarray((1 - _INTERNAL) * bulk * through / (1 - _INTERNAL * bulk * there_and_back))

    scattered = escaping(np.square(shares @ one_pass), shares @ two_passes)
    # The brightener is excited through the ink's shortest band, and its glow crosses the ink once.
    glow = ULTRAVIOLET[mode] * _GLOW * one_pass * one_pass[:, :1]
    direct = shares @ (_UNSCATTERED * escaping(two_passes, two_passes) + glow)
    return np.asarray(_SURFACE + direct + (1 - _UNSCATTERED) * scattered)


def _with_spot(beneath: Floats, name: str, area: Floats, film: Floats) -> Floats:
    named = (window for colour, window in _SPOT_WINDOWS.items() if colour in name.lower())
    window = next(named, 430.0 + crc32(name.encode()) % 250)
    absorption = 1.75 - 1.6 * np.exp(-0.5 * np.square((WAVELENGTHS - window) / (0.09 * window)))
    a = 1 + absorption / _SPOT_SCATTERING
    b = np.sqrt(a * a - 1)
    b_coth = b / np.tanh(b * _SPOT_SCATTERING * film)
    solid = (1 - beneath * (a - b_coth)) / (a - beneath + b_coth)
    root = 1 / _SPOT_YULE_NIELSEN
    return np.asarray(((1 - area) * beneath**root + area * solid**root) ** _SPOT_YULE_NIELSEN)


def separate(rgb: Floats) -> Floats:
    """The CMYK that the simulated RGB printer's driver lays down, with black for part of the grey. In percent."""
    cmy = 1 - rgb / 100
    black = cmy.min(axis=1, keepdims=True) ** 2
    return np.asarray(100 * np.hstack([(cmy * (1 - 0.55 * black)) ** 1.25, black]))
