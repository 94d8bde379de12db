"""The simulator's own control strip and training chart, as nominal CMYK."""

from itertools import combinations, product

import numpy as np

from qcd.layout import Floats

_PAPER = (0, 0, 0, 0)
# The grey triplets of G7.
_GREYS = ((10, 7, 7, 0), (25, 19, 19, 0), (50, 40, 40, 0), (75, 66, 66, 0), (90, 85, 85, 0))
_PICTURE_COLOURS = (
    (8, 32, 42, 0), (22, 52, 63, 9), (58, 17, 4, 0), (63, 24, 88, 11), (33, 68, 81, 37), (42, 86, 12, 4),
    (4, 46, 92, 0), (83, 28, 41, 16), (14, 11, 57, 22), (47, 38, 9, 31), (27, 21, 23, 62),
)  # fmt: skip


def strip() -> Floats:
    """72 patches: paper, each ink's solid and tints, overprints, greys, shadows and picture colours."""
    inks = np.eye(4)
    ramps = [tone * ink for ink in inks for tone in (100, 90, 75, 60, 50, 40, 25, 10)]
    pairs = [tone * (one + other) for one, other in combinations(inks[:3], 2) for tone in (100, 75, 50, 25)]
    shadows = [tone * (ink + inks[3]) for ink in inks[:3] for tone in (100, 50)]
    darkest = [(100, 100, 100, 0), (80, 70, 70, 100), (50, 40, 40, 50), (50, 50, 50, 0)]
    return np.array([_PAPER, *ramps, *pairs, *_GREYS, *shadows, *darkest, _PAPER, *_PICTURE_COLOURS], float)


def chart(patches: int = 400, seed: int = 0) -> Floats:
    """Distinct patches in a shuffled order. A smaller chart keeps those that a model needs most."""
    random = np.random.default_rng(seed)
    corners = list(product((0, 100), repeat=4))
    tones = (50, 25, 75, 10, 90, 40, 60, 20, 80, 30, 70, 5, 95)
    ramps = [tone * ink for tone in tones for ink in np.eye(4)]
    grid = list(product((0, 50, 100), repeat=4))
    # Mixtures of two and three inks lie on the faces of CMYK, which an even spread would miss.
    spread = random.uniform(-12, 106, (2 * patches, 4)).clip(0, 100).round()
    wanted = np.vstack([corners, ramps, _GREYS, grid, spread])
    _, firsts = np.unique(wanted, axis=0, return_index=True)
    return np.asarray(random.permutation(wanted[np.sort(firsts)[:patches]]), float)
