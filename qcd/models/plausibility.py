"""Whether a model could be a press at all, and how far apart two models are, across all of CMYK."""

from itertools import product

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.colorimetry.variation import Variation, variation
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.models.charts import MAX_REFLECTANCE, tones_text, too_bright

_LEVELS = (0.0, 20.0, 45.0, 70.0, 100.0)

# A fixed spread of CMYK, with every corner and edge.
SPREAD: Floats = np.array(list(product(_LEVELS, repeat=4)))

# Opaque yellow over black really does lighten it by up to about 11 L*.
_MAX_LIGHTENING = {"C": 10.0, "M": 12.0, "Y": 20.0, "K": 8.0}
# The least ΔE00 between paper and a solid.
_MIN_SOLID = 10.0


def distance(a: PressModel, b: PressModel) -> Variation:
    return variation(delta_e00(*(spectra_to_lab(model.predict(SPREAD)) for model in (a, b))))


def implausible(model: PressModel) -> str | None:
    """Why no press prints as this model says, or None."""
    spectra = model.predict(SPREAD)
    possible = (spectra >= 0).all(axis=1) & ~too_bright(spectra)
    if not possible.all():
        return f"it predicts a reflectance outside 0 to {MAX_REFLECTANCE} at {tones_text(SPREAD[possible.argmin()])}"
    lab = spectra_to_lab(spectra).reshape(*[len(_LEVELS)] * 4, 3)
    return next(filter(None, (_ink_fault(lab, axis) for axis in range(len(CMYK)))), None)


def _ink_fault(lab: Floats, axis: int) -> str | None:
    ink = ink_title(CMYK[axis]).lower()
    ramp = np.moveaxis(lab, axis, 0)[:, 0, 0, 0]
    if delta_e00(ramp[0], ramp[-1]) < _MIN_SOLID:
        return f"it predicts that solid {ink} looks like bare paper"
    lightness = lab[..., 0]
    rise = (lightness - np.minimum.accumulate(lightness, axis=axis)).ravel()
    if rise.max() > _MAX_LIGHTENING[CMYK[axis]]:
        where = tones_text(SPREAD[rise.argmax()])
        return f"it predicts that more {ink} lightens the print by {rise.max():.0f} L* at {where}"
    return None
