"""Telling a new job from a fault where no name says so: a set-up moves every ink a little, and a fault moves few."""

from dataclasses import dataclass

import numpy as np

from qcd.layout import Floats, Mask
from qcd.quality.diagnosis.records import Cause
from qcd.quality.trends.figures import Figure, Sample
from qcd.quality.trends.history import History, Splits

# The chance that a fault begins in one figure on one sheet, and the variance of its size in set-ups.
_FAULT_CHANCE, _FAULT_VARIANCE = 0.002, 12.0
# The chance that a figure is far out after a set-up, as it is during make-ready.
_FAR_OUT = 0.03
# Few set-ups differ by more than this many.
_USUAL_MOVE = 2.5
# As a log ratio, so that a few keys that have moved far do not make a set-up.
_MOST_FROM_A_KEY = 3
# Above the first chance of a set-up, a move at about that sheet is not called a fault. At the second a new run
# begins once it has three sheets, and at the third at once.
_POSSIBLE, _LIKELY, _CERTAIN = 0.15, 0.6, 0.99


@dataclass(frozen=True, eq=False)
class SetUps:
    # For each row of a run, the chance that the press was set up anew for it; and that its keys were, too.
    chances: Floats
    of_keys: Floats

    def first_row(self) -> int | None:
        """Of a new run, if one has plainly begun."""
        row = int(self.chances.argmax())
        needed = _LIKELY if len(self.chances) - row >= 3 else _CERTAIN
        return row if _near(self.chances, row) > needed else None

    def may_explain(self, row: int, is_zone: bool) -> bool:
        return _near(self.of_keys if is_zone else self.chances, row) > _POSSIBLE

    def may_be_new(self) -> bool:
        """Whether the newest sheet may be a new run's first."""
        return bool(self.chances[-1] > _POSSIBLE)


def _echo_variance(splits: Splits, sample: Sample) -> Floats:
    """The largest move, if it is of an ink's density, shows in its dot gain, which is no second move: (figures,)."""
    columns = sample.columns
    sizes, variance = np.abs(splits.moves).max(axis=0) * columns.is_set_for_each_job, np.zeros(len(columns.figures))
    figure, beyond = columns.figures[sizes.argmax()], max(sizes.max() - _USUAL_MOVE, 0)
    gain = columns.index.get(Figure(Cause.DOT_GAIN, figure.ink))
    if figure.cause is Cause.DENSITY and gain is not None:
        variance[gain] = (beyond * (0.5 + sample.couplings.get(figure.ink or "", 0))) ** 2
    return variance


def _near(chances: Floats, row: int) -> float:
    return float(sum(chances[max(row - 2, 0) : row + 3].tolist()))


def weigh_set_ups(history: History, splits: Splits, variance: Floats, of_a_job: Floats, sample: Sample) -> SetUps:
    """By Bayes' rule, against faults in single figures or no change at all.

    `variance` is that of the moves by noise alone, (rows, figures), and `of_a_job` that of a set-up, (figures,).
    """
    priors = np.array([row.set_up_chance for row in history.rows])
    if not np.count_nonzero(priors):
        return SetUps(priors, priors)

    columns, variance = sample.columns, variance + _echo_variance(splits, sample)

    def log_ratios(figures: Mask, extra_variance: Floats | float) -> Floats:
        """How much likelier each move is with that much more variance than with none."""
        moves, noise = splits.moves[:, figures], variance[:, figures]
        wider = noise + extra_variance
        return np.asarray((moves * moves * (1 / noise - 1 / wider) - np.log(wider / noise) * (moves != 0)) / 2)

    inks = columns.is_set_for_each_job
    fault, usual = log_ratios(inks, _FAULT_VARIANCE), log_ratios(inks, 2 * of_a_job[inks])
    set_up = np.logaddexp(usual + np.log(1 - _FAR_OUT), fault + np.log(_FAR_OUT)).sum(axis=1)
    keys_moved = np.zeros(len(priors))
    if columns.is_zone.any():
        # Keys that have all moved show a set-up. Keys that have not prove nothing, since two jobs can be alike.
        keys = np.minimum(log_ratios(columns.is_zone, 2 * of_a_job[columns.is_zone]), _MOST_FROM_A_KEY).sum(axis=1)
        set_up += np.logaddexp(0, keys) - np.log(2)
        keys_moved = np.exp(keys - np.logaddexp(0, keys))
    only_faults = np.logaddexp(0, np.logaddexp.reduce(fault, axis=0) + np.log(_FAULT_CHANCE)).sum()
    possible = (priors > 0) & splits.moves.any(axis=1)
    log_odds = np.where(possible, np.log(priors.clip(1e-9)) + set_up - only_faults, -np.inf)
    chances = np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
    return SetUps(chances, chances * keys_moved)
