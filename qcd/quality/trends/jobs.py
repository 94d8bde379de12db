"""Trends across jobs: where each job ran, against where the press has been running."""

import dataclasses
from math import inf, isnan, log, sqrt

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qcd.layout import Floats, Mask
from qcd.quality.diagnosis.records import Cause
from qcd.quality.trends.drifts import Course, Drift, Ending, Scope, find, follow, opened
from qcd.quality.trends.figures import Columns, Sample
from qcd.quality.trends.history import History, Splits
from qcd.quality.trends.noise import Noise
from qcd.quality.trends.runs import LEVEL_SHEETS, SETTLING_IN, Ends, Run, standing

# Standard deviations at which a move counts, where a job has _USUAL_SHEETS. It rises for shorter jobs, which
# have more chances of a false alert in the same number of sheets.
_THRESHOLD, _USUAL_SHEETS = 4.3, 20
# Two comparisons have fewer chances of a false alert, and so lower thresholds: there is only one baseline, and OK
# sheets count only three at a time.
_FROM_THE_BASELINE, _OF_OK_SHEETS = 3.3, 3.75
# Once sheets are failing, an alert costs less and is worth more. So for the figure that is furthest out, the square
# of the threshold is lower by the first of these where one job shows the move, and by the second where three do.
_FAILING = (4, 8)
# That counts in full on a press that fails up to the first share of its sheets, and not at all from the second.
_OFTEN_FAILING = (0.1, 0.3)
# The baseline was a set-up like any other, so it counts as one job. An instrument that came later may read
# differently by any amount, so for it the baseline counts for next to nothing.
_BASELINE_WEIGHT, _LATER_INSTRUMENT_WEIGHT = 1.0, 0.05
# In set-ups: all inks can read 0.08 D differently at the sheet's edge, where the strip is, than in the chart.
_EDGE_OF_SHEET = 2.7
# One OK sheet may lie wherever the customer likes. It takes this many jobs to show that they keep moving one way.
FEWEST_OK_SHEETS = 3
# A fault has outlived its job if the next one is at least this many set-ups out the same way.
_STILL_OUT = 1.5
# One job's set-up can hide this many set-ups of a drift. Unless a job is better by more, it takes two to end it.
_HIDDEN_BY_A_SET_UP = 1.6
# A job shows a drift if it is out by this share of it. One that does not, and is within so many set-ups, is usual.
_SHOWN, _MOST_USUAL = 0.6, 2.5


class Tally(Struct, frozen=True, array_like=True):
    """It starts as if there had been two usual jobs."""

    jobs: int = 2
    sheets: int = 2 * _USUAL_SHEETS
    failed: int = 4

    @property
    def sheets_a_job(self) -> float:
        return self.sheets / self.jobs

    @property
    def failing_share(self) -> float:
        return self.failed / self.sheets


