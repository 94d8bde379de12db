"""A pressroom's month, with faults that branch off it, as judged sheets; and what the trends make of them."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
from msgspec.structs import replace

from benchmarks.presses import Plant, standard_of
from qcd.colorimetry.cie import to_sheet
from qcd.config import Condition
from qcd.models.training import model_of_aim
from qcd.quality import jobs, trends
from qcd.quality.judge import judge
from qcd.quality.records import Judgement
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator.press import Fault, Press
from qcd.terms import JobStage, Role, Verdict

# Density, dot gain and their correlation from pull to pull; and how much denser the strip prints than the chart.
QUIET, USUAL, NOISY = (0.007, 0.12, 0.5, 0), (0.01, 0.4, 0.5, 0), (0.02, 0.8, 0.5, 0)
WANDERING, AT_THE_GRIPPER = (0.015, 0.6, 0.7, 0), (0.01, 0.4, 0.5, 0.08)
Noise = tuple[float, float, float, float]
_START, _BETWEEN_PULLS = datetime(2027, 1, 4, 6, tzinfo=UTC), timedelta(minutes=5)


@dataclass(frozen=True)
class Cause:
    ink: str
    cause: str
    direction: int
    zone: int | None = None

    def fault(self, density: float, points: float = 0.0) -> Fault:
        if self.zone is not None:
            return Fault(keys={self.ink: {self.zone: self.direction * density}})
        if self.cause == "density":
            return Fault(density={self.ink: self.direction * density})
        return Fault(tvi={self.ink: self.direction * points})

    def is_named_by(self, signal: trends.Signal) -> bool:
        zones = () if self.zone is None else (self.zone,)
        return (signal.ink, signal.cause, signal.direction, signal.zones) == (
            self.ink,
            self.cause,
            self.direction,
            zones,
        )


@dataclass(frozen=True)
class Pulled:
    job: int
    at: datetime
    judgement: Judgement
    # By the product's own rule, which needs job names.
    role: Role
    # Neither part of the make-ready, as the operator knows it, nor of a job that is faulty throughout.
    steady: bool
    of_a_bad_job: bool


@dataclass(frozen=True)
class Trial:
    kind: str
    # How many of the month's sheets came before it.
    start: int
    cause: Cause
    sheets: list[Pulled]


@dataclass
class Month:
    sheets: list[Pulled] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    # For each job whose sheets all failed, whether the product's rule reports it.
    never_in: list[bool] = field(default_factory=list)


def from_chart(plant: Plant, press: Press) -> Standard:
    """One ordinary pull of the chart, with its own set-up."""
    return standard_of(to_sheet(press.pull(plant.chart)))


def from_strips(plant: Plant, press: Press) -> Standard:
    return standard_of(*(to_sheet(press.pull(plant.strip)) for _ in range(3)))


def from_aim(plant: Plant, press: Press) -> Standard:
    """Lab only, and as far from where the press runs as one pull is."""
    measured = to_sheet(press.pull(plant.chart))
    aim = Sheet(measured.layout, measured.lab, None)
    model = model_of_aim(aim)
    return Standard(Condition(), model, aim, model, aim, baseline_is_aim=True)


Start = Callable[[Plant, Press], Standard]


class Room:
    def __init__(self, plant: Plant, noise: Noise, seed: Sequence[int], start: Start = from_chart) -> None:
        self.plant, self.random = plant, np.random.default_rng([*plant.name.encode(), *seed])
        density, tvi, correlation, gripper = noise
        seeds = self.random.integers(2**32, size=2).tolist()
        first = plant.press(seeds[0], correlation, density, tvi, gripper=gripper * (start is from_strips))
        first.set_up()
        self.standard = start(plant, first)
        self.press = plant.press(seeds[1], correlation, density, tvi, gripper=gripper)
        self.job, self.at, self.pulls, self.bad_job = 0, _START, [], False

    def branch(self) -> "Room":
        """A room that goes on from here by itself."""
        other = deepcopy(self, {id(shared): shared for shared in (self.plant, self.standard)})
        (other.random,) = self.random.spawn(1)
        return other

    def cause(self) -> Cause:
        ink, direction = str(self.random.choice(self.plant.strip.inks)), int(self.random.choice([-1, 1]))
        if self.plant.strip.zones:
            return Cause(ink, "density", direction, int(self.random.choice(self.plant.strip.zones)))
        return Cause(ink, str(self.random.choice(["density", "dot_gain"])), direction)

    def judge(self, fault: Fault | None = None) -> Judgement:
        return judge(to_sheet(self.press.pull(self.plant.strip, fault)), self.standard)

    def pull(self, fault: Fault | None = None, steady: bool = True) -> Pulled:
        self.at += _BETWEEN_PULLS
        # Only what the trends read is kept.
        found = self.judge(fault)
        found = Judgement(found.verdict, findings=replace(found.findings, checks=(), figures=None))
        role = Role.MAKE_READY
        if found.verdict != Verdict.HELD:
            self.pulls.append(jobs.JobPull(self.at, found.verdict))
            role = jobs.replay(self.pulls, has_ended=False)[1][-1]
        return Pulled(self.job, self.at, found, role, steady and not self.bad_job, self.bad_job)

    def make_ready(self, fault: Fault) -> Iterator[Pulled]:
        """Starts a job with up to three sheets, on which the operator closes in from about 0.1 D and 3 points out."""
        self.press.set_up()
        self.job, self.at, self.pulls = self.job + 1, self.at + 4 * _BETWEEN_PULLS, []
        inks, steps = self.plant.strip.inks, int(self.random.integers(4))
        errors = self.random.normal(0, [[0.1], [3]], (2, len(inks)))
        for step in range(steps, 0, -1):
            density, tvi = (dict(zip(inks, row, strict=True)) for row in (errors * step / steps).tolist())
            yield self.pull(fault + Fault(density, tvi), steady=False)

    def length(self) -> int:
        return int(self.random.integers(1, 41))


def play(room: Room, job_count: int, steps: dict[str, tuple[float, float]], ramp_every: int = 0) -> Month:
    """Each of `steps`, in density and points, branches off after every job's fifth pull in tolerance."""
    month = Month()
    for job in range(job_count):
        room.bad_job = False
        if ramp_every and job % ramp_every == ramp_every // 2:
            month.trials += [_ramp(room.branch(), kind, len(month.sheets)) for kind in RAMPS]
        # One job in forty has an ink far too weak from start to end.
        room.bad_job = job % 40 == 25
        fault = Fault({str(room.random.choice(room.plant.strip.inks)): -0.35} if room.bad_job else {})
        month.sheets += room.make_ready(fault)
        for number in range(1, 1 + room.length()):
            month.sheets.append(room.pull(fault))
            if number == 5 and all(sheet.role == Role.PRODUCTION for sheet in month.sheets[-5:]):
                for kind, size in steps.items():
                    branch = room.branch()
                    cause = branch.cause()
                    sheets = [branch.pull(cause.fault(*size)) for _ in range(10)]
                    month.trials.append(Trial(kind, len(month.sheets), cause, sheets))
        if room.pulls and all(pull.verdict == Verdict.FAIL for pull in room.pulls):
            month.never_in.append(jobs.replay(room.pulls, has_ended=True)[0] == JobStage.ABANDONED)
    return month


