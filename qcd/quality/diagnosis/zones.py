"""Which ink keys to move together. A profile is one ink's change in density, zone by zone across the sheet."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qcd.colorimetry.variation import median
from qcd.layout import Floats, Positions
from qcd.quality.diagnosis.records import Pattern

# How far the keys of a good run stand from their mean, in density: in a very even run, usually, and at the most.
_EVEN, _UNEVEN, _MOST_UNEVEN = 0.015, 0.025, 0.06
# A sheet's own unevenness is taken as this many times its keys' median deviation, which errs on the high side.
_OF_MEDIAN = 2.3
# In units of that variance, what must be gained by setting one key apart, by a step in the profile, and by a tilt.
_KEY_COST, _STEP_COST, _TILT_COST = 11.0, 9.0, 10.0
# Some of a bar's keys are always a little off, so part of a sheet is named from this many times the usual least.
_PART_OF_SHEET = 1.6
# Where this share of the keys stand together, it is the whole sheet that moved.
_MOST_KEYS = 0.85
# A zone that a step leaves no further off than this has lost nothing that can be seen or measured.
_HARMLESS = 0.01


@dataclass(frozen=True, eq=False)
class KeyGroup:
    pattern: Pattern
    # Positions in the profile.
    zones: Positions
    change: float


def stale_levels(changes: Floats, levels: Floats) -> Floats:
    """What this sheet no longer shows of the unevenness that the baseline's own keys had. All are (zones, inks).

    Keys are set anew for each job. Their old unevenness would then look like as many small faults.
    """
    uneven = (levels - median(levels)).clip(-_MOST_UNEVEN, _MOST_UNEVEN)
    apart = (changes - median(changes)).clip(-2 * _MOST_UNEVEN, 2 * _MOST_UNEVEN)
    gone = -np.vdot(apart, uneven) / (np.vdot(uneven, uneven) + 1e-9)
    return np.asarray(np.clip(gone, 0, 1) * uneven)


def key_groups(profile: Floats, stale: Floats, least: float) -> list[KeyGroup]:
    """The groups that are `least` or more off. Taking a group's change off its zones makes none of them worse."""
    shape, everywhere = profile + stale, np.arange(len(profile))
    if np.abs(shape).max() < least / 2:
        return []
    across = everywhere - (len(profile) - 1) / 2
    line = _mean(shape) + across * (across @ shape) / max(across @ across, 1)
    uneven = min(max(_OF_MEDIAN * float(median(np.abs(shape - median(shape)))), _EVEN), _UNEVEN)
    runs, cost = _runs(shape / uneven, everywhere)
    if np.square(shape - line).sum() / uneven**2 + _TILT_COST < cost and np.ptp(line) >= _PART_OF_SHEET * least:
        pattern, pieces = Pattern.TILT, [everywhere[line >= least], everywhere[line <= -least]]
    else:
        pattern, pieces = Pattern.KEYS, _levels(shape, runs, _PART_OF_SHEET * least)

    groups = []
    for piece in filter(len, pieces):
        change = _mean(profile[piece])
        most = pattern is Pattern.KEYS and len(piece) >= _MOST_KEYS * len(profile)
        if most and abs(change) >= least and _harm(shape, change).max() <= _HARMLESS:
            groups.append(KeyGroup(Pattern.WHOLE_SHEET, everywhere, change))
            continue
        stands_out = len(piece) == 1 and len(pieces) > 1
        if abs(change) >= least * (0.5 if stands_out else _PART_OF_SHEET) and len(zones := _helped(shape, piece)):
            groups.append(KeyGroup(pattern, zones, _mean(profile[zones])))
    return groups


def _mean(values: Floats) -> float:
    return float(values.sum()) / len(values)


def _harm(profile: Floats, change: float) -> Floats:
    return np.asarray(np.abs(profile - change) - np.abs(profile))


def _runs(profile: Floats, zones: Positions) -> tuple[list[Positions], float]:
    """These zones divided into levels, and what that costs. The stretch that stands out most goes first.

    The profile is in units of its unevenness.
    """
    count, scaled = len(zones), profile[zones] - _mean(profile[zones])
    sums, (scales, costs) = np.concatenate([[0.0], scaled.cumsum()]), _stretches(count)
    gains = np.square(sums - sums[:, None]) * scales - costs
    start, end = divmod(int(gains.argmax()), count + 1)
    if gains[start, end] <= 0 or end - start == count:
        return [zones], float(scaled @ scaled)
    inside, inside_cost = _runs(profile, zones[start:end])
    outside, outside_cost = _runs(profile, np.append(zones[:start], zones[end:]))
    return inside + outside, inside_cost + outside_cost + float(costs[start, end])


@lru_cache(64)
def _stretches(zones: int) -> tuple[Floats, Floats]:
    """For each start and end of a stretch: what its squared sum counts for, and what it costs to set it apart."""
    edges = np.arange(zones + 1)
    lengths, inner = edges - edges[:, None], (edges > 0) & (edges < zones)
    costs = np.where(lengths == 1, _KEY_COST, _STEP_COST * (inner[:, None] + inner.astype(float)))
    return zones / np.maximum(lengths * (zones - lengths), 1) * (lengths > 0), costs


def _levels(profile: Floats, runs: list[Positions], least: float) -> list[Positions]:
    """Runs that stand within `least` of each other, joined. A key that stands alone stays so."""
    levels: list[Positions] = []
    for run in sorted((run for run in runs if len(run) > 1), key=lambda run: _mean(profile[run])):
        if levels and _mean(profile[run]) - _mean(profile[levels[-1]]) < least:
            levels[-1] = np.union1d(levels[-1], run)
        else:
            levels.append(run)
    return levels + [run for run in runs if len(run) == 1]


def _helped(profile: Floats, zones: Positions) -> Positions:
    """Without the zones that the group's mean change would overshoot."""
    while len(zones):
        harm = _harm(profile[zones], _mean(profile[zones]))
        if harm.max() <= _HARMLESS:
            break
        zones = zones[harm < max(_HARMLESS, harm.max() / 2)]
    return zones