class Jobs(Struct, frozen=True, array_like=True):
    history: History
    drifts: tuple[Drift, ...] = ()

    def with_baseline(self, sample: Sample, is_first_instrument: bool) -> "Jobs":
        """Starts the figures that have no past from the baseline."""
        columns, earlier = sample.columns, self.history.earlier.copy()
        new = (earlier[0] == 0) & ~columns.is_spot
        solids = columns.is_set_for_each_job & np.array([f.cause is Cause.DENSITY for f in columns.figures])
        read = sample.values[solids & ~np.isnan(sample.values)]
        edge = np.clip(np.median(read), -_EDGE_OF_SHEET, _EDGE_OF_SHEET) if len(read) else 0.0
        weight = _BASELINE_WEIGHT if is_first_instrument else _LATER_INSTRUMENT_WEIGHT
        gains = [sample.couplings.get(f.ink or "", 0) * (f.cause is Cause.DOT_GAIN) for f in columns.figures]
        earlier[0, new], earlier[1, new] = weight, weight * edge * (solids + np.array(gains))[new]
        return replace(self, history=replace(self.history, earlier=earlier))

    def row_of(self, run: Run) -> int | None:
        for index, row in reversed(list(enumerate(self.history.rows))):
            if row.job == run.job and (run.job is not None or row.number == run.start.number):
                return index
        return None

    def with_level(self, run: Run, level: Floats, signed_off: bool) -> "Jobs":
        """With that run's job as the last row."""
        own, history, start = self.row_of(run), self.history, run.start
        if own is not None:
            history, start = history.without(own), history.rows[own]
        if run.settled and run.job is None and not start.settled:
            # What looked like very short jobs just before this one were the steps of its make-ready.
            for _ in range(SETTLING_IN):
                if history.rows and history.rows[-1].job is None and not history.rows[-1].settled:
                    history = history.without(len(history.rows) - 1)
        row = replace(
            start, job=run.job, signed_off=signed_off, settled=run.settled, other_surface=run.last.other_surface
        )
        return replace(self, history=history.add(row, level, min((d.first for d in self.drifts), default=inf)))

    def forget(self, drift: Drift, columns: Columns) -> "Jobs":
        """Without the levels of a drift that has ended, which are neither normal nor evidence of a new one."""
        rows = slice(max(self.history.row_of(drift.first + 1) - 1, 0), -1)
        return replace(self, history=self.history.forget(rows, columns.index[drift.figure]))

    def taking_over(self, drift: Drift, noise: Noise, columns: Columns) -> "Jobs | None":
        """With the drift of a run that is over, if the newest job has it too."""
        column, splits = columns.index[drift.figure], self.history.splits()
        centre = float(splits.before[max(self.history.row_of(drift.first + 1) - 1, 0), column])
        size = float(self.history.values[-1, column]) - centre
        least = max(_STILL_OUT * sqrt(noise.of_a_job[column]), abs(drift.depth) / 2)
        if drift.figure.is_spot or self.history.rows[-1].signed_off or not drift.direction * size > least:
            return None
        others = (other for other in self.drifts if other.figure != drift.figure)
        known = next((other for other in self.drifts if other.figure == drift.figure), None)
        if drift.by_surface and known and not known.by_surface:
            # The newest job has it for a reason of its own.
            drift = replace(drift, by_surface=False, shared=known.shared)
        return replace(self, drifts=(*others, replace(drift, scope=Scope.JOBS, centre=centre, size=size, depth=size)))


def with_new_drifts(jobs: Jobs, run: Run, sample: Sample, noise: Noise, tally: Tally) -> Jobs:
    columns, history, splits = sample.columns, jobs.history, jobs.history.splits()
    if any(drift.figure.cause is Cause.SURFACE for drift in (*jobs.drifts, *run.drifts)):
        return jobs
    level_sheets = min(len(run.history.rows), LEVEL_SHEETS)
    scores = _scores(splits, noise, level_sheets, columns) / _squared_thresholds(history, splits, run, sample, tally)
    drifts = {drift.figure: drift for drift in jobs.drifts}
    signed_off = sum(row.signed_off for row in history.rows[-FEWEST_OK_SHEETS:])
    scope = Scope.OK_SHEETS if signed_off > 1 else Scope.JOBS
    for row, column in find(history, splits, scores, sample, 1, standing((*jobs.drifts, *run.drifts), columns)):
        before, move = splits.before[row, column], splits.moves[row, column]
        lately = [*history.latest(column, row)[-FEWEST_OK_SHEETS:], *run.history.latest(column)[-2:]]
        # A press that has come nearer to its baseline has been put right.
        is_outwards = columns.figures[column].is_spot or abs(before + move) > abs(before)
        if is_outwards and all((value - before) / move > 0.25 for value in lately):
            has_no_past = scope is Scope.JOBS and _is_from_baseline(splits, columns)[row, column]
            found = opened(history, splits, row, column, sample, Scope.BASELINE if has_no_past else scope)
            drifts = {drift.figure: _shown(drift, run) for drift in found} | drifts
    return replace(jobs, drifts=tuple(drifts.values()))


