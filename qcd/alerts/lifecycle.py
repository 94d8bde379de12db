"""What a sheet's verdict does to its condition's tolerance alerts. Pure."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from msgspec import Struct, structs

from qcd.quality.diagnosis.records import Cause
from qcd.quality.records import Judgement
from qcd.terms import Verdict

PASSES_TO_RESOLVE = 3
FAILURES_TO_ESCALATE = 3
# A failure of the same ink, within both of these of the resolution, is the same fault and reopens the same alert.
REOPENING_SHEETS, REOPENING_TIME = 20, timedelta(hours=2)
STAYED_IN = "This fault has not come back"
# No change of paper calls for this much change in a spot's density.
_OWN_DENSITY = 0.15

Step = Literal["raise", "mending", "resolve", "retire", "wait"]
_Key = TypeVar("_Key")


class Run(Struct, frozen=True):
    """The sheets since the alert opened."""

    failures_in_a_row: int = 0
    passes_in_a_row: int = 0
    last_failure_at: datetime | None = None
    sheets_since_resolved: int = 0
    blamed_inks: frozenset[str] = frozenset()
    # The inks that the last failing sheet showed, or just those that it blamed or had over a limit.
    suspect_inks: frozenset[str] = frozenset()
    # The last failing sheet's first step of advice: its ink, its cause, and whether that had risen.
    first_step: tuple[str | None, str, bool] | None = None
    # The alert's message at that failure, and the sheet's id.
    failure: str | None = None
    failed_sheet: int | None = None

    def is_shown_by(self, judgement: Judgement) -> bool:
        spots = {spot.name for spot in judgement.findings.spots if spot.de00 is not None}
        return self.suspect_inks <= _inks_shown(judgement) | spots | _at_fault(judgement)

    def comes_back_in(self, failure: Judgement) -> bool:
        """By the same ink, or by the same cause where no one ink was to blame."""
        blamed, now, then = _blamed(failure), _first_step(failure), self.first_step
        if self.blamed_inks:
            return not self.blamed_inks.isdisjoint(blamed or (step.ink for step in failure.findings.advice))
        return not blamed and (now and now[1]) == (then and then[1])

    def is_other_fault(self, before: "Run") -> bool:
        return before.failure is not None and self.first_step != before.first_step

    def is_news(self, before: "Run") -> bool:
        """Another ink is to blame, or the correction went too far."""
        now, then = self.first_step, before.first_step
        overcorrected = now is not None and then is not None and now[:2] == then[:2] and now[2] != then[2]
        return overcorrected or not self.blamed_inks & self.suspect_inks <= before.blamed_inks


def continued_by(failure: Judgement, open_runs: Mapping[_Key, Run]) -> _Key | None:
    """The open alert that a failure belongs to: that of its own ink, or else the one that failed last.

    It cannot speak for one whose inks it does not show, unless both have the same cause that is no ink's.
    """
    fitting = {
        key: (bool(run.suspect_inks & _blamed(failure)), run.failed_sheet or 0)
        for key, run in open_runs.items()
        if run.is_shown_by(failure) or (not run.blamed_inks and run.comes_back_in(failure))
    }
    return max(fitting, key=fitting.__getitem__, default=None)


def beside(run: Run, failure: Judgement) -> Run:
    """After a failure that belongs to another alert. If it shows this one's inks, their passes start again."""
    return structs.replace(run, passes_in_a_row=0) if run.is_shown_by(failure) else run


def advance(run: Run, is_open: bool, judgement: Judgement, at: datetime, late: bool = False) -> tuple[Run, Step]:
    """A sheet that came in its turn is later than every other, whatever the clocks say."""
    if late and run.last_failure_at and at < run.last_failure_at:
        return run, "wait"
    if judgement.verdict == Verdict.FAIL:
        blamed = _blamed(judgement)
        suspects = _at_fault(judgement) if blamed else _inks_shown(judgement)
        # A spot that was at fault stays so while it fails, whatever else has gone wrong.
        suspects |= run.suspect_inks & _failed_spots(judgement)
        return Run(
            run.failures_in_a_row + 1, 0, at, 0, run.blamed_inks | blamed, suspects, _first_step(judgement)
        ), "raise"
    run = structs.replace(run, failures_in_a_row=0)
    if not run.is_shown_by(judgement):
        # Without the ink that failed, it says nothing of a recovery.
        return run, "wait"
    if is_open:
        passes = run.passes_in_a_row + 1 if judgement.verdict == Verdict.PASS else 0
        run = structs.replace(run, passes_in_a_row=passes)
        return run, "resolve" if passes >= PASSES_TO_RESOLVE else "mending"
    run = structs.replace(run, sheets_since_resolved=run.sheets_since_resolved + 1)
    return run, "retire" if run.sheets_since_resolved >= REOPENING_SHEETS else "wait"


def _blamed(judgement: Judgement) -> frozenset[str]:
    spots, advice = _failed_spots(judgement), judgement.findings.advice
    causes = {step.cause for step in advice} if _over_a_limit(judgement) - spots else set()
    # A surface or a paper that fails the process inks has moved the spots too, and will move the next job's.
    if Cause.SURFACE in causes:
        spots = set()
    elif Cause.PAPER in causes:
        spots &= {step.ink for step in advice if abs(step.change) > _OWN_DENSITY}
    return frozenset(filter(None, [judgement.ink, *spots]))


def _failed_spots(judgement: Judgement) -> set[str]:
    return {spot.name for spot in judgement.findings.spots if spot.verdict == Verdict.FAIL}


def _over_a_limit(judgement: Judgement) -> set[str | None]:
    """The inks, and None for a limit on the whole sheet."""
    return {check.ink for check in judgement.findings.checks if check.binding and check.result == "fail"}


def _at_fault(judgement: Judgement) -> frozenset[str]:
    return _blamed(judgement) | (_inks_shown(judgement) & _over_a_limit(judgement))


def _first_step(judgement: Judgement) -> tuple[str | None, str, bool] | None:
    return next(((step.ink, step.cause, step.change > 0) for step in judgement.findings.advice), None)


def _inks_shown(judgement: Judgement) -> frozenset[str]:
    changes = judgement.findings.inks.items()
    return frozenset(ink for ink, change in changes if (change.density_change, change.tvi_change) != (None, None))
