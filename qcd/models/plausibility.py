"""Whether a model could be a press at all, and how far apart two models are, across all their tones."""

from functools import cache
from itertools import product

import numpy as np

from qcd.colorimetry.cie import delta_e00, spectra_to_lab
from qcd.colorimetry.variation import Variation, variation
from qcd.errors import InputError
from qcd.inks import CMYK, RGB, Inks, ink_word
from qcd.layout import Floats, Layout, Positions
from qcd.models.base import PressModel
from qcd.models.charts import MAX_REFLECTANCE, tones_text, too_bright

_LEVELS = np.array((0.0, 20.0, 45.0, 70.0, 100.0))
# Past four inks a grid is too large, so each ink's ramp is tried over this many mixtures of up to three others.
_GROUNDS = 20

# Opaque yellow over black really does lighten it by up to about 11 L*. Any other ink may be as opaque.
_MAX_LIGHTENING = {"C": 10.0, "M": 12.0, "K": 8.0}
_MAX_OPAQUE_LIGHTENING = 20.0
# An update moves a whole ramp, which changes its lightening by less than this.
_MAX_ADDED_LIGHTENING = 2.0
# The least ΔE00 between paper and a solid.
MIN_SOLID_DE00 = 10.0


@cache
def _ramps(count: int) -> Floats:
    """(ink, ground, level, inks) in percent of ink: each ink rising over mixtures of the others, bare paper first."""
    if count <= len(CMYK):
        grounds = np.array([list(product(_LEVELS, repeat=count - 1))] * count)
    else:
        random = np.random.default_rng(0)
        grounds = np.zeros((count, _GROUNDS, count - 1))
        grounds[:, 1:, :3] = random.choice(_LEVELS, (count, _GROUNDS - 1, 3))
        grounds = random.permuted(grounds, axis=2)
    return np.array(
        [[np.insert(grounds[ink], ink, level, axis=1) for level in _LEVELS] for ink in range(count)]
    ).swapaxes(1, 2)


@cache
def _spread(inks: Inks) -> tuple[Floats, Positions]:
    ramps = _ramps(len(inks))
    amounts, rows = np.unique(ramps.reshape(-1, len(inks)), axis=0, return_inverse=True)
    return (100 - amounts if inks == RGB else amounts), rows.reshape(ramps.shape[:3])


def spread(inks: Inks) -> Floats:
    """A fixed spread of tones in percent, with the paper and every solid. At most about 700."""
    return _spread(inks)[0]


def distance(a: PressModel, b: PressModel) -> Variation:
    """Over the inks that both have."""
    shared = tuple(ink for ink in a.inks if ink in b.inks)
    if not shared or (a.inks == RGB) != (b.inks == RGB):
        raise InputError("the two models have no ink in common")
    layout = Layout.of(spread(shared), shared)
    return variation(delta_e00(*(spectra_to_lab(model.predict(layout.tones_of(model.inks))) for model in (a, b))))


def implausible(model: PressModel, base: PressModel | None = None) -> str | None:
    """Why no press prints as this model says, or None.

    An update is not blamed for a lightening that its `base` has already, or that base could never be updated.
    """
    inks = model.inks
    tones, ramps = _spread(inks)
    spectra = model.predict(tones)
    possible = (spectra >= 0).all(axis=1) & ~too_bright(spectra)
    if not possible.all():
        where = tones_text(tones[possible.argmin()], inks)
        return f"it predicts a reflectance outside 0 to {MAX_REFLECTANCE} at {where}"
    lab = spectra_to_lab(spectra)
    base_lab = None if base is None else spectra_to_lab(base.predict(tones))
    for ink, rows in zip(inks, ramps, strict=True):
        solid, more = (
            (f"{ink} at 0", f"less {ink}") if inks == RGB else (f"solid {ink_word(ink)}", f"more {ink_word(ink)}")
        )
        if delta_e00(lab[rows[0, 0]], lab[rows[0, -1]]) < MIN_SOLID_DE00:
            return f"it predicts that {solid} looks like bare paper"
        rise, most = _lightening(lab[rows]), _MAX_LIGHTENING.get(ink, _MAX_OPAQUE_LIGHTENING)
        if base_lab is not None:
            most = max(most, _lightening(base_lab[rows]).max() + _MAX_ADDED_LIGHTENING)
        if rise.max() > most:
            where = tones_text(tones[rows.flat[rise.argmax()]], inks)
            return f"it predicts that {more} lightens the print by {rise.max():.0f} L* at {where}"
    return None


def _lightening(ramps: Floats) -> Floats:
    """From Lab (ground, level, 3) to how far each L* is above the darkest with less of the ink."""
    return np.asarray(ramps[..., 0] - np.minimum.accumulate(ramps[..., 0], axis=1))
