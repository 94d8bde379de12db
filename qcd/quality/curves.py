"""Tone curves for the RIP that bring the press, as it prints now, back to a target."""

import numpy as np

from qcd.colorimetry.aim_curves import TVI_CURVES, iso_tvi
from qcd.colorimetry.density import Status, densities, murray_davies
from qcd.errors import InputError
from qcd.inks import CMYK, ink_title
from qcd.layout import Floats
from qcd.models.base import PressModel
from qcd.quality.figures import FAINTEST_SOLID

STEPS: Floats = np.arange(0.0, 101.0, 5.0)


def tone_curves(active: PressModel, target: PressModel | str, status: Status = "T") -> dict[str, Floats]:
    """For each ink, the tone to put on the plate for each of STEPS in the file.

    The target is another model, or the letter of an ISO 12647-2:2013 curve.
    """
    if not isinstance(target, str):
        wanted = _tone_values(target, status)
    elif target.upper() in TVI_CURVES:
        wanted = np.tile(STEPS + iso_tvi(target.upper(), STEPS), (4, 1))
    else:
        raise InputError(f"no ISO 12647-2 curve {target!r}; the curves are {', '.join(TVI_CURVES)}")
    curves = {}
    for ink, aim, now in zip(CMYK, wanted, _tone_values(active, status), strict=True):
        curves[ink] = np.concatenate([[0.0], np.interp(aim[1:-1], now, STEPS), [100.0]])
    return curves


def _tone_values(model: PressModel, status: Status) -> Floats:
    """Each ink's Murray-Davies tone values on STEPS, made to rise so that they can be inverted."""
    cmyk = (np.eye(4)[:, None, :] * STEPS[:, None]).reshape(-1, 4)
    readings = densities(model.predict(cmyk), status).reshape(4, len(STEPS), 4)
    ramps = readings[np.arange(4), :, np.arange(4)]
    for ink, ramp in zip(CMYK, ramps, strict=True):
        if ramp[-1] - ramp[0] < FAINTEST_SOLID:
            raise InputError(f"the model has almost no {ink_title(ink).lower()} ink, so it has no tone curve")
    tones = murray_davies(ramps, ramps[:, :1], ramps[:, -1:]).clip(0, 100)
    return np.asarray(np.maximum.accumulate(tones, axis=1) + 1e-6 * STEPS)
