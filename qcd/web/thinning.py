"""Which points of a long series to draw, so that no spike is lost."""

import numpy as np

from qcd.layout import Floats, Positions

SPANS = 200
MOST_PEAKS = 500


def thin(times: Floats, values: Floats, limit: float) -> Positions:
    """The ends, the highest and lowest point in each span of time, and the peak of each run beyond the limit.

    Where there are more than MOST_PEAKS such runs, a lesser one may be hidden by a taller one in its own span.
    `times` rises. NaNs are left out.
    """
    known = np.flatnonzero(~np.isnan(values))
    if len(known) <= 2 * SPANS:
        return known
    if len(known) < len(values):
        times, values = times[known], values[known]
    spans = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], SPANS, endpoint=False)))
    kept = [np.array([0, len(known) - 1]), _highest(values, spans), _highest(-values, spans)]
    sizes = np.abs(values)
    if len(beyond := np.flatnonzero(sizes > limit)):
        new_run = (np.diff(beyond) > 1) | (np.diff(np.sign(values[beyond])) != 0)
        peaks = beyond[_highest(sizes[beyond], np.flatnonzero(np.r_[True, new_run]))]
        kept.append(peaks[np.argsort(sizes[peaks])[-MOST_PEAKS:]])
    return np.asarray(known[np.unique(np.concatenate(kept))])


def _highest(values: Floats, starts: Positions) -> Positions:
    """Where the first highest value lies, in each stretch from one start to the next."""
    tops = np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(values)))
    at_top = np.flatnonzero(values == tops)
    return at_top[np.searchsorted(at_top, starts)]
