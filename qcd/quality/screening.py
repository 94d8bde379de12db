"""Telling a bad measurement from a bad print. Distances are ΔE*ab unless they say otherwise."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy.spatial.distance import cdist

from qcd.layout import Floats, Mask, Positions
from qcd.models.neugebauer import demichel
from qcd.quality.diagnosis.fit import Fit, InkFitter
from qcd.sheet import Sheet

# Only a sheet with a patch this far off is screened at all.
SUSPECT_DE00 = 2.5
# A patch this far from its colour may be some other patch.
_ASTRAY = 8.0
# Patches that a print fault accounts for are left nearer than this.
_EXPLAINED = 5.0
# L* of the lightest patch: below this the lamp was off, and no brightener lifts a paper above the other.
_NO_LIGHT, _TOO_LIGHT = 1.0, 125.0
# These two bound the search for runs on a large chart.
_MOST_VOTERS, _MOST_ROWS = 96, 12
# The patches that make a run. The like ramps of two inks also lie a constant distance apart, so a shift by more
# than a slip of the hand needs a whole row. A strip no longer than a row has few to give.
_SLIP, _ROW, _RUN, _SHORT_RUN = 2, 12, 5, 3
# The share of the stray patches that runs must account for, and of the strip that a run must span to be all of it.
_MOST = 0.7
# A misread patch is left this many times the fit's own doubt and the others' median, at least this far, and by
# this share of all that it moved: a smaller remainder is the echo of a real fault.
_TIMES_DOUBT, _TIMES_MEDIAN, _LEAST_STRAY, _STRAY_SHARE = 4.0, 6.0, 3.0, 0.4


class Unsound(Enum):
    NO_READING = auto()
    LIGHT = auto()
    OTHER_LAYOUT = auto()


@dataclass(frozen=True)
class Misorder:
    # None for a reversal.
    shift: int | None
    # The first and the last, from 1. None for the whole strip.
    patches: tuple[int, int] | None = None


def unreadable(sheet: Sheet) -> Unsound | None:
    """Why no print can have given these readings."""
    if not len(sheet) or not np.isfinite(sheet.lab).all():
        return Unsound.NO_READING
    if not _NO_LIGHT <= sheet.lab[:, 0].max() <= _TOO_LIGHT:
        return Unsound.LIGHT
    return None


def disorder(sheet: Sheet, expected_lab: Floats, fit: Fit | None) -> Unsound | Misorder | None:
    """Why the patches are not those of the layout in its order. None if they are."""
    distance = np.linalg.norm(sheet.lab - expected_lab, axis=1)
    astray = np.flatnonzero(distance > _ASTRAY)
    if len(astray) < 2:
        return None
    # Ink changes can mimic almost anything on a few patches, but hardly a perfect match in another order.
    for order, shift in ((sheet.lab[::-1], None), (np.roll(sheet.lab, 1, 0), 1), (np.roll(sheet.lab, -1, 0), 1)):
        if np.linalg.norm(order - expected_lab, axis=1).max() < min(_EXPLAINED, distance.max() / 5):
            return Misorder(shift)

    # A print fault comes first: whatever the inks can account for is never held.
    leftover = distance if fit is None else fit.leftover
    if np.median(leftover[astray]) < _EXPLAINED:
        return None
    any_inks = _left_by_any_inks(sheet)
    if any_inks is not None:
        leftover = min(leftover, any_inks, key=lambda left: float(np.median(left[astray])))
    unexplained = float(np.median(leftover[astray]))
    if unexplained < _EXPLAINED:
        return None
    if reason := _misordered_runs(sheet.lab, expected_lab, astray, distance, unexplained):
        return reason
    scatter = np.median(np.linalg.norm(sheet.lab - sheet.lab.mean(axis=0), axis=1))
    faults_ruled_out = any_inks is not None or (fit is not None and len(sheet) >= 8)
    if faults_ruled_out and len(astray) > len(sheet) / 2 and np.median(leftover) > max(_ASTRAY, scatter / 3):
        return Unsound.OTHER_LAYOUT
    return None


def _left_by_any_inks(sheet: Sheet) -> Floats | None:
    """What is left by the best four inks of any colour, such as swapped plates. None for too few patches."""
    tones = sheet.tones / 100
    bulges = tones * (1 - tones)
    terms = np.hstack([demichel(tones + 0.4 * bulges), bulges])
    weights, _, rank, _ = np.linalg.lstsq(terms, sheet.lab, rcond=1e-3)
    if len(sheet) < 1.5 * rank + 2:
        return None
    return np.asarray(np.linalg.norm(sheet.lab - terms @ weights, axis=1) / np.sqrt(1 - rank / len(sheet)))


def _misordered_runs(
    lab: Floats, expected_lab: Floats, astray: Positions, distance: Floats, unexplained: float
) -> Misorder | None:
    """Each stray patch votes for the patches that it looks like.

    In a reversed run the two positions have a constant sum, and in a shifted run a constant difference, so
    rows are found without knowing how long they are.
    """
    patches = len(lab)
    stride = 1 + len(astray) // _MOST_VOTERS
    sample = astray[::stride]
    near = np.minimum(distance[sample] / 2, max(_EXPLAINED, 0.6 * unexplained))
    voter, twin = np.nonzero(cdist(lab[sample], expected_lab) < near[:, None])
    # Sums take the ballots below 2 * patches, and differences those around `unshifted`.
    unshifted = 3 * patches
    ballots = np.concatenate([sample[voter] + twin, unshifted + twin - sample[voter]])
    voter = np.tile(voter, 2)
    placed = np.zeros(len(sample), bool)
    runs: list[int] = []
    for _ in range(_MOST_ROWS):
        votes = np.bincount(ballots[~placed[voter]], minlength=4 * patches)
        run = int(votes.argmax())
        far_shift = run >= 2 * patches and abs(run - unshifted) > _SLIP
        needed = _ROW if far_shift else _RUN if patches > _ROW else _SHORT_RUN
        members = voter[ballots == run]
        # A few bad patches far apart are no run, whatever they look like.
        if votes[run] < needed or 4 * stride * len(members) < np.ptp(sample[members]):
            break
        runs.append(run)
        placed[members] = True
    if placed.mean() < _MOST:
        return None
    first, last = sample[placed][[0, -1]] + 1
    shift = None if runs[0] < 2 * patches else abs(runs[0] - unshifted)
    return Misorder(shift, None if last - first >= _MOST * patches else (int(first), int(last)))


def misread(sheet: Sheet, fitter: InkFitter, fit: Fit, suspect: Mask) -> Positions:
    """The lone patches, among the suspect ones, that the changes shown by all the others cannot explain."""
    most = 1 + len(sheet) // 200
    moved = np.linalg.norm(sheet.lab - fitter.lab, axis=1)
    # A misread solid pulls the fit towards itself, so the patch that moved most is tried as well.
    tried = np.union1d(np.argsort(-fit.leftover)[: most + 1], moved.argmax())
    if len(sheet) < 3 * len(tried) or not suspect[tried].any():
        return tried[:0]
    rest = fitter.fit(sheet, without=tried)
    bound = np.maximum(
        _TIMES_DOUBT * fitter.doubt(rest, tried), max(_LEAST_STRAY, _TIMES_MEDIAN * np.median(rest.leftover))
    )
    stray = tried[suspect[tried] & (rest.leftover[tried] > np.maximum(bound, _STRAY_SHARE * moved[tried]))]
    return stray if len(stray) <= most else tried[:0]
