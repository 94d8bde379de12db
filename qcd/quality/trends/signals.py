"""Drifts, gathered into one signal for each thing that an operator would put right, and put into words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from qcd.inks import ink_title, ink_word
from qcd.quality.diagnosis.records import Cause
from qcd.quality.diagnosis.wording import zone_list
from qcd.quality.trends.drifts import Course, Drift, Ending, Scope
from qcd.quality.trends.figures import SCALES
from qcd.quality.trends.tracks import Track

STARTED_AFRESH = "The trends have started afresh, and will raise this again if it is still there"

_NAMES = {
    Cause.DENSITY: "density",
    Cause.DOT_GAIN: "dot gain",
    Cause.HIGHLIGHTS: "highlights",
    Cause.SHADOWS: "shadows",
    Cause.PAPER: "paper",
    Cause.SURFACE: "surface",
    Cause.LIGHTNESS: "lightness",
    Cause.CAST: "colour",
}
_AT = {Cause.DOT_GAIN: " at 50 %", Cause.HIGHLIGHTS: " at 10 %", Cause.SHADOWS: " at 80 %", Cause.SURFACE: " %"}
# What to check when a figure is rising, and when it is falling.
_CHECKS = {
    Cause.DENSITY: ("ink keys, ink feed", "ink feed, ink keys, water"),
    Cause.DOT_GAIN: ("water, temperature, blanket", "water, packing, plate wear"),
    Cause.HIGHLIGHTS: ("water, toning, the plate curve", "plate wear, plate exposure, the plate curve"),
    Cause.SHADOWS: ("water, ink tack, blanket", "packing, the plate curve"),
    Cause.PAPER: ("the paper lot and the backing",) * 2,
    Cause.SURFACE: ("coating, varnish or laminate, and the instrument",) * 2,
    Cause.LIGHTNESS: ("nozzles, ink and the printer's calibration",) * 2,
    Cause.CAST: ("nozzles, ink and the printer's calibration",) * 2,
}
_ENDINGS = {
    Ending.BACK: "is back where it ran before",
    Ending.SETTLED: "now runs steadily, nearer to where it should be",
    Ending.USUAL: "is again within what is usual for this press",
    Ending.ACCEPTED: "was accepted with the job's OK sheet",
    Ending.JOB_OVER: "moved in a job that has ended, and the next job does not show it",
    Ending.NOT_MEASURED: "is no longer being measured as it was, so it cannot be followed",
    Ending.OF_AN_INK: "does not explain what has moved, so the ink now has an alert of its own",
}


@dataclass(frozen=True)
class Signal:
    # The same for as long as the signal stands, whichever way it turns and whichever zones it takes in.
    subject: str
    # None for the paper, the surface, an RGB printer, and a cause that the inks share.
    ink: str | None
    cause: Cause
    side: str | None
    # Empty for the whole sheet.
    zones: tuple[int, ...]
    direction: int
    # From where it ran before, in density, points, units of Lab or percent reflectance. The largest, if several.
    size: float
    since: datetime
    # None where it is a trend across jobs, or the job has no name.
    job: str | None
    scope: Scope
    course: Course
    # It names no job, since it may go into another customer's report.
    message: str


@dataclass(frozen=True)
class Ended:
    subject: str
    why: Ending
    message: str


def subject_of(drift: Drift, side: str | None) -> str:
    """Release 0.1 stored these with its alerts, so dot gain stays `tvi`."""
    if drift.by_surface:
        return " ".join(filter(None, (Cause.SURFACE, side)))
    cause = "tvi" if drift.figure.cause is Cause.DOT_GAIN else drift.figure.cause.value
    return " ".join(filter(None, (None if drift.shared else drift.figure.ink, cause, side)))


def ended(drift: Drift, side: str | None, why: Ending) -> Ended:
    return Ended(subject_of(drift, side), why, f"{_title(drift, side)} {_ENDINGS[why]}")


def signals_of(tracks: Iterable[Track]) -> tuple[Signal, ...]:
    """Where several runs or instruments show the same subject, the one with the newest sheet speaks."""
    found: dict[str, tuple[int, Signal]] = {}
    for track in tracks:
        for job, drifts in [(None, track.jobs.drifts), *((run.job, run.drifts) for run in track.runs)]:
            subjects: dict[str, list[Drift]] = {}
            for drift in drifts:
                subjects.setdefault(subject_of(drift, track.side), []).append(drift)
            for subject, alike in subjects.items():
                seen = max(drift.seen for drift in alike)
                if subject not in found or seen >= found[subject][0]:
                    say = _surface_signal if any(drift.by_surface for drift in alike) else _signal
                    found[subject] = seen, say(subject, alike, track, job)
    return tuple(signal for _, signal in found.values())


def _signal(subject: str, drifts: Sequence[Drift], track: Track, job: str | None) -> Signal:
    main = max(drifts, key=lambda drift: (drift.course is not Course.EASING, abs(drift.size)))
    cause, zones, size, direction = main.figure.cause, dict(_zones(drifts, track)), _size(main), main.direction
    if zones:
        size = max(zones.values(), key=abs)
        direction = direction if main.course is Course.EASING else 1 if size > 0 else -1
    since = min(drift.since for drift in drifts)
    what = f"{_title(main, track.side)} {_amounts(main, drifts, zones)}"
    when = f"since {since.astimezone():%d %b %H:%M}"
    way = "rising" if direction > 0 else "falling"
    checks = "the ink, and the unit for traces of the last one" if main.figure.is_spot and cause is Cause.CAST else None
    checks = "those ink keys" if zones else checks or _CHECKS[cause][direction < 0]
    if main.course is Course.EASING:
        message = f"{what} now, after {way} {when}: change nothing until a few more sheets are in"
    elif main.course is Course.OVERCORRECTED:
        message = f"{what}, overcorrected and now too {'high' if direction > 0 else 'low'} {when}: check {checks}"
    elif main.scope is Scope.OK_SHEETS:
        message = f"{what}, {way} from one OK sheet to the next {when}: check {checks}, or approve a new baseline"
    elif main.scope is Scope.BASELINE:
        message = f"{what} from the baseline in every job {when}: check {checks}, or approve a new baseline"
    elif main.scope is Scope.JOBS:
        message = f"{what} from where this press usually runs, {when}: check {checks}"
    else:
        message = f"{what}, {way} {when}{_solid(main, track)}: check {checks}"
    ink = None if main.shared else main.figure.ink
    return Signal(
        subject, ink, cause, track.side, tuple(zones), direction, size, since, job, main.scope, main.course, message
    )


def _surface_signal(subject: str, drifts: Sequence[Drift], track: Track, job: str | None) -> Signal:
    """It stands for as long as any figure that moved with the surface does, and has no size or direction of its own."""
    first = min((drift for drift in drifts if drift.by_surface), key=lambda drift: drift.since)
    course = Course.EASING if all(drift.course is Course.EASING for drift in drifts) else Course.OUT
    title, when = _title(first, track.side), f"since {first.since.astimezone():%d %b %H:%M}"
    message = f"{title} has changed {when}, as a laminate or a varnish changes it: check {_CHECKS[Cause.SURFACE][0]}"
    if course is Course.EASING:
        message = f"{title} reads as before again: change nothing until a few more sheets are in"
    return Signal(subject, None, Cause.SURFACE, track.side, (), 1, 0.0, first.since, job, first.scope, course, message)


def _size(drift: Drift) -> float:
    return drift.size * SCALES[drift.figure.cause].set_up


def _zones(drifts: Sequence[Drift], track: Track) -> Iterator[tuple[int, float]]:
    """The zones that moved at least half as far as the worst, with their whole moves. None, if all did alike."""
    own = {drift.figure.zone: _size(drift) for drift in drifts}
    whole, ink = own.pop(None, 0.0), drifts[0].figure.ink
    if own:
        zones = sorted(figure.zone for figure in track.figures if figure.zone is not None and figure.ink == ink)
        moves = {zone: whole + own.get(zone, 0.0) for zone in zones}
        worst = max(map(abs, moves.values()))
        named = {zone: move for zone, move in moves.items() if abs(move) >= worst / 2}
        yield from (named if len(named) < len(zones) else {z: moves[z] for z in zones if z in own}).items()


def _title(drift: Drift, side: str | None) -> str:
    ink, name = drift.figure.ink, _NAMES[drift.figure.cause]
    if drift.by_surface:
        title = "Surface"
    elif drift.shared:
        title = f"{name.capitalize()} of several inks"
    else:
        title = name.capitalize() if ink is None else f"{ink_title(ink)} {name}"
    return title if side is None else f"{title} on the {side}"


def _amounts(main: Drift, drifts: Sequence[Drift], zones: dict[int, float]) -> str:
    cause = main.figure.cause
    form, at = "+.2f" if cause is Cause.DENSITY else "+.1f", _AT.get(cause, "")
    if zones:
        ways = [{zone: move for zone, move in zones.items() if (move > 0) is up} for up in (True, False)]
        return " and ".join(f"{max(way.values(), key=abs):+.2f} in {zone_list(list(way))}" for way in ways if way)
    if main.shared:
        return f"({', '.join(f'{ink_word(d.figure.ink or str())} {_size(d):{form}}' for d in drifts)}){at}"
    if main.figure.axis is not None:
        by_axis = sorted((drift.figure.axis or 0, _size(drift)) for drift in drifts)
        return ", ".join(f"Δ{'Lab'[axis]}* {size:+.1f}" for axis, size in by_axis)
    return f"{_size(main):{form}}{at}"


def _solid(drift: Drift, track: Track) -> str:
    """Dot gain with a steady solid is not cured by the ink keys."""
    if drift.figure.cause is not Cause.DOT_GAIN or drift.shared:
        return ""
    solid = replace(drift.figure, cause=Cause.DENSITY)
    moved = next((other for other in track.drifts if other.figure == solid), None)
    return f", solid {_size(moved):+.2f}" if moved else ", solid steady" if solid in track.figures else ""
