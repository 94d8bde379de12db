"""A track is one side of the sheet as one instrument reads it. No figure of one track is compared with another's."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from qcd.quality.trends import jobs, runs
from qcd.quality.trends.drifts import Drift, Ending
from qcd.quality.trends.figures import Figure, Sample, columns_of
from qcd.quality.trends.history import History, Row
from qcd.quality.trends.jobs import FEWEST_OK_SHEETS, Jobs, Tally
from qcd.quality.trends.noise import Noise
from qcd.quality.trends.runs import Ends, Run
from qcd.quality.trends.set_ups import weigh_set_ups

# How many jobs can take turns, and after how many sheets of others a run is no longer expected back.
_MOST_RUNS, _FORGOTTEN = 6, 40
# A run's drifts are over after this many sheets of other runs, unless it is taking turns with them.
_OVER = 4
# A job that comes back after another's sheets, or after a long stop, may have been set up again.
_LONG_STOP, _CHANCE_ON_RETURN = timedelta(hours=4), 0.1
# And in a job's first sheets the operator is often still adjusting several inks.
_CHANCE_WHILE_SETTLING = 0.3
# A figure that has lately moved by this many standard deviations may have stepped, which is not noise.
_MOVING = 3.2
# While all is well, a job's level is compared with other jobs' only once in so many sheets.
_LEVEL_EVERY = 4
# Sheets that go on failing for longer than this after a set-up are no longer taken for make-ready.
_LONGEST_MAKE_READY = 6


@dataclass(frozen=True)
class Pull:
    """Where a sheet came from."""

    at: datetime
    job: str | None = None
    instrument: str | None = None
    # Any text that tells a strip from a bar or a chart, since each lies on another part of the sheet.
    layout: str | None = None


class Track(Struct, frozen=True):
    side: str | None
    instrument: str | None
    is_first_instrument: bool
    figures: tuple[Figure, ...]
    noise: Noise
    jobs: Jobs
    # The one with the newest sheet comes last.
    runs: tuple[Run, ...] = ()
    tally: Tally = Tally()

    @classmethod
    def new(cls, side: str | None, instrument: str | None, is_first_instrument: bool) -> "Track":
        return cls(side, instrument, is_first_instrument, (), Noise.unknown(columns_of(())), Jobs(History.empty(0)))

    @property
    def drifts(self) -> list[Drift]:
        return [*self.jobs.drifts, *(drift for run in self.runs for drift in run.drifts)]


def with_figures(track: Track, figures: tuple[Figure, ...]) -> Track:
    """With room for these, and without the spots that no recent job has had."""
    if figures == track.figures or set(figures) <= set(track.figures):
        return track
    old = columns_of(track.figures)
    histories = [track.jobs.history, *(run.history for run in track.runs)]
    in_use = ~np.isnan(np.vstack([history.values for history in histories])).all(axis=0)
    in_use |= runs.standing(track.drifts, old)
    kept = [figure for figure, used in zip(track.figures, in_use, strict=True) if used or not figure.is_spot]
    new = columns_of(tuple(dict.fromkeys([*kept, *figures])))
    return replace(
        track,
        figures=new.figures,
        noise=track.noise.under(old, new),
        jobs=replace(track.jobs, history=track.jobs.history.under(old, new)),
        runs=tuple(replace(run, history=run.history.under(old, new)) for run in track.runs),
    )


def after_sheet(
    track: Track, sample: Sample, pull: Pull, number: int, failed: bool, signed_off: bool
) -> tuple[Track, Ends]:
    track = with_figures(track, sample.columns.figures)
    sample = sample.under(columns := columns_of(track.figures))
    track, run = _with_sheet(track, sample, pull, number, failed)
    splits = run.history.splits()
    variance = track.noise.of_moves(splits)
    set_ups = weigh_set_ups(run.history, splits, variance, track.noise.of_a_job, sample)
    if (row := set_ups.first_row()) is not None:
        track, run = _set_up_anew(track, run, row)
    if run.coming_in and failed and len(run.history.rows) <= _LONGEST_MAKE_READY:
        return _with_run(track, run), []
    if run.coming_in:
        run = replace(run, coming_in=False) if failed else run.come_in()
    elif row is None:
        if run.settled and not set_ups.may_be_new():
            moving = (splits.moves * splits.moves / variance)[-5:].max(axis=0) > _MOVING**2
            track = replace(track, noise=track.noise.after_pull(run.history.values, moving, columns))
        run = runs.with_new_drifts(run, splits, variance, set_ups, sample, track.jobs.drifts)
    run, run_ends = runs.followed(run, sample, track.noise)
    if run.sheets % _LEVEL_EVERY and run.settled and not (failed or run_ends or run.drifts or track.jobs.drifts):
        return _with_run(track, run), []
    track, run, job_ends = _across_jobs(track, run, sample, signed_off)
    return _with_run(track, run), run_ends + job_ends


def after_ok_mark(track: Track, sample: Sample | None, pull: Pull, number: int) -> tuple[Track, Ends]:
    """The job starts again from its OK sheet, which is `sample` if this track measured it."""
    own = [run for run in track.runs if run.job == pull.job]
    track = replace(track, runs=tuple(run for run in track.runs if run.job != pull.job))
    history = track.jobs.history

    def is_accepted(drift: Drift) -> bool:
        is_in_the_job = any(run.history.latest(track.figures.index(drift.figure)) for run in own)
        return is_in_the_job and len(history.rows) - history.row_of(drift.first) < FEWEST_OK_SHEETS

    ended = [*(drift for run in own for drift in run.drifts), *filter(is_accepted, track.jobs.drifts)]
    lasting = (drift for drift in track.jobs.drifts if drift not in ended)
    track, ends = replace(track, jobs=Jobs(history, tuple(lasting))), [(drift, Ending.ACCEPTED) for drift in ended]
    if sample is not None:
        track, more = after_sheet(track, sample, pull, number, failed=False, signed_off=True)
        ends += more
    return track, ends


def with_idle_runs_ended(track: Track, number: int) -> tuple[Track, Ends]:
    """Ends what the condition's newest sheets have had no part in, unless the next job has it too."""
    if all(number - drift.seen <= _OVER for drift in track.drifts):
        return track, []
    columns, across, kept_runs, ends = columns_of(track.figures), track.jobs, [], []
    for run in track.runs:
        patience = min(max(_OVER, run.expected_gap), _FORGOTTEN - 1)
        over = [drift for drift in run.drifts if number - drift.seen > patience]
        kept_runs.append(replace(run, drifts=tuple(drift for drift in run.drifts if drift not in over)))
        has_successor = run is not track.runs[-1]
        for drift in over:
            if has_successor and (carried := across.taking_over(replace(drift, seen=number), track.noise, columns)):
                across = carried
            else:
                across = across.forget(drift, columns)
                ends.append((drift, Ending.JOB_OVER if has_successor else Ending.NOT_MEASURED))
    ends += [(drift, Ending.NOT_MEASURED) for drift in across.drifts if number - drift.seen > _FORGOTTEN]
    across = replace(across, drifts=tuple(drift for drift in across.drifts if number - drift.seen <= _FORGOTTEN))
    return replace(track, jobs=across, runs=tuple(kept_runs)), ends


