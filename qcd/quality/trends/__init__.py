"""Early warning: which figure has left where this job, or this press, has been running. See docs/trends.md.

Each sheet goes to a track (tracks.py), where it is compared with its own run (runs.py), and its run with the jobs
before it (jobs.py). What they find is a drift (drifts.py), and drifts are announced as signals (signals.py).
"""

from dataclasses import dataclass
from math import sqrt

from msgspec.structs import replace

from qcd.quality.diagnosis.records import Cause
from qcd.quality.records import Judgement
from qcd.quality.trends import runs, tracks
from qcd.quality.trends.drifts import Course, Drift, Ending, Scope
from qcd.quality.trends.figures import columns_of, samples
from qcd.quality.trends.signals import STARTED_AFRESH, Ended, Signal, ended, signals_of
from qcd.quality.trends.state import TrendState, read_state, write_state
from qcd.quality.trends.tracks import Pull, Track
from qcd.terms import Verdict

__all__ = [
    "LEARNING_SHEETS",
    "STARTED_AFRESH",
    "Course",
    "Ended",
    "Ending",
    "Pull",
    "Scope",
    "Signal",
    "Step",
    "TrendState",
    "advance",
    "control_limits",
    "learned",
    "mark_ok",
    "read_state",
    "signals",
    "write_state",
]

LEARNING_SHEETS = 25
# Enough for four instruments on two sides. The one that has been silent longest makes room.
_MOST_TRACKS = 8

_Ends = list[tuple[Drift, str | None, Ending]]


@dataclass(frozen=True)
class Step:
    state: TrendState
    # Every signal that now stands, and those that have just stopped standing.
    signals: tuple[Signal, ...]
    ended: tuple[Ended, ...] = ()


def advance(state: TrendState, judgement: Judgement, pull: Pull) -> Step:
    """Takes production sheets in the order of their arrival. Of the judgement it reads the findings and verdict."""
    sides = list(samples(judgement.findings))
    if not sides:
        return Step(state, signals(state))
    state, ends = replace(state, sheets=state.sheets + 1), _Ends()
    failed, signed_off = judgement.verdict == Verdict.FAIL, judgement.findings.from_ok_sheet is not None
    for side, sample in sides:
        state, track = _take_track(state, side, pull.instrument)
        # This is the reason if the surface's alert goes and none of its drifts has ended.
        ends += [(drift, side, Ending.OF_AN_INK) for drift in track.drifts if drift.by_surface]
        track, found = tracks.after_sheet(track, sample, pull, state.sheets, failed, signed_off)
        state = replace(state, tracks=(*state.tracks, track))
        ends += [(drift, side, why) for drift, why in found]
    swept = [tracks.with_idle_runs_ended(track, state.sheets) for track in state.tracks]
    ends += [(drift, track.side, why) for track, found in swept for drift, why in found]
    return _step(replace(state, tracks=tuple(track for track, _ in swept)), ends)


def mark_ok(state: TrendState, ok_sheet: Judgement | None, pull: Pull) -> Step:
    """The job's trends on that sheet's sides start again from it. With None, the mark has been cleared."""
    sides = dict(samples(ok_sheet.findings)) if ok_sheet else {}
    state, marked, ends = replace(state, sheets=state.sheets + 1), [], _Ends()
    for side in sides:
        state, track = _take_track(state, side, pull.instrument)
        state = replace(state, tracks=(*state.tracks, track))
    for track in state.tracks:
        if sides and track.side not in sides:
            marked.append(track)
            continue
        sample = sides.get(track.side) if track.instrument == pull.instrument else None
        after, found = tracks.after_ok_mark(track, sample, pull, state.sheets)
        marked.append(after)
        ends += [(drift, track.side, why if ok_sheet else Ending.NOT_MEASURED) for drift, why in found]
    return _step(replace(state, tracks=tuple(marked)), ends)


def signals(state: TrendState) -> tuple[Signal, ...]:
    return signals_of([_take_track(state, None, None)[1]] if state.inherited else state.tracks)


def learned(state: TrendState) -> bool:
    """Whether the limits rest mostly on this condition's own noise. They go on tightening afterwards."""
    return state.sheets >= LEARNING_SHEETS


def control_limits(state: TrendState) -> dict[tuple[str, str], float]:
    """By ink, and "density" or "tvi": the step from a job's first ten sheets that signals within four more."""
    limits = {}
    for track in state.tracks:
        columns, variance = columns_of(track.figures), track.noise.of_a_move(10, 4)
        for column, figure in enumerate(track.figures):
            if figure.ink is not None and figure.zone is None and figure.cause in (Cause.DENSITY, Cause.DOT_GAIN):
                reach = max(runs.THRESHOLD * sqrt(variance[column]), columns.least[column]) * columns.unit[column]
                limits[figure.ink, "density" if figure.cause is Cause.DENSITY else "tvi"] = float(reach)
    return limits


def _take_track(state: TrendState, side: str | None, instrument: str | None) -> tuple[TrendState, Track]:
    """That track, and the state without it."""
    track = next((track for track in state.tracks if (track.side, track.instrument) == (side, instrument)), None)
    others = tuple(other for other in state.tracks if other is not track)[1 - _MOST_TRACKS :]
    if track is None:
        track = Track.new(side, instrument, all(other.side != side for other in others))
    if state.inherited:
        track = tracks.with_figures(track, tuple(drift.figure for drift in state.inherited))
        track = replace(track, jobs=replace(track.jobs, drifts=state.inherited))
    return replace(state, tracks=others, inherited=()), track


def _step(state: TrendState, ends: _Ends) -> Step:
    standing = signals(state)
    subjects = {signal.subject for signal in standing}
    over = {end.subject: end for end in (ended(*each) for each in ends) if end.subject not in subjects}
    return Step(state, standing, tuple(over.values()))