def _squared_thresholds(history: History, splits: Splits, run: Run, sample: Sample, tally: Tally) -> Floats:
    """(rows, figures), and infinite where it is too early to tell."""
    is_signed_off = history.rows[-1].signed_off
    is_failing = [row.failed for row in run.history.rows[-2:]] == [True, True]
    usual = (
        _OF_OK_SHEETS if is_signed_off else sqrt(_THRESHOLD**2 + 2 * log(max(_USUAL_SHEETS / tally.sheets_a_job, 1)))
    )
    thresholds = np.where(splits.before_count == _BASELINE_WEIGHT, _FROM_THE_BASELINE, usual) ** 2
    if is_failing and not is_signed_off:
        worst = np.nan_to_num(np.abs(sample.values - sample.aims)).argmax()
        surprise = np.interp(tally.failing_share, _OFTEN_FAILING, [1, 0])
        lower = usual**2 - np.interp(splits.after_count[:, worst], [1, 3], _FAILING) * surprise
        thresholds[:, worst] = np.minimum(thresholds[:, worst], lower)
    if signed_off := [index for index, row in enumerate(history.rows) if row.signed_off]:
        thresholds[max(len(history.rows) - FEWEST_OK_SHEETS + 1, 0) : signed_off[-1] + 1] = inf
    if not (run.settled or is_signed_off or (is_failing and run.job is not None)):
        # With no names, each step of a make-ready looks like one more job.
        thresholds[-(2 if run.job is not None else 2 * SETTLING_IN) :] = inf
    return np.asarray(thresholds + sample.columns.allowance)


def _is_from_baseline(splits: Splits, columns: Columns) -> Mask:
    """(rows, figures): where nothing but the baseline came before. A spot has none."""
    return np.asarray((splits.before_count == _BASELINE_WEIGHT) & ~columns.is_spot)


def _scores(splits: Splits, noise: Noise, sheets: int, columns: Columns) -> Floats:
    """Squared standard deviations, (rows, figures). The newest job's level rests on only so many sheets."""
    before, after = np.maximum(splits.before_count, 1e-3), np.maximum(splits.after_count, 1)
    variance = noise.of_a_job * (1 / before + 1 / after) + noise.of_a_mean(sheets) / (after * after)
    # What the sheet's edge adds was guessed from one set-up. It may excuse a move from the baseline, but not make one.
    sizes = np.abs(splits.moves)
    sizes = np.where(_is_from_baseline(splits, columns), np.minimum(sizes, np.abs(splits.after)), sizes)
    return np.asarray(sizes * sizes / variance)


def followed(jobs: Jobs, run: Run, sample: Sample, noise: Noise) -> tuple[Jobs, Run, Ends]:
    if not jobs.drifts:
        return jobs, run, []
    # Here a figure should be at the baseline, whatever this job's OK sheet says.
    columns, kept, ends = sample.columns, [], []
    sample = dataclasses.replace(sample, aims=np.where(columns.is_spot, np.nan, 0))
    for drift in jobs.drifts:
        outcome = follow(drift, run.history, sample, noise, run.mended.count(drift.figure))
        first, newest = drift.shown_by
        if first != run.start.number and run.last.number - newest <= run.expected_gap:
            # The job that shows it is taking turns with this one.
            outcome = drift
        elif first == run.start.number or (isinstance(outcome, Drift) and outcome.direction != drift.direction):
            outcome = _shown(outcome, run) if isinstance(outcome, Drift) else outcome
        else:
            outcome = _in_a_later_job(drift, outcome, jobs.history, run, columns)
        if isinstance(outcome, Drift):
            kept.append(outcome)
        else:
            ends.append((drift, outcome))
            jobs, run = jobs.forget(drift, columns), run.forget(drift, columns)
    return replace(jobs, drifts=tuple(kept)), run, ends


def _shown(drift: Drift, run: Run) -> Drift:
    return replace(drift, shown_by=(run.start.number, run.last.number))


def _in_a_later_job(
    drift: Drift, outcome: Drift | Ending, history: History, run: Run, columns: Columns
) -> Drift | Ending:
    """Until a job has shown the drift itself, its level is what counts, since its set-up hides or feigns a part."""
    column, depth = columns.index[drift.figure], abs(drift.depth)
    levels = history.latest(column)
    if isnan(run.history.values[-1, column]) or not levels:
        return drift
    outs = [drift.direction * (level - drift.centre) for level in levels[-2:]]
    if isinstance(outcome, Ending):
        outcome = replace(drift, size=levels[-1] - drift.centre, course=Course.EASING)
    seen = replace(outcome, depth=drift.depth, seen=run.last.number)
    if not run.settled and run.job is None:
        return seen
    if outs[-1] > depth * _SHOWN:
        return _shown(seen, run) if run.settled else seen
    is_good_alone = run.settled and outs[-1] < depth - _HIDDEN_BY_A_SET_UP
    return Ending.USUAL if outs[-1] < _MOST_USUAL and (is_good_alone or max(outs) < depth * _SHOWN) else seen
