"""Which ink keys to move together. A profile is one ink's change in density, zone by zone across the sheet."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qcd.layout import Floats, Positions
from qcd.quality.diagnosis.records import Pattern

# How far the keys of a good run stand from one another.
_UNEVEN = 0.025
# In units of that variance, what must be gained by setting one key apart, by a step in the profile, and by a tilt.
_KEY_COST, _STEP_COST, _TILT_COST = 11.0, 9.0, 10.0
# Some of a bar's keys are always a little off, so part of a sheet is named from this many times the usual least.
_PART_OF_SHEET = 1.6
# A zone that a step leaves no further off than this has lost nothing that can be seen or measured.
_HARMLESS = 0.01


@dataclass(frozen=True, eq=False)
class KeyGroup:
    pattern: Pattern
    # Positions in the profile.
    zones: Positions
    change: float


def key_groups(profile: Floats, least: float) -> list[KeyGroup]:
    """The groups that are `least` or more off. Taking a group's change off its zones makes none of them worse."""
    everywhere = np.arange(len(profile))
    if np.abs(profile).max() < least:
        return []
    across = everywhere - everywhere.mean()
    line = profile.mean() + across * (across @ profile) / max(across @ across, 1)
    runs, cost = _runs(profile)
    if np.square(profile - line).sum() / _UNEVEN**2 + _TILT_COST < cost:
        pattern, pieces = Pattern.TILT, [everywhere[line >= least], everywhere[line <= -least]]
    else:
        pattern, pieces = Pattern.KEYS, _levels(profile, runs, least)

    groups = []
    for piece in pieces:
        zones = _helped(profile, piece)
        if not len(zones):
            continue
        change = float(profile[zones].mean())
        whole = len(zones) == len(profile) and pattern is Pattern.KEYS
        stands_out = len(piece) == 1 and len(pieces) > 1
        if abs(change) >= (least if whole or stands_out else _PART_OF_SHEET * least):
            groups.append(KeyGroup(Pattern.WHOLE_SHEET if whole else pattern, zones, change))
    return groups


def _runs(profile: Floats) -> tuple[list[Positions], float]:
    """The cheapest division into level runs and single keys, by dynamic programming, and its cost."""
    scaled = profile / _UNEVEN
    # A key that stands apart from both its neighbours does not end their run.
    padded = np.pad(scaled, 2, mode="reflect" if len(scaled) > 2 else "edge")
    around = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1)
    around = np.where(np.abs(around - np.median(scaled)) < 2, np.median(scaled), around)
    off = np.abs(scaled - around)
    beside = np.maximum(np.append(off[1:], 0), np.append(0, off[:-1]))
    lone = (off**2 > _KEY_COST) & (beside < 0.6 * off)
    rest = np.flatnonzero(~lone)
    sums, squares = (np.append(0, np.cumsum(scaled[rest] ** power)) for power in (1, 2))
    costs, starts = np.full(len(rest) + 1, -_STEP_COST), np.zeros(len(rest) + 1, np.intp)
    for end in range(1, len(rest) + 1):
        misfits = squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        starts[end] = (costs[:end] + misfits).argmin()
        costs[end] = costs[starts[end]] + misfits[starts[end]] + _STEP_COST
    edges = [len(rest)]
    while edges[-1]:
        edges.append(int(starts[edges[-1]]))
    runs = [rest[start:end] for end, start in pairwise(edges)]
    return [*runs, *np.flatnonzero(lone)[:, None]], float(costs[-1] + _KEY_COST * lone.sum())


def _levels(profile: Floats, runs: list[Positions], least: float) -> list[Positions]:
    """Runs that stand within `least` of each other, joined."""
    levels: list[Positions] = []
    for run in sorted(runs, key=lambda run: float(profile[run].mean())):
        if levels and profile[run].mean() - profile[levels[-1]].mean() < least:
            levels[-1] = np.union1d(levels[-1], run)
        else:
            levels.append(run)
    return levels


def _helped(profile: Floats, zones: Positions) -> Positions:
    """Without the zones that the group's mean change would overshoot."""
    while len(zones):
        harm = np.abs(profile[zones] - profile[zones].mean()) - np.abs(profile[zones])
        if harm.max() <= _HARMLESS:
            break
        zones = np.delete(zones, harm.argmax())
    return zones
