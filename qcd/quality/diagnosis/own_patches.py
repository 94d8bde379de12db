"""What each ink's own solid and ramp show, which the fitted figures must agree with."""

from dataclasses import dataclass

import numpy as np

from qcd.layout import Floats, Mask
from qcd.models.physics import Part
from qcd.quality.diagnosis.gauges import READ_AT, Gauges, ToneReader, densities_of
from qcd.quality.patches import SAME_TONE

# A tint stands for the highlights, mid-tones or shadows only this near to where they are read.
_NEAR = (3.0, 10.0, 5.0)
# How far a fitted density and the three tone values may lie from the ink's own patches: a little over their noise.
_LEEWAY = np.array([0.013, 1.5, 0.9, 0.8])
# That holds for a solid that takes this much off the paper's reflectance. A weaker ink's tone values are noisier.
_USUAL_CONTRAST = 0.8
# A patch's reference is well known if it makes the patch no more than this many times as uncertain.
_WELL_KNOWN = 1.5


@dataclass(frozen=True, eq=False)
class Shown:
    # (inks,): absolute densities, through each ink's filter.
    paper: Floats
    solids: Floats
    # (inks, 4), as the gauges give them.
    figures: Floats
    # (tints,): tone values.
    tints: Floats


class OwnPatches:
    """The paper, solids and single-ink tints among the `kept` patches. Tones are (patches, inks) of ink."""

    def __init__(self, gauges: Gauges, tones: Floats, kept: Mask, weights: Floats) -> None:
        self._gauges, count = gauges, tones.shape[1]
        printed = tones > SAME_TONE
        alone = printed & ((printed.sum(axis=1) == 1) & kept)[:, None]
        # (inks, patches)
        self.solids = (alone & (tones >= 100 - SAME_TONE)).T
        patches, inks = np.nonzero(alone & ~self.solids.T)
        steps, step = np.unique(np.c_[inks, tones[patches, inks].round(1)], axis=0, return_inverse=True)
        tints = np.zeros((len(steps), len(tones)), bool)
        tints[step.ravel(), patches] = True
        rows = np.vstack([~printed.any(axis=1) & kept, self.solids, tints])
        has = np.count_nonzero(rows, axis=1) > 0
        self.has_solid, self._lacking = has[1 : 1 + count], np.flatnonzero(~has)
        self._means = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
        tint_inks = steps[:, 0].astype(np.intp)
        self._tones = ToneReader(gauges.inks, tint_inks)
        doubts = self._means @ (1 / weights)

        # (inks, tints): those near 50 % whose reference is well known.
        self.mid_tones = (tint_inks == np.arange(count)[:, None]) & (np.abs(steps[:, 1] - READ_AT[1]) <= _NEAR[1])
        self.mid_tones &= doubts[1 + count :] < _WELL_KNOWN
        # (inks, READ_AT, tints): interpolates along each ramp.
        self._along = np.zeros((count, len(READ_AT), len(steps)))
        # (inks, 4), infinite where the ink has no patch for the figure.
        self.leeway = np.full((count, 4), np.inf)
        read = 10 ** -densities_of(gauges.baseline)
        weakness = (_USUAL_CONTRAST / (read[0] - read[1 : 1 + count].diagonal()).clip(0.1)).clip(1)
        for ink in range(count):
            ramp = np.flatnonzero(tint_inks == ink)
            for at, unit in zip(ramp, np.eye(len(ramp)), strict=True):
                self._along[ink, :, at] = np.interp(READ_AT, steps[ramp, 1], unit)
            near = (np.abs(steps[ramp, 1, None] - READ_AT) <= _NEAR).any(axis=0)
            doubt = np.append(doubts[1 + ink], weakness[ink] * self._along[ink] @ doubts[1 + count :])
            self.leeway[ink] = np.where(self.has_solid[ink] & np.append(True, near), _LEEWAY * doubt, np.inf)

    def density_by_colour(self, differences: Floats) -> Floats:
        """(inks,): the change in each solid that its X, Y and Z show, from their (patches, 3) differences of logs."""
        count, gauges = len(self.solids), self._gauges
        rows, each = self._means[: 1 + count] @ differences, np.arange(count)
        films = np.eye(len(gauges.responses))[[gauges.responses.of_ink(ink, Part.FILM)[0] for ink in range(count)]]
        film = (gauges.moved(gauges.baseline, films) - gauges.baseline)[each, 1 + each, :3]
        return np.asarray(((rows[1:] - rows[0]) * film).sum(axis=1) / (film**2).sum(axis=1).clip(1e-9))

    def read(self, logs: Floats, gauges: Floats) -> Shown:
        """`gauges` stand in for paper or a solid that the layout lacks."""
        rows = self._means @ logs
        if len(self._lacking):
            rows[self._lacking] = gauges[self._lacking]
        paper, (solids, tints) = densities_of(rows[0]), self._tones.read(rows)
        return Shown(paper, paper + solids, np.concatenate([solids[:, None], self._along @ tints], axis=1), tints)
