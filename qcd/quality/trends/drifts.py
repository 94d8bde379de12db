"""A drift is one figure that has left where it ran: how it is found, followed and ended."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from math import copysign, isnan, sqrt
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qcd.layout import Floats, Mask
from qcd.quality.diagnosis.records import Cause
from qcd.quality.trends.figures import Figure, Sample
from qcd.quality.trends.history import History, Splits
from qcd.quality.trends.noise import Noise

# For each figure, the share of another's move that shows in it too, with both in set-ups. A thicker film reads as dot
# gain, and a weak ink's does so by more than this: see `Sample.couplings`.
_ECHOES = {
    Cause.DOT_GAIN: {Cause.DENSITY: 0.6},
    Cause.HIGHLIGHTS: {Cause.DENSITY: 0.4, Cause.DOT_GAIN: 0.5},
    Cause.SHADOWS: {Cause.DENSITY: 0.4, Cause.DOT_GAIN: 0.5},
    Cause.CAST: {Cause.DENSITY: 3.0},
}
# Beside a move this many times larger, a small one is more likely the fit's error.
_DWARFED = 6
# What a layout leaves uncertain is alike on every sheet and never averages out, so a move must be this many times it.
_BEYOND_DOUBT = 2
# It takes this many inks to have a cause in common.
_FEWEST_SHARING = 3
# A drift ends on this many good sheets, or on more, up to the second number, where noise could hide it for so long.
GOOD_SHEETS, _MOST_GOOD_SHEETS = 3, 8
_HIDDEN_BY_NOISE = 3.5
# A fault that comes and goes is one alert: each time that it has returned, it must stay away so many sheets longer.
_AFTER_A_RELAPSE = 25
# A move that ends between where the job ran and where it should be is accepted after this many sheets.
_SETTLING_SHEETS = 12
# One odd sheet's advice is not enough to take a drift out of the surface's alert.
_ADVISING_SHEETS = 3


class Scope(StrEnum):
    """What a drift is measured from."""

    RUN = "run"
    JOBS = "jobs"
    # Across jobs, where the press has run so from the first of them.
    BASELINE = "baseline"
    OK_SHEETS = "ok sheets"


class Course(StrEnum):
    OUT = "out"
    # The newest sheet is no longer out, but too few have been good.
    EASING = "easing"
    OVERCORRECTED = "overcorrected"


class Ending(StrEnum):
    BACK = "back"
    # Not where it ran before, but nearer to where it should be.
    SETTLED = "settled"
    # As far out as a set-up can explain, and no more.
    USUAL = "usual"
    ACCEPTED = "accepted"
    JOB_OVER = "job over"
    NOT_MEASURED = "not measured"
    # What was put down to the surface has turned out to be an ink's own fault.
    OF_AN_INK = "of an ink"


class Drift(Struct, frozen=True, array_like=True):
    figure: Figure
    scope: Scope
    # Its first sheet's number and time, and the number of the last sheet that showed the figure.
    first: int
    since: datetime
    seen: int
    # In set-ups: where the figure ran before; how far from there it now is; and a slow mean of that.
    centre: float
    size: float
    depth: float
    # Whether the other inks moved with it.
    shared: bool = False
    course: Course = Course.OUT
    # Its sheets in all, and those in a row that were not half as far out as it has been.
    sheets: int = 0
    quiet_sheets: int = 0
    # Across jobs: the numbers of the first and the newest sheet of the last run that showed it.
    shown_by: tuple[int, int] = (0, 0)
    # Whether it came with a laminate or a varnish, which moves the paper and every ink.
    by_surface: bool = False
    # While it is put down to that: how many sheets in a row have advised on its own ink and cause.
    advising_sheets: int = 0

    @property
    def direction(self) -> int:
        return 1 if self.depth > 0 else -1


def find(
    history: History, splits: Splits, scores: Floats, sample: Sample, lasting: int, standing: Mask
) -> Iterator[tuple[int, int]]:
    """The row and the column of each new move that is no echo of another, and shows on each of the `lasting` last rows.

    `scores` is (rows, figures): how far beyond chance each move is, where above 1 is far enough.
    """
    if not np.count_nonzero(scores > 1.0):
        return
    columns, sizes = sample.columns, np.abs(splits.moves)
    scores = scores * ((sizes >= columns.least) & (splits.after_count >= lasting))
    for column in np.flatnonzero((scores.max(axis=0) > 1) & ~standing).tolist():
        row = int(scores[:, column].argmax())
        move, before = splits.moves[row, column], splits.before[row, column]
        share = _own_share(splits.moves[row], column, sample)
        if (
            scores[row, column] * share**2 > 1
            and abs(move) * share >= max(columns.least[column], _BEYOND_DOUBT * sample.doubts[column])
            and not isnan(sample.values[column])
            and all((value - before) / move > 0.45 for value in history.latest(column)[-lasting:])
        ):
            yield row, column


def _own_share(moves: Floats, column: int, sample: Sample) -> float:
    """The share of a figure's move that is not brought about by the others' moves, which are (figures,)."""
    columns = sample.columns
    figure, move = columns.figures[column], moves[column]
    plain = moves * (np.abs(moves) >= 0.4 * columns.least)
    if figure.cause is not Cause.SURFACE:
        surface = columns.index.get(Figure(Cause.SURFACE))
        if surface is not None and abs(moves[surface]) >= columns.least[surface]:
            return 0.0
        if (np.abs(moves) / columns.least).max() > _DWARFED * abs(move) / columns.least[column]:
            return 0.0
    echo = 0.0
    for cause, ratio in _ECHOES.get(figure.cause, {}).items():
        other = columns.index.get(Figure(cause, figure.ink, is_spot=figure.is_spot))
        if other is not None and figure.cause is not Cause.DOT_GAIN:
            echo += ratio * abs(plain[other])
        elif other is not None and plain[other] * move > 0:
            echo += max(ratio, sample.couplings.get(figure.ink or "", 0)) * abs(plain[other])
    return float(max(1 - echo / abs(move), 0))


def opened(history: History, splits: Splits, row: int, column: int, sample: Sample, scope: Scope) -> list[Drift]:
    """The figure's drift, or one for each ink where nearly all of them moved with it."""
    columns = sample.columns
    moves, figure = splits.moves[row], columns.figures[column]
    kin = np.flatnonzero((columns.kind == columns.kind[column]) & (moves != 0))
    along = kin[(moves[kin] / moves[column] > 0.45) & (np.abs(moves[kin]) > 0.8 * columns.least[kin])]
    of_an_ink = figure.ink is not None and figure.zone is None and not figure.is_spot
    shared = of_an_ink and len(along) >= max(_FEWEST_SHARING, 0.7 * len(kin))
    first, drifts = history.rows[row], []
    new_surface = sample.other_surface and _surface_changed_at(history, row, scope)
    for each in along.tolist() if shared else [column]:
        centre, size = float(splits.before[row, each]), float(moves[each])
        own = columns.figures[each]
        # An ink that the sheet's advice names beside the surface has a fault of its own.
        by_surface = (
            new_surface and own.zone is None and (own.ink is None or (own.cause, own.ink) not in sample.advised)
        )
        drifts.append(Drift(own, scope, first.number, first.at, 0, centre, size, size, shared, by_surface=by_surface))
    return drifts


