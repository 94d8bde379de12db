"""A speck of bare paper on one of a bar's solids takes much off its density, and next to nothing off its colour.

So the fit, which goes mostly by colour, does not see it, and the solid's own density would move a key.
"""

import numpy as np

from qcd.colorimetry.variation import median
from qcd.layout import Floats, Mask, Positions
from qcd.quality.diagnosis.gauges import densities_of, lab_of

# The losses of density that are looked into. A smaller one moves no key, and a larger one shows in the fit.
_LOSSES = (0.07, 0.45)
# In Lab, a thinner film must miss the patch's colour by this much, and by this many times what a hickey misses it by.
_LEAST_MISS, _TIMES_WORSE = 1.2, 2.0
# With fewer solids than this, an ink has no usual level for one of them to stand out from.
_FEWEST_SOLIDS = 3
# Below this chroma, bare paper and a thinner film differ in colour by little more than noise.
_LEAST_CHROMA = 15.0


def has_hue(logs: Floats) -> bool:
    return bool(np.hypot(*lab_of(logs)[1:]) > _LEAST_CHROMA)


def hickeys(logs: Floats, expected: Floats, solids: Mask, films: Floats, paper: Floats) -> Positions:
    """The solids that have lost density as bare paper loses it, and not as a thinner film does.

    `logs` and `expected` are (patches, channels), `solids` (inks, patches), and `paper` (channels,). `films` is
    (inks, patches, channels): how a thicker film moves the logs. Black looks the same either way, and is not found.
    """
    found: list[int] = []
    for ink, rows in enumerate(map(np.flatnonzero, solids)):
        if len(rows) < _FEWEST_SOLIDS:
            continue
        moved, channel = logs[rows] - expected[rows], 3 + ink
        usual = expected[rows] + median(moved)
        losses = densities_of(usual - logs[rows])[:, ink]
        for at in np.flatnonzero((losses > _LOSSES[0]) & (losses < _LOSSES[1])).tolist():
            before, now = usual[at], logs[rows[at]]
            if not has_hue(before) or paper[channel] <= now[channel]:
                continue
            bared = _to_match(np.exp(before), np.exp(paper) - np.exp(before), np.exp(now), channel)
            thinned = [_to_match(before, way, now, channel) for way in (films[ink, rows[at]], before - paper)]
            as_hickey, *as_film = np.linalg.norm(lab_of(np.array([np.log(bared), *thinned])) - lab_of(now), axis=1)
            if min(as_film) > max(_LEAST_MISS, _TIMES_WORSE * as_hickey):
                found.append(rows[at])
    return np.array(found, np.intp)


def _to_match(start: Floats, way: Floats, wanted: Floats, channel: int) -> Floats:
    """Moved along `way` until one channel is as wanted."""
    return np.asarray(start + way * (wanted[channel] - start[channel]) / way[channel])
