"""The sRGB in which inks and patches are drawn."""

from functools import lru_cache

import numpy as np

from qcd.quality.diagnosis.records import Lab
from qcd.quality.records import Findings
from qcd.views.sheet import swatches

# For sheets that were stored with no colours of their solids.
_USUAL: dict[str, Lab] = {"C": (55, -37, -50), "M": (48, 74, -3), "Y": (89, -5, 93), "K": (16, 0, 0)}
_UNKNOWN: Lab = (50, 0, 0)
# A thin line that is any lighter cannot be seen on white.
_LIGHTEST_LINE = 66.0


# Press asks for the same few twice a second, and each conversion takes a millisecond.
@lru_cache(maxsize=256)
def swatch(lab: Lab) -> str:
    return swatches(np.array([lab], float))[0]


def ink_lab(ink: str, findings: Findings) -> Lab:
    """Of its solid, or its spot's, as the sheet measured it."""
    if ink in findings.solids:
        return findings.solids[ink].lab
    spot = next((spot.lab for spot in findings.spots if spot.name == ink), None)
    return spot or _USUAL.get(ink, _UNKNOWN)


def line_colour(lab: Lab) -> str:
    lightness, a, b = lab
    return swatch((min(lightness, _LIGHTEST_LINE), a, b))
