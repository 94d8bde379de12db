"""A CUSUM of one signed figure, centred on the baseline, which learns the figure's noise but never a fault."""

from dataclasses import dataclass
from datetime import datetime
from math import copysign, sqrt

from msgspec import Struct

# Only what lies beyond this many standard deviations is summed. The sum signals at _THRESHOLD times
# variance / slack, which keeps the false alert rate whatever the slack.
_SLACK = 1.1
_THRESHOLD = 4.1
# How much wider the threshold is at the start, in sheets: the margin falls as they accumulate.
_CAUTION = 3
# How the threshold must grow with the long-run variance of correlated noise: fitted by simulation.
_GROWTH = 0.95
# One sheet adds at most this share of the threshold, so that a wild sheet is no trend.
_ONE_SHEET = 0.6
# Sheets this far apart are taken to be all but independent.
_LAG = 5
# The starting guess at the noise counts as this many sheets, and old sheets fade after this many.
_GUESS_SHEETS = 3
_MEMORY = 500
_GUESSED_CORRELATION = 0.5
_MOST_CORRELATION = 0.85
# The baseline was itself measured with noise, which offsets every sheet alike and would multiply the false
# alerts. The centre may follow that offset by this share of the smallest shift worth acting on, and no more.
_BASELINE_ERROR = 0.25
_CENTRE_SHEETS = 40


@dataclass(frozen=True)
class Scale:
    # The smallest shift worth acting on, and the standard deviation that is assumed at first.
    floor: float
    guess: float


class Noise(Struct, frozen=True, array_like=True):
    """Half the mean squared difference between neighbouring sheets, and between sheets _LAG apart.

    Differences do not see a lasting shift, so a fault is never learned as noise.
    """

    sheets: int = 0
    recent: tuple[float, ...] = ()
    near: float = 0.0
    far: float = 0.0

    def seen(self, lag: int) -> int:
        return min(max(self.sheets - lag, 0), _MEMORY)

    def after(self, value: float, variance: float) -> "Noise":
        means = [self.near, self.far]
        for index, lag in enumerate((1, _LAG)):
            if self.sheets >= lag:
                half_square = min((value - self.recent[-lag]) ** 2 / 2, 9 * variance)
                means[index] += (half_square - means[index]) / (self.seen(lag) + 1)
        return Noise(self.sheets + 1, (*self.recent, value)[-_LAG:], *means)


class Excursion(Struct, frozen=True, array_like=True):
    """A run of sheets on one side, from its first sheet until its signal clears or its sum falls to nothing."""

    since: datetime
    direction: int
    sheets: int = 0
    # Towards the signal; once that stands, towards clearing it.
    total: float = 0.0
    signalled: bool = False
    # While the signal stands: a slow mean of how far out the sheets lie.
    depth: float = 0.0


class Trend(Struct, frozen=True, array_like=True):
    noise: Noise = Noise()
    excursion: Excursion | None = None
    centre: float = 0.0

    @property
    def signal(self) -> int:
        """The direction of the signal that stands, or 0."""
        return self.excursion.direction if self.excursion and self.excursion.signalled else 0

    @property
    def run(self) -> int:
        return self.excursion.sheets if self.excursion else 0

    @property
    def size(self) -> float:
        """The mean of the excursion's latest sheets."""
        latest = self.noise.recent[-min(max(self.run, 1), 4) :]
        size = sum(latest) / len(latest)
        # While the signal waits to clear, the latest sheets alone would contradict it.
        if self.excursion and self.signal and self.signal * size < self.excursion.depth / 2:
            return self.signal * self.excursion.depth
        return size


class Limits(Struct, frozen=True):
    variance: float
    slack: float
    threshold: float

    @property
    def reach(self) -> float:
        """The steady shift that signals on its fourth sheet."""
        return self.slack + self.threshold / 4


def shared_correlation(trends: list[Trend]) -> float:
    """The lag-one correlation. One trend alone would need hundreds of sheets to show it."""
    sheets = 4 * _GUESS_SHEETS
    total = (1 - _GUESSED_CORRELATION) * sheets
    for trend in trends:
        if trend.noise.far > 0:
            total += min(trend.noise.near / trend.noise.far, 2) * trend.noise.seen(_LAG)
            sheets += trend.noise.seen(_LAG)
    return min(max(1 - total / sheets, 0), _MOST_CORRELATION)


def limits(noise: Noise, scale: Scale, correlation: float) -> Limits:
    """For first-order autoregressive noise; wider while few sheets have shown its size."""
    near, far = noise.seen(1), noise.seen(_LAG)
    seen = (near * noise.near / (1 - correlation) + far * noise.far / (1 - correlation**_LAG)) / 2
    variance = (seen + _GUESS_SHEETS * scale.guess**2) / ((near + far) / 2 + _GUESS_SHEETS)
    slack = max(_SLACK * sqrt(variance), scale.floor)
    lingering = ((1 + correlation) / (1 - correlation)) ** _GROWTH
    threshold = _THRESHOLD * variance / slack * lingering * (1 + _CAUTION / (near + 12))
    return Limits(variance, slack, max(threshold, scale.floor))


def step(trend: Trend, scale: Scale, correlation: float, value: float, evidence: float, at: datetime) -> Trend:
    """The trend after one more sheet. `evidence` is the part of `value` that no other cause accounts for."""
    bounds, evidence = limits(trend.noise, scale, correlation), evidence - trend.centre
    noise, excursion = trend.noise.after(value, bounds.variance), trend.excursion
    if excursion is not None:
        excursion = (_mend if excursion.signalled else _build)(excursion, bounds, noise, evidence)
    if excursion is None and abs(evidence) > bounds.slack:
        excursion = _build(Excursion(at, int(copysign(1, evidence))), bounds, noise, evidence)
    if abs(evidence) > 3 * bounds.slack or trend.signal:
        return Trend(noise, excursion, trend.centre)
    centre, most = trend.centre + evidence / (noise.seen(0) + _CENTRE_SHEETS), _BASELINE_ERROR * scale.floor
    return Trend(noise, excursion, min(max(centre, -most), most))


def _build(run: Excursion, bounds: Limits, noise: Noise, evidence: float) -> Excursion | None:
    total = run.total + min(run.direction * evidence - bounds.slack, _ONE_SHEET * bounds.threshold)
    if total < bounds.threshold:
        return Excursion(run.since, run.direction, run.sheets + 1, total) if total > 0 else None
    latest = noise.recent[-run.sheets - 1 :]
    return Excursion(run.since, run.direction, run.sheets + 1, 0.0, True, abs(sum(latest)) / len(latest))


def _mend(run: Excursion, bounds: Limits, noise: Noise, evidence: float) -> Excursion | None:
    """Clearing takes as much evidence as signalling did, and three sheets well inside the slack."""
    out = run.direction * evidence
    total = min(max(run.total + max(run.depth / 2, 0.6 * bounds.slack) - out, 0), bounds.threshold)
    latest = [run.direction * value for value in noise.recent[-3:]]
    # Noise cannot hide a fault this deep for three sheets, so those are evidence enough.
    mended = total >= bounds.threshold or (run.depth > 3 * bounds.slack and max(latest) < bounds.slack)
    if mended and max(latest) < max(bounds.slack, run.depth / 2) and out < 0.75 * bounds.slack:
        return None
    return Excursion(run.since, run.direction, run.sheets + 1, total, True, run.depth + (out - run.depth) / 10)