# In set-ups of 0.03 D or 1 point: what each pull adds, and what each job adds.
RAMPS = {"within a job": (0.1, 0.0), "across jobs": (0.03, 0.0), "job by job": (0.0, 0.5)}


def _ramp(room: Room, kind: str, start: int) -> Trial:
    """Up to the third production sheet in a row that fails, and would not have without the ramp."""
    cause, sheets, size, failures = room.cause(), [], 0.0, 0
    each_pull, each_job = RAMPS[kind]
    while True:
        size += each_job
        sheets += room.make_ready(cause.fault(0.03 * size, size))
        for _ in count() if kind == "within a job" else range(room.length()):
            size += each_pull
            sheets.append(room.pull(cause.fault(0.03 * size, size)))
            if sheets[-1].judgement.verdict == Verdict.FAIL and sheets[-1].role == Role.PRODUCTION:
                without = room.press.chart(room.plant.strip, room.press.last_change + cause.fault(-0.03 * size, -size))
                failures = (failures + 1) * (judge(to_sheet(without), room.standard).verdict != Verdict.FAIL)
            else:
                failures = 0
            if failures == 3 or size > 12:
                return Trial(kind, start, cause, sheets)


@dataclass
class Score:
    steady_sheets: int = 0
    under_alert: int = 0
    false_alerts: list[trends.Signal] = field(default_factory=list)
    # By kind of trial: whether each was named in time, and whether that was with no other new alert.
    named: dict[str, list[bool]] = field(default_factory=dict)
    named_alone: dict[str, list[bool]] = field(default_factory=dict)

    def add(self, other: "Score") -> None:
        self.steady_sheets += other.steady_sheets
        self.under_alert += other.under_alert
        self.false_alerts += other.false_alerts
        for kind, outcomes in other.named.items():
            self.named.setdefault(kind, []).extend(outcomes)


def score(months: Sequence[Month], with_names: bool) -> Score:
    """An alert is false if it opens in any but a bad job, make-ready included."""

    def advance(step: trends.Step, sheet: Pulled) -> trends.Step:
        if sheet.judgement.verdict == Verdict.HELD or (with_names and sheet.role != Role.PRODUCTION):
            return step
        return trends.advance(
            step.state, sheet.judgement, trends.Pull(sheet.at, str(sheet.job) if with_names else None)
        )

    def new(before: trends.Step, after: trends.Step) -> list[trends.Signal]:
        return [signal for signal in after.signals if signal.subject not in [old.subject for old in before.signals]]

    found = Score()
    for month in months:
        steps = [trends.Step(trends.TrendState(), ())]
        for sheet in month.sheets:
            steps.append(advance(steps[-1], sheet))
            found.false_alerts += () if sheet.of_a_bad_job else new(*steps[-2:])
            found.steady_sheets += sheet.steady
            found.under_alert += sheet.steady and bool(steps[-1].signals)
        for trial in month.trials:
            step, named = steps[trial.start], False
            for sheet in trial.sheets[: -1 if trial.kind in RAMPS else None]:
                step = advance(step, sheet)
                if named := any(map(trial.cause.is_named_by, step.signals)):
                    break
            found.named.setdefault(trial.kind, []).append(named)
            found.named_alone.setdefault(trial.kind, []).append(named and len(new(steps[trial.start], step)) <= 1)
    return found
