"""Telling a bad measurement from a bad print. Distances are ΔE*ab unless they say otherwise."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from qcd.colorimetry.cie import delta_eab
from qcd.layout import Floats, Layout, Mask, Positions
from qcd.quality.patches import lookup
from qcd.quality.records import CutShort, Misorder, Unsound
from qcd.quality.sorting import Sorted
from qcd.sheet import Sheet

# Only a sheet with a patch this many ΔE00 off is screened at all.
_SUSPECT_DE00 = 2.5
# A patch this far from its colour may be some other patch.
_ASTRAY = 8.0
# Patches that a print fault accounts for are left nearer than this.
_EXPLAINED = 5.0
# L* of the lightest patch: below this the lamp was off, and no brightener lifts a paper above the other.
_NO_LIGHT, _TOO_LIGHT = 1.0, 125.0
# These two bound the search for runs on a large chart.
_MOST_VOTERS, _MOST_ROWS = 96, 12
# A run of misplaced patches needs the first number of them, or the second on a strip that is no longer than a row.
_RUN, _SHORT_RUN = 5, 3
# The ramps of two inks look alike and lie a constant distance apart. So a shift by more patches than a slip of the
# hand gives is believed only of a whole row.
_SLIP, _ROW = 2, 12
# The share of the stray patches that runs must account for, and of the strip that a run must span to be all of it.
_MOST = 0.7
# Another order is believed outright only if it brings the patches this many times nearer.
_TIMES_NEARER = 5.0
# A stray patch looks like another within these shares of its distance from its own colour, and of what the inks leave.
_OF_OWN, _OF_UNEXPLAINED = 0.5, 0.6
# A run's members fill at least this share of the stretch that they span. A few bad patches far apart are no run.
_DENSE = 0.25
# With fewer patches than this, the inks can be fitted to anything.
_FEWEST_TO_RULE_OUT = 8
# Colours follow another layout when the inks leave them this share of the sheet's own spread of colour.
_OF_SCATTER = 1 / 3
# For inks of any colour: a usual dot gain, as a share of x(1 - x), and the patches that each term of the fit needs.
_GAIN, _PATCHES_A_TERM = 0.4, 1.5
# Overprints of more inks than this are all but black, and need no term of their own.
_MOST_OVERPRINTED = 4


def unreadable(sheet: Sheet) -> Unsound | None:
    """Why no print can have given these readings."""
    if not len(sheet) or not np.isfinite(sheet.lab).all():
        return Unsound.NO_READING
    if not _NO_LIGHT <= sheet.lab[:, 0].max() <= _TOO_LIGHT:
        return Unsound.LIGHT
    return None


def cut_short(layout: Layout, ok_sheet: Sheet | None, chart: Sheet | None, bar_is_stated: bool) -> CutShort | None:
    """A bar that stops before the job's or the baseline's own does, or part of the way through a repeat."""
    if not layout.zones:
        return None
    sizes = {zone: patches for zone, patches in Counter(layout.zones).items() if zone is not None}
    for known in filter(None, (ok_sheet, None if bar_is_stated else chart)):
        zones = set(known.layout.zones or ()) - {None}
        if sizes.keys() < zones and _has_its_patches(known.layout, layout):
            return CutShort(len(sizes), len(zones))
        if (
            sizes.keys() == zones
            and known.layout.zones
            and known.layout.zones.count(list(sizes)[-1]) <= list(sizes.values())[-1]
        ):
            return None
    *earlier, last = sizes.values() or (0,)
    if not bar_is_stated and len(set(earlier)) == 1 and last < earlier[0]:
        return CutShort(len(sizes), None)
    return None


def _has_its_patches(known: Layout, layout: Layout) -> bool:
    tones, theirs = (np.nan_to_num(each.tones_of(known.inks)) for each in (layout, known))
    return not np.isnan(lookup(tones, theirs, theirs)).any()


class Strays(NamedTuple):
    """The process patches that may be other patches."""

    patches: Sorted
    expected_lab: Floats
    # For each process patch, how far it is from its colour, and whether that colour is known.
    distance: Floats
    known: Mask
    astray: Positions


def find_strays(patches: Sorted, expected_lab: Floats, de00: Floats, unknown: Mask | None = None) -> Strays | None:
    """None unless there are two. An `unknown` colour may lie anywhere, so it is no evidence."""
    if de00.max() <= _SUSPECT_DE00:
        return None
    distance = delta_eab(patches.process.lab, expected_lab)
    known = np.ones(len(distance), bool) if unknown is None or unknown.all() else ~unknown
    astray = np.flatnonzero((distance > _ASTRAY) & known)
    return Strays(patches, expected_lab, distance, known, astray) if len(astray) >= 2 else None


def slip(strays: Strays) -> Misorder | None:
    """Whether the whole strip was read backwards, or from a patch or two beside its first."""
    return _whole_order(strays, (None, *range(1, _SLIP + 1)))


def _whole_order(strays: Strays, shifts: Iterable[int | None]) -> Misorder | None:
    """Ink changes can mimic almost anything on a few patches, but hardly a close match in another order."""
    patches, expected_lab, distance, known, astray = strays
    # A spot may look just like the one ink that is off, as navy does when the black has not printed.
    if patches.spots and (patches.process.tones[astray] > 0).all(axis=0).any():
        return None
    lab, rows = patches.whole.lab, patches.rows
    for shift in shifts:
        for order in (-1 - rows,) if shift is None else (rows - shift, rows + shift):
            then = delta_eab(lab.take(order, axis=0, mode="wrap"), expected_lab)[known]
            perfect = then.max() < min(_EXPLAINED, distance.max() / _TIMES_NEARER)
            if perfect or (len(astray) >= _ROW and then.sum() < distance[known].sum() / _TIMES_NEARER):
                return Misorder(shift)
    return None


def disorder(strays: Strays, leftover: Floats | None = None) -> Unsound | Misorder | None:
    """Any other reason than a `slip` why the patches are not those of the layout in its order.

    `leftover` is each patch's distance from what a change of inks and paper would give.
    """
    patches, expected_lab, distance, known, astray = strays
    sheet, rows = patches.process, patches.rows
    if len(astray) >= _ROW and (shifted := _whole_order(strays, range(_SLIP + 1, _ROW))):
        return shifted
    # A print fault comes first: whatever the inks can account for is never held.
    left = distance if leftover is None else leftover
    if np.median(left[astray]) < _EXPLAINED:
        return None
    any_inks = _left_by_any_inks(sheet)
    if any_inks is not None:
        left = min(left, any_inks, key=lambda each: float(np.median(each[astray])))
    unexplained = float(np.median(left[astray]))
    if unexplained < _EXPLAINED:
        return None
    if runs := _misordered_runs(sheet.lab, rows, expected_lab, astray, distance, unexplained):
        return runs
    faults_ruled_out = any_inks is not None or (leftover is not None and len(sheet) >= _FEWEST_TO_RULE_OUT)
    if faults_ruled_out and len(astray) > known.sum() / 2 and _is_far(left[known], sheet):
        return Unsound.OTHER_LAYOUT
    return None


def follows_no_inks(sheet: Sheet) -> bool:
    """Whether no inks of any colour would print this layout so. It needs no model."""
    left = _left_by_any_inks(sheet)
    return left is not None and _is_far(left, sheet)


def _is_far(left: Floats, sheet: Sheet) -> bool:
    scatter = np.median(delta_eab(sheet.lab, sheet.lab.mean(axis=0)))
    return bool(np.median(left) > max(_ASTRAY, _OF_SCATTER * scatter))


def _left_by_any_inks(sheet: Sheet) -> Floats | None:
    """What is left of each patch by the best inks of any colour, such as swapped plates. None for too few patches."""
    tones = np.nan_to_num(sheet.tones) / 100
    bulges = tones * (1 - tones)
    areas, inks = tones + _GAIN * bulges, range(tones.shape[1])
    # Demichel's areas are sums of these products.
    overprints = [
        areas[:, list(group)].prod(axis=1)
        for size in range(_MOST_OVERPRINTED + 1)
        for group in combinations(inks, size)
    ]
    terms = np.column_stack([*overprints, bulges])
    weights, _, rank, _ = np.linalg.lstsq(terms, sheet.lab, rcond=1e-4)
    if len(sheet) < _PATCHES_A_TERM * rank + 2:
        return None
    return np.asarray(delta_eab(sheet.lab, terms @ weights) / np.sqrt(1 - rank / len(sheet)))


def _misordered_runs(
    lab: Floats, rows: Positions, expected_lab: Floats, astray: Positions, distance: Floats, unexplained: float
) -> Misorder | None:
    """Each stray patch votes for the patches that it looks like.

    In a reversed run the two positions have a constant sum, and in a shifted run a constant difference, so
    rows are found without knowing how long they are.
    """
    patches = int(rows[-1]) + 1
    stride = 1 + len(astray) // _MOST_VOTERS
    sample = astray[::stride]
    near = np.minimum(_OF_OWN * distance[sample], max(_EXPLAINED, _OF_UNEXPLAINED * unexplained))
    voter, twin = np.nonzero(cdist(lab[sample], expected_lab) < near[:, None])
    sample, twin = rows[sample], rows[twin]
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
        if votes[run] < needed or stride * len(members) < _DENSE * np.ptp(sample[members]):
            break
        runs.append(run)
        placed[members] = True
    if placed.mean() < _MOST:
        return None
    first, last = sample[placed][[0, -1]] + 1
    shift = None if runs[0] < 2 * patches else abs(runs[0] - unshifted)
    return Misorder(shift, None if last - first >= _MOST * patches else (int(first), int(last)))