def _with_sheet(track: Track, sample: Sample, pull: Pull, number: int, failed: bool) -> tuple[Track, Run]:
    """The sheet's run with the sheet added, and the track without that run."""
    run = next((run for run in reversed(track.runs) if (run.job, run.layout) == (pull.job, pull.layout)), None)
    others = tuple(other for other in track.runs if other is not run)
    # With no names, a set-up is as likely as it has been so far.
    chance = min(1 / track.tally.sheets_a_job, 0.5) if pull.job is None else 0.0
    if run is None:
        empty = History.empty(len(track.figures))
        run = Run(pull.job, pull.layout, Row(number, pull.at), empty, coming_in=pull.job is None)
    else:
        if not run.settled:
            chance = max(chance, _CHANCE_WHILE_SETTLING)
        if run is not track.runs[-1] or pull.at - run.last.at > _LONG_STOP:
            chance = max(chance, _CHANCE_ON_RETURN)
        run = replace(run, longest_gap=max(run.longest_gap, number - run.last.number - 1))
    run = run.add(Row(number, pull.at, chance, failed, other_surface=sample.other_surface), sample, track.noise)
    tally = Tally(track.tally.jobs, track.tally.sheets + 1, track.tally.failed + (failed and not run.coming_in))
    return replace(track, runs=others, tally=tally), run


def _set_up_anew(track: Track, run: Run, row: int) -> tuple[Track, Run]:
    """The old run stays while it has drifts, which end or carry over when it has been idle for long enough."""
    history = run.history
    anew = replace(run, start=history.rows[row], history=history.since(row), drifts=())
    if run.job is None:
        anew = replace(anew, coming_in=True, sheets=len(anew.history.rows))
    if row and not run.coming_in and run.job is None:
        # The old job's level had begun to take in the new one's sheets.
        old = replace(run, history=History(history.rows[:row], history.values[:row], history.earlier))
        old = replace(old, sheets=run.sheets - anew.sheets)
        track = replace(track, jobs=track.jobs.with_level(old, old.level(columns_of(track.figures)), signed_off=False))
    return replace(track, runs=(*track.runs, run)) if run.drifts else track, anew


def _across_jobs(track: Track, run: Run, sample: Sample, signed_off: bool) -> tuple[Track, Run, Ends]:
    across = track.jobs
    if across.row_of(run) is None:
        noise = track.noise.after_job(across.history.values[: -runs.SETTLING_IN], sample.columns)
        track = replace(track, noise=noise, tally=replace(track.tally, jobs=track.tally.jobs + 1))
        across = across.with_baseline(sample, track.is_first_instrument)
    across = across.with_level(run, run.level(sample.columns), signed_off)
    across = jobs.with_new_drifts(across, run, sample, track.noise, track.tally)
    across, run, ends = jobs.followed(across, run, sample, track.noise)
    return replace(track, jobs=across), run, ends


def _with_run(track: Track, run: Run) -> Track:
    newest = {id(other) for other in track.runs[1 - _MOST_RUNS :]}

    def is_expected_back(other: Run) -> bool:
        is_replaced = (other.job, other.layout) == (run.job, run.layout)
        is_recent = run.last.number - other.last.number <= _FORGOTTEN and id(other) in newest
        return is_recent and not is_replaced

    return replace(track, runs=(*(other for other in track.runs if other.drifts or is_expected_back(other)), run))
