"""The ways in which a press departs from the prior that move every band at once.

A stored model has a size for each, in this order. So add new ones at the end, and never change one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache

import numpy as np

from qcd.layout import Floats
from qcd.models.gp.kernel import tone_weights
from qcd.models.neugebauer import Prior

_CURVE_STEPS: Floats = np.linspace(0, 1, 21)
_TOTAL_INK_STEPS: Floats = np.linspace(1.15, 3.95, 9)
_LEVELS: Floats = np.linspace(0.05, 0.95, 10)


class Kind(IntEnum):
    """Each chart shows how large the ways of one kind are on its press."""

    CURVE = 0
    SPREADING = auto()
    TRAPPING = auto()
    INK_LIMIT = auto()
    BEND = auto()
    THIN_DOTS = auto()
    FILM = auto()
    SCATTERING = auto()
    LEVEL = auto()


@dataclass(frozen=True, eq=False)
class Way:
    kind: Kind
    # (patch, band): how the root spectrum moves.
    direction: Floats
    # (patch, shape): how far it moves on each patch, at a size that would be no surprise.
    shapes: Floats


@cache
def _curve_shapes() -> Floats:
    """Likely departures from a two-number dot gain curve: a smooth bend and small kinks, none at the ends."""
    tone = _CURVE_STEPS[1:-1, None]
    kinks = np.minimum(tone, tone.T) - tone * tone.T
    bend = np.exp(-8 * (tone - tone.T) ** 2) * 4 * np.sqrt(tone * (1 - tone) * tone.T * (1 - tone.T))
    return np.pad(np.linalg.cholesky(0.0008 * kinks + 0.0002 * bend), ((1, 1), (0, 0)))


def usual_ground(coverage: Floats) -> float:
    """How much of each other ink lies under a chart's tints, from 0 to 0.5.

    What depends on the other inks is measured from here. From anywhere else, a chart whose tints are all on bare
    paper would put their shape down to those inks, and get every mixture wrong.
    """
    tints = 4 * coverage * (1 - coverage)
    pairs = (tints * (tints.sum(axis=1, keepdims=True) - tints)).sum()
    return float(min(0.5, pairs / (tints.sum() * (coverage.shape[1] - 1) + 1e-9)))


def ways(prior: Prior, coverage: Floats, ground: float) -> Iterator[Way]:
    inks = [(coverage[:, ink, None], np.delete(coverage, ink, axis=1)) for ink in range(coverage.shape[1])]
    slopes = prior.slopes(coverage)
    # Presses lay less of each ink, or limit it, as the total grows.
    heavy = 0.015 * np.exp(-8 * (coverage.sum(axis=1, keepdims=True) - _TOTAL_INK_STEPS) ** 2)
    for (tone, others), slope in zip(inks, slopes, strict=True):
        yield Way(Kind.CURVE, slope, tone_weights(tone[:, 0], _CURVE_STEPS) @ _curve_shapes())
        # An ink spreads and traps differently on top of the others.
        beneath = 0.008 * (np.hstack([others, 4 * others * (1 - others)]) - ground)
        gain = 4 * tone * (1 - tone)
        yield Way(Kind.SPREADING, slope, np.hstack([gain * beneath, gain * (1 - 2 * tone) * beneath]))
        yield Way(Kind.TRAPPING, slope, tone * beneath)
        yield Way(Kind.INK_LIMIT, slope, tone * heavy)
    # Models of format 1 end here.
    for (tone, others), slope, film in zip(inks, slopes, prior.thickenings(coverage), strict=True):
        waves = np.cos(np.pi * tone * np.arange(4)) * (1, 0.8, 0.4, 0.15)
        yield Way(Kind.BEND, slope, 0.015 * 4 * tone * (1 - tone) * waves)
        # Small dots carry a thinner film than a solid does, which gives them another hue.
        yield Way(Kind.THIN_DOTS, film, 0.05 * waves)
        yield Way(Kind.FILM, film, 0.02 * np.hstack([others - ground, 2 * others * (1 - others) - ground / 2]))
    evenly = np.ones((len(coverage), 1))
    yield Way(Kind.SCATTERING, prior.scattering(coverage), 0.15 * np.hstack([evenly, 2 * ground * (coverage - ground)]))
    # Whatever else makes all bands of one reflectance lighter or darker, such as gloss.
    root = prior.root(coverage)
    for level in _LEVELS:
        yield Way(Kind.LEVEL, np.exp(-50 * (root - level) ** 2), 0.006 * evenly)


def departure(prior: Prior, coverage: Floats, ground: float, sizes: Floats) -> Floats:
    """(patch, band), in root reflectance."""
    total = np.zeros((len(coverage), prior.primaries.shape[1]))
    for way in ways(prior, coverage, ground):
        count = way.shapes.shape[1]
        own, sizes = sizes[:count], sizes[count:]
        total += way.direction * (way.shapes @ own)[:, None]
        # A model of an earlier format has no sizes for the later ways.
        if not len(sizes):
            break
    return total
