"""Telling a new job from a fault where no name says so: a set-up moves every ink a little, and a fault moves few."""

import numpy as np

from qcd.layout import Floats, Mask
from qcd.quality.trends.figures import Columns
from qcd.quality.trends.history import History, Splits

# The chance that a fault begins in one figure on one sheet, and the variance of its size in set-ups.
_FAULT_CHANCE, _FAULT_VARIANCE = 0.002, 12.0
# The chance that a figure is far out after a set-up, as it is during make-ready.
_FAR_OUT = 0.03


def set_up_chances(history: History, splits: Splits, variance: Floats, of_a_job: Floats, columns: Columns) -> Floats:
    """For each row, the chance that the press was set up anew for it. Their sum is at most 1.

    `variance` is that of the moves by noise alone, (rows, figures), and `of_a_job` that of a set-up, (figures,).
    """
    priors = np.array([row.set_up_chance for row in history.rows])
    if not priors.any():
        return priors

    def log_ratios(figures: Mask, extra_variance: Floats | float) -> Floats:
        """How much likelier each move is with that much more variance than with none."""
        moves, noise = splits.moves[:, figures], variance[:, figures]
        wider = noise + extra_variance
        return np.asarray((moves * moves * (1 / noise - 1 / wider) - np.log(wider / noise) * (moves != 0)) / 2)

    inks = columns.is_set_for_each_job
    fault, usual = log_ratios(inks, _FAULT_VARIANCE), log_ratios(inks, 2 * of_a_job[inks])
    set_up = np.logaddexp(usual + np.log(1 - _FAR_OUT), fault + np.log(_FAR_OUT)).sum(axis=1)
    if columns.is_zone.any():
        # Keys that have all moved show a set-up. Keys that have not prove nothing, since two jobs can be alike.
        keys = log_ratios(columns.is_zone, 2 * of_a_job[columns.is_zone])
        set_up += np.logaddexp(0, np.minimum(keys, 3).sum(axis=1)) - np.log(2)
    only_faults = np.logaddexp(0, np.logaddexp.reduce(fault, axis=0) + np.log(_FAULT_CHANCE)).sum()
    possible = (priors > 0) & splits.moves.any(axis=1)
    log_odds = np.where(possible, np.log(priors.clip(1e-9)) + set_up - only_faults, -np.inf)
    return np.asarray(np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0)))
