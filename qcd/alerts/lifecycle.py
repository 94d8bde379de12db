"""What a sheet's verdict does to its condition's tolerance alert. Pure."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, structs

from qcd.quality.records import Judgement
from qcd.terms import Verdict

PASSES_TO_RESOLVE = 3
FAILURES_TO_ESCALATE = 3
# A failure of the same ink, within both of these of the resolution, is the same fault and reopens the same alert.
REOPENING_SHEETS, REOPENING_TIME = 20, timedelta(hours=2)
STAYED_IN = "This fault has not come back"

Step = Literal["raise", "mending", "resolve", "retire", "wait"]


class Run(Struct, frozen=True):
    """The sheets since the alert opened."""

    failures_in_a_row: int = 0
    passes_in_a_row: int = 0
    last_failure_at: datetime | None = None
    sheets_since_resolved: int = 0
    blamed_inks: frozenset[str] = frozenset()
    # The inks that the last failing sheet showed, or just the one that it blamed.
    suspect_inks: frozenset[str] = frozenset()
    # The last failing sheet's first step of advice: its ink, its cause, and whether that had risen.
    first_step: tuple[str | None, str, bool] | None = None
    # The alert's message at that failure.
    failure: str | None = None

    def is_shown_by(self, judgement: Judgement) -> bool:
        spots = {spot.name for spot in judgement.findings.spots if spot.de00 is not None}
        return self.suspect_inks <= _inks_shown(judgement) | spots

    def blames_other_inks(self, failure: Judgement) -> bool:
        blamed = _blamed(failure)
        return bool(blamed and self.blamed_inks and not blamed & self.blamed_inks)

    def is_other_fault(self, before: "Run") -> bool:
        return before.failure is not None and self.first_step != before.first_step

    def is_news(self, before: "Run") -> bool:
        """Another ink is to blame, or the correction went too far."""
        now, then = self.first_step, before.first_step
        overcorrected = now is not None and then is not None and now[:2] == then[:2] and now[2] != then[2]
        return overcorrected or self.blamed_inks != before.blamed_inks


def advance(run: Run, is_open: bool, judgement: Judgement, at: datetime, late: bool = False) -> tuple[Run, Step]:
    """A sheet that came in its turn is later than every other, whatever the clocks say."""
    if late and run.last_failure_at and at < run.last_failure_at:
        return run, "wait"
    if judgement.verdict == Verdict.FAIL:
        blamed = _blamed(judgement)
        first_step = next(((step.ink, step.cause, step.change > 0) for step in judgement.findings.advice), None)
        return Run(
            run.failures_in_a_row + 1, 0, at, 0, run.blamed_inks | blamed, blamed or _inks_shown(judgement), first_step
        ), "raise"
    if not run.is_shown_by(judgement):
        # Without the ink that failed, it says nothing of a recovery.
        return run, "wait"
    if is_open:
        passes = run.passes_in_a_row + 1 if judgement.verdict == Verdict.PASS else 0
        run = structs.replace(run, failures_in_a_row=0, passes_in_a_row=passes)
        return run, "resolve" if passes >= PASSES_TO_RESOLVE else "mending"
    run = structs.replace(run, sheets_since_resolved=run.sheets_since_resolved + 1)
    return run, "retire" if run.sheets_since_resolved >= REOPENING_SHEETS else "wait"


def _blamed(judgement: Judgement) -> frozenset[str]:
    spots = (spot.name for spot in judgement.findings.spots if spot.verdict == Verdict.FAIL)
    return frozenset(filter(None, [judgement.ink, *spots]))


def _inks_shown(judgement: Judgement) -> frozenset[str]:
    changes = judgement.findings.inks.items()
    return frozenset(ink for ink, change in changes if (change.density_change, change.tvi_change) != (None, None))
