"""How much figures vary by chance: from pull to pull within a run, and from job to job.

It is learned from differences between neighbours. Those do not see a lasting shift, so a fault is not learned as noise.
"""

from bisect import bisect_left
from functools import cache

import numpy as np
from msgspec import Struct

from qcd.layout import Floats, Mask
from qcd.quality.trends.figures import Columns, rearranged
from qcd.quality.trends.history import MOST_EARLIER, ROWS, Splits

# Old differences fade after about this many.
_MEMORY = 300
# One difference counts as no more than this many variances, since it may be a fault's first sheet.
_MOST_VARIANCES = 7
# A variance from n differences is widened by this over n: at our thresholds, that is about Student's t.
_CAUTION = 8

# The correlation shows in how much more sheets differ when they are this far apart than when they are neighbours.
_LAG = 4
_CORRELATIONS = np.linspace(0, 0.9, 37)
_FAR_OVER_NEAR = ((1 - _CORRELATIONS**_LAG) / (1 - _CORRELATIONS)).tolist()
# It is taken to be 0.5 at first, which counts as this many differences.
_GUESSED_CORRELATION, _CORRELATION_WEIGHT = 0.5, 60


class Spread(Struct, frozen=True, array_like=True):
    """Half the mean squared difference between neighbours, which for independent values is their variance."""

    # (2, figures): the count and the sum.
    totals: Floats
    # (figures,): the estimate from them.
    variance: Floats

    @classmethod
    def of(cls, totals: Floats, columns: Columns, guess: float, guess_weight: float, kind_weight: float) -> "Spread":
        """Each figure leans on those of its kind, and they on the guess. A weight is a number of differences."""
        counts, sums = totals[0], totals[1]
        of_kind = np.bincount(columns.kind, counts)[columns.kind] + guess_weight
        alike = (np.bincount(columns.kind, sums)[columns.kind] + guess * guess_weight) / of_kind
        own = (sums + kind_weight * alike) / (counts + kind_weight)
        return cls(totals, own * (1.0 + _CAUTION / of_kind))

    def totals_after(self, differences: Floats) -> Floats:
        known = differences == differences
        halves = np.fmin(differences * differences / 2, _MOST_VARIANCES * self.variance)
        return np.asarray(self.totals + known * (np.array([known, halves]) - self.totals / _MEMORY))


class Noise(Struct, frozen=True, array_like=True):
    pulls: Spread
    jobs: Spread
    # Of the figures that are set for each job: a count, and the sums of half squares at lags 1 and _LAG.
    lags: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def unknown(cls, columns: Columns) -> "Noise":
        nothing = np.zeros((2, len(columns.figures)))
        return cls(_pulls(nothing, columns), _jobs(nothing, columns))

    def under(self, old: Columns, new: Columns) -> "Noise":
        pulls, jobs = (rearranged(spread.totals, old, new, 0) for spread in (self.pulls, self.jobs))
        return Noise(_pulls(pulls, new), _jobs(jobs, new), self.lags)

    def after_pull(self, values: Floats, moving: Mask, columns: Columns) -> "Noise":
        """`values` is a run's (sheets, figures), of which the last is new. `moving` figures may have just stepped."""
        if len(values) < 2:
            return self
        near, lags = values[-1] - values[-2], self.lags
        if len(values) > _LAG:
            halves = np.square([near, values[-1] - values[-1 - _LAG]]) / (2 * self.pulls.variance)
            # NaN fails the comparison too.
            usual = columns.is_set_for_each_job & ~moving & (np.maximum(halves[0], halves[1]) < 3 * _MOST_VARIANCES)
            new = (int(np.count_nonzero(usual)), *halves.compress(usual, axis=1).sum(axis=1).tolist())
            count, near_sum, far_sum = (old * (1 - 1 / _MEMORY) + more for old, more in zip(lags, new, strict=True))
            lags = count, near_sum, far_sum
        if np.count_nonzero(moving):
            near = np.where(moving & (near * near > 2 * _MOST_VARIANCES * self.pulls.variance), np.nan, near)
        return Noise(_pulls(self.pulls.totals_after(near), columns), self.jobs, lags)

    def after_job(self, levels: Floats, columns: Columns) -> "Noise":
        """`levels` is (jobs, figures), of which the last has just ended."""
        if len(levels) < 2:
            return self
        return Noise(self.pulls, _jobs(self.jobs.totals_after(levels[-1] - levels[-2]), columns), self.lags)

    @property
    def of_a_job(self) -> Floats:
        """The variance of a job's level, (figures,). No press is trusted to repeat within half the usual set-up."""
        return np.maximum(self.jobs.variance, 0.25)

    def of_a_mean(self, sheets: int) -> Floats:
        """The variance of the mean of so many pulls in a row, (figures,)."""
        return np.asarray(self.pulls.variance * _variances(self._correlation())[0][sheets])

    def of_a_move(self, before: int, after: int) -> Floats:
        return np.asarray(self.pulls.variance * _variances(self._correlation())[1][before, after])

    def of_moves(self, splits: Splits) -> Floats:
        """The variance of each of a run's moves, (rows, figures)."""
        table = _variances(self._correlation())[1]
        return np.asarray(self.pulls.variance * table[splits.before_count.astype(int), splits.after_count.astype(int)])

    def _correlation(self) -> int:
        """Its place in _CORRELATIONS."""
        _, near, far = self.lags
        guess = (1 - _GUESSED_CORRELATION**_LAG) / (1 - _GUESSED_CORRELATION)
        ratio = (far + guess * _CORRELATION_WEIGHT) / (near + _CORRELATION_WEIGHT)
        return min(bisect_left(_FAR_OVER_NEAR, ratio), len(_CORRELATIONS) - 1)


def _pulls(totals: Floats, columns: Columns) -> Spread:
    """At first as on a noisy press: 0.02 D with a correlation of 0.5."""
    return Spread.of(totals, columns, guess=0.22, guess_weight=2, kind_weight=60)


def _jobs(totals: Floats, columns: Columns) -> Spread:
    return Spread.of(totals, columns, guess=1.0, guess_weight=80, kind_weight=200)


@cache
def _variances(correlation: int) -> tuple[Floats, Floats]:
    """For first-order autoregressive noise, in units of `Spread.variance`.

    The variance of a mean, by its count; and of the difference between two adjoining means, by their two counts.
    """
    r, n = _CORRELATIONS[correlation], np.arange(ROWS + MOST_EARLIER + 1.0).clip(1)
    tails = (1 - r**n) / ((1 - r) * n)
    means = ((1 + r) - 2 * r * tails) / ((1 - r) * n)
    return means / (1 - r), (np.add.outer(means, means) - 2 * r * np.outer(tails, tails)) / (1 - r)