def _surface_changed_at(history: History, row: int, scope: Scope) -> bool:
    """At that row or one beside it, since the start of a small move is not found exactly."""
    others = [each.other_surface for each in history.rows[max(row - 2, 0) : row + 2]]
    return others[-1] and (scope is Scope.BASELINE or not others[0])


def follow(drift: Drift, run: History, sample: Sample, noise: Noise, relapses: int) -> Drift | Ending:
    """The drift after the run's newest sheet, or why it is over. It has ended `relapses` times before in this run."""
    column = sample.columns.index[drift.figure]
    if isnan(sample.values[column]):
        return drift
    if drift.by_surface:
        drift = _after_advice(drift, sample)
    least, direction, depth = float(sample.columns.least[column]), drift.direction, abs(drift.depth)
    latest = run.latest(column, min(run.row_of(drift.first), len(run.rows) - 1))
    outs = [direction * (value - drift.centre) for value in latest]

    def deviation(sheets: int) -> float:
        return sqrt(noise.of_a_mean(sheets)[column])

    # Outwards from the centre: `near` is still good, and so is anything on the other side down to `behind`.
    near = min(max(0.55 * least, depth / 3), least)
    behind = -least if drift.scope is Scope.RUN else -max(least, 2 * sqrt(noise.of_a_job[column]))
    aim = 0.0 if isnan(sample.aims[column]) else direction * (float(sample.aims[column]) - drift.centre)
    counts = range(GOOD_SHEETS, _MOST_GOOD_SHEETS)
    needed = next((n for n in counts if depth - near > _HIDDEN_BY_NOISE * deviation(n)), _MOST_GOOD_SHEETS)
    good = outs[-needed:]
    quiet_sheets = drift.quiet_sheets + 1 if outs[-1] < max(depth / 2, near) else 0
    if (
        len(good) == needed
        and quiet_sheets >= relapses * _AFTER_A_RELAPSE
        and max(good) - min(good) < max(least, 4 * deviation(1))
    ):
        if behind < fmean(good) < near:
            return Ending.BACK
        has_waited = drift.sheets >= _SETTLING_SHEETS or fmean(good) < depth / 2
        if has_waited and min(aim, 0) - near < fmean(good) < max(aim, 0) + near and abs(aim) > near:
            return Ending.SETTLED

    now = _newest_level(outs, max(least, 3 * deviation(1)))
    out, drift = (
        fmean(now),
        replace(drift, seen=run.rows[-1].number, sheets=drift.sheets + 1, quiet_sheets=quiet_sheets),
    )
    if out < min(behind, aim + behind, -3 * deviation(len(now))):
        turned = replace(drift, since=run.rows[-len(now)].at, sheets=0)
        return replace(turned, size=direction * out, depth=direction * out, course=Course.OVERCORRECTED)
    if out < near:
        return replace(drift, size=direction * out, course=Course.EASING)
    course = Course.OUT if drift.course is Course.EASING else drift.course
    return replace(drift, size=direction * out, depth=copysign(depth + (out - depth) / 4, direction), course=course)


def _after_advice(drift: Drift, sample: Sample) -> Drift:
    """An ink that goes on to a fault of its own, or stays out when the laminate has gone, is named after all."""
    figure = drift.figure
    count = drift.advising_sheets + 1 if figure.ink and (figure.cause, figure.ink) in sample.advised else 0
    if count < _ADVISING_SHEETS:
        return replace(drift, advising_sheets=count)
    return replace(drift, by_surface=False, shared=False, advising_sheets=0)


def _newest_level(values: list[float], step: float) -> list[float]:
    """Up to four of the last values, back to the first that lies more than `step` from those after it."""
    level = values[-1:]
    for value in values[-2:-5:-1]:
        if abs(value - fmean(level)) > step:
            break
        level.append(value)
    return level
