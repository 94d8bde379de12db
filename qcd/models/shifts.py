"""The ways in which a press shifts, as changes to the root spectrum.

A strip has too few patches to show a shift colour by colour. It does show how much of each of these there
is, and they carry over to every colour.
"""

import numpy as np

from qcd.layout import Floats
from qcd.models.neugebauer import Prior
from qcd.sheet import WAVELENGTHS

# Smooth bumps along the spectrum, and along the scale of root reflectance.
_BANDS: Floats = np.exp(-0.5 * ((WAVELENGTHS[:, None] - np.arange(380, 741, 40)) / 35) ** 2)
_LEVELS: Floats = np.linspace(0, 1, 11)


def shifts(coverage: Floats, root: Floats, prior: Prior) -> Floats:
    """(patch, band, way), each at a size that would be no surprise. `root` is the old model's prediction."""
    level = root[..., None]
    return np.concatenate(
        [
            # Deep shadows are mostly light from the surface, which no ink alters.
            _ink_shifts(coverage, prior) * level / (level + 0.1),
            # Another paper, or less brightener.
            0.01 * level * _BANDS,
            # Gloss or a laminate changes the light from the surface, and how dark each tone looks.
            0.002 / (level + 0.03),
            0.02 * level,
            0.02 * level**2,
            0.005 * np.exp(-50 * (level - _LEVELS) ** 2),
            # The old model's fine detail may have been peculiar to its chart.
            0.2 * (root - prior.root(coverage))[..., None],
        ],
        axis=2,
    )


def _ink_shifts(coverage: Floats, prior: Prior) -> Floats:
    tone = coverage.T[..., None, None]
    gain_curves = 4 * tone * (1 - tone) * (1 - 2 * tone) ** np.arange(3) * (0.03, 0.02, 0.01)
    dot_gain = prior.slopes(coverage)[..., None] * gain_curves
    # A thicker film absorbs more in every band, and another batch of ink in some.
    film = prior.thickenings(coverage)[..., None] * np.c_[np.full(len(_BANDS), 0.05), 0.01 * _BANDS]
    return np.concatenate([*dot_gain, *film], axis=2)
