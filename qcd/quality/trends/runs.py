"""Trends within a run: one job's sheets since the press was set up, against how that job has been running."""

from collections.abc import Iterable
from math import inf

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qcd.layout import Floats, Mask
from qcd.quality.diagnosis.records import Cause
from qcd.quality.trends.drifts import GOOD_SHEETS, Drift, Ending, Scope, find, follow, opened
from qcd.quality.trends.figures import Columns, Figure, Sample
from qcd.quality.trends.history import History, Row, Splits
from qcd.quality.trends.noise import Noise
from qcd.quality.trends.set_ups import SetUps

# Standard deviations at which a move counts. By simulation, a strip then gives about one false alert in 3,000 sheets.
THRESHOLD = 4.5
# A run with no job name may have a set-up in it that was too slight to be recognised.
_WITH_NO_NAME = 5.2
# A sheet that lies this many standard deviations outside both of its neighbours is a wild one.
_WILD = 5
# The operator goes on adjusting for up to this many sheets after a job's first one that is in tolerance.
SETTLING_IN = 3
# A move towards the aim from this many set-ups away, or from a failing sheet, is the operator's doing too.
_PLAINLY_OFF = 3.4
# A job's level is the mean of this many of its latest sheets.
LEVEL_SHEETS = 8
_MENDED_KEPT = 8

Ends = list[tuple[Drift, Ending]]


class Run(Struct, frozen=True, array_like=True):
    job: str | None
    layout: str | None
    # Its first sheet.
    start: Row
    history: History
    drifts: tuple[Drift, ...] = ()
    # The most sheets of other runs that have come between two of its own.
    longest_gap: int = 0
    # With no job names, make-ready arrives like any other sheet: the failing sheets that follow a set-up.
    coming_in: bool = False
    # Since its job began, as far as that is known.
    sheets: int = 0
    # The figures of the last few drifts that have ended.
    mended: tuple[Figure, ...] = ()

    @property
    def last(self) -> Row:
        return self.history.rows[-1]

    @property
    def expected_gap(self) -> int:
        """For how many sheets of other runs this one may be away, and still be taking turns with them."""
        return 3 * self.longest_gap

    @property
    def settled(self) -> bool:
        return self.sheets > SETTLING_IN

    def add(self, row: Row, sample: Sample, noise: Noise) -> "Run":
        history = self.history.add(row, sample.values, min((drift.first for drift in self.drifts), default=inf))
        if len(history.rows) >= 3:
            before, middle, after = history.values[-3], history.values[-2], history.values[-1]
            outside = np.maximum(middle - np.maximum(before, after), np.minimum(before, after) - middle)
            wild = outside > sample.columns.least
            if np.count_nonzero(wild):
                wild &= outside > _WILD * np.sqrt(noise.of_a_mean(1))
                history = history.forget(slice(-2, -1), wild & ~standing(self.drifts, sample.columns))
        return replace(self, history=history, sheets=self.sheets + 1)

    def come_in(self) -> "Run":
        """Without the failing sheets that it began with."""
        history = self.history.since(next(index for index, row in enumerate(self.history.rows) if not row.failed))
        return replace(self, coming_in=False, history=history, sheets=len(history.rows))

    def level(self, columns: Columns) -> Floats:
        """(figures,). A spot's keys have none: its next job may put it in another unit."""
        latest = self.history.values[-LEVEL_SHEETS:]
        known = (latest == latest) & ~(columns.is_spot & columns.is_zone)
        count = known.sum(axis=0)
        return np.asarray(np.where(known, latest, 0).sum(axis=0) / np.where(count, count, np.nan))

    def forget(self, drift: Drift, columns: Columns) -> "Run":
        """Without the sheets of a drift that has ended, lest the way back be taken for a move."""
        column, history = columns.index[drift.figure], self.history
        faulty = slice(history.row_of(drift.first), -GOOD_SHEETS)
        history = history.forget(faulty, ~standing(self.drifts, columns))
        # The sheets before it may hold the start of a ramp, so the figure goes on from its good sheets alone.
        history = history.restart(-GOOD_SHEETS, column)
        return replace(self, history=history, mended=(*self.mended, drift.figure)[-_MENDED_KEPT:])


def standing(drifts: Iterable[Drift], columns: Columns) -> Mask:
    found = np.zeros(len(columns.figures), bool)
    for drift in drifts:
        found[columns.index[drift.figure]] = True
    return found


def with_new_drifts(
    run: Run, splits: Splits, variance: Floats, set_ups: SetUps, sample: Sample, known: Iterable[Drift]
) -> Run:
    """`known` are the drifts that stand across jobs, and need not be found again."""
    columns, history, drifts = sample.columns, run.history, {drift.figure: drift for drift in run.drifts}
    threshold, lasting = (_WITH_NO_NAME, 3) if run.job is None else (THRESHOLD, 2)
    scores = splits.moves * splits.moves / (variance * (threshold**2 + columns.allowance))
    for row, column in find(run.history, splits, scores, sample, lasting, standing((*run.drifts, *known), columns)):
        if set_ups.may_explain(row, bool(columns.is_zone[column])):
            continue
        before, after = (abs(mean[row, column] - sample.aims[column]) for mean in (splits.before, splits.after))
        is_early = splits.before_count[row, column] <= SETTLING_IN
        was_advised = before > _PLAINLY_OFF or (before > _PLAINLY_OFF / 2 and run.history.rows[max(row - 1, 0)].failed)
        if (is_early and after < 0.7 * before) or (was_advised and after < max(1, before / 4)):
            history = history.restart(row, column)
            continue
        for drift in opened(run.history, splits, row, column, sample, Scope.RUN):
            drifts.setdefault(drift.figure, drift)
        if columns.figures[column].cause is Cause.SURFACE:
            # Every ink reads differently through the new surface, and is followed from there.
            history = history.restart(row, ~standing(drifts.values(), columns))
    return replace(run, history=history, drifts=tuple(drifts.values()))


def followed(run: Run, sample: Sample, noise: Noise) -> tuple[Run, Ends]:
    if not run.drifts:
        return run, []
    outcomes = [
        (drift, follow(drift, run.history, sample, noise, run.mended.count(drift.figure))) for drift in run.drifts
    ]
    ends = [(drift, outcome) for drift, outcome in outcomes if isinstance(outcome, Ending)]
    run = replace(run, drifts=tuple(outcome for _, outcome in outcomes if isinstance(outcome, Drift)))
    for drift, _ in ends:
        run = run.forget(drift, sample.columns)
    return run, ends
