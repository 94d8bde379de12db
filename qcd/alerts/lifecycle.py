"""What a sheet's verdict does to its condition's tolerance alert. Pure."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, structs

from qcd.quality.records import Judgement
from qcd.terms import Verdict

PASSES_TO_RESOLVE = 3
FAILURES_TO_ESCALATE = 3
# A failure within this many sheets of the resolution is the same fault, and reopens the same alert.
REOPENING_SHEETS = 20

Step = Literal["raise", "resolve", "retire", "wait"]


class Run(Struct, frozen=True):
    """The sheets since the alert opened."""

    failures_in_a_row: int = 0
    passes_in_a_row: int = 0
    last_failure_at: datetime | None = None
    sheets_since_resolved: int = 0
    blamed_inks: frozenset[str] = frozenset()
    # The inks that the last failing sheet showed, or just the one that it blamed.
    suspect_inks: frozenset[str] = frozenset()


def advance(run: Run, is_open: bool, judgement: Judgement, measured_at: datetime) -> tuple[Run, Step]:
    verdict, blamed = judgement.verdict, frozenset(filter(None, [judgement.ink]))
    shown = frozenset(
        ink for ink, change in judgement.inks.items() if (change.density_change, change.tvi_change) != (None, None)
    )
    if verdict == Verdict.FAIL:
        last = max(measured_at, run.last_failure_at or measured_at)
        return Run(run.failures_in_a_row + 1, 0, last, 0, run.blamed_inks | blamed, blamed or shown), "raise"
    if run.last_failure_at is None or measured_at < run.last_failure_at or not run.suspect_inks <= shown:
        # Printed before the failure, or without the ink that failed, so it says nothing of a recovery.
        return run, "wait"
    if is_open:
        passes = run.passes_in_a_row + 1 if verdict == Verdict.PASS else 0
        run = structs.replace(run, failures_in_a_row=0, passes_in_a_row=passes)
        return run, "resolve" if passes >= PASSES_TO_RESOLVE else "wait"
    run = structs.replace(run, sheets_since_resolved=run.sheets_since_resolved + 1)
    return run, "retire" if run.sheets_since_resolved >= REOPENING_SHEETS else "wait"
