"""What a report on a job or a period says. A job's holds nothing of any other job, nor of any later time."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from qcd.quality.records import Check, CheckKind
from qcd.quality.wording import check_name
from qcd.store import jobs, pages, selection, views
from qcd.store.selection import Selection, Summary
from qcd.terms import Role, Verdict
from qcd.text import instrument_text
from qcd.web.job import JobPart, job_page
from qcd.web.sheet import SheetPage, sheet_page
from qcd.web.site import Site
from qcd.web.trends import Trends, job_trends, present_trends

# The most sheets, and the most alerts, that a period's report lists. A job's report lists every pull.
MOST_LISTED = 50


class Limit(NamedTuple):
    name: str
    limit: float
    binding: bool


@dataclass(frozen=True)
class Method:
    """How the sheets were measured and judged, whatever the configuration says today."""

    setups: list[pages.Setup]
    instruments: list[str]
    references: list[str]
    limit_sets: list[str]
    density_statuses: list[str]
    # How many sheets were judged by each limit, and how many were over it.
    used: Counter[Limit]
    over: Counter[Limit]


@dataclass(frozen=True)
class JobReportPart:
    job: JobPart
    method: Method
    trends: Trends
    ok_sheets: list[SheetPage]
    alerts: list[pages.Raising]


@dataclass(frozen=True)
class JobReport:
    job: str
    parts: list[JobReportPart]
    # Shown without their messages and notes, in which a person may have named another job.
    corrections: list[jobs.CorrectionRow]


@dataclass(frozen=True)
class PeriodPart:
    total: Summary
    method: Method
    trends: Trends
    days: list[Summary]
    jobs: list[Summary]
    # Those of the chosen verdict, or the failed ones. Oldest first.
    sheets: list[selection.DriftWithInks]
    alerts: list[views.AlertRow]


@dataclass(frozen=True)
class PeriodReport:
    chosen: Selection
    until: datetime
    parts: list[PeriodPart]
    unrouted: int
    # Those about qcd itself, such as a source that was down, belong to no condition.
    alerts: list[views.AlertRow]
    changes: list[views.HistoryRow]
    rejected: list[views.RejectedRow]


def job_report(site: Site, job: str, condition: str | None) -> JobReport:
    page = job_page(site, job, condition)
    return JobReport(job, [_job_part(site, part) for part in page.parts if part.view.row.condition], page.corrections)


def _job_part(site: Site, part: JobPart) -> JobReportPart:
    chosen = Selection(part.view.row.condition, part.view.row.job)
    ok_sheets = [reported_sheet(site, mark.sheet_id) for mark in part.view.row.ok_sheets]
    with site.database.reading() as connection:
        trends, alerts = job_trends(connection, chosen), pages.raisings(connection, chosen)
        part = msgspec.structs.replace(part, pulls=_reported_pulls(connection, chosen.job, part.pulls))
        return JobReportPart(part, _method(connection, chosen), trends, ok_sheets, alerts)


def reported_sheet(site: Site, sheet_id: int) -> SheetPage:
    page = sheet_page(site, sheet_id)
    with site.database.reading() as connection:
        if page.view.reading.file_name not in pages.misnamed_files(connection, page.job):
            return page
    return replace(page, view=replace(page.view, reading=page.view.reading.with_changes(file_name=pages.WITHHELD)))


def _reported_pulls(
    connection: Connection, job: str | None, pulls: list[selection.DriftWithInks]
) -> list[selection.DriftWithInks]:
    misnamed = pages.misnamed_files(connection, job)
    return [pull.with_changes(file_name=pages.WITHHELD) if pull.file_name in misnamed else pull for pull in pulls]


def period_report(site: Site, chosen: Selection) -> PeriodReport:
    """A verdict chooses only which sheets are listed. With a job, the report is on that part of the job alone."""
    until, every = chosen.until or datetime.now(UTC), replace(chosen, verdict=None)
    with site.database.reading() as connection:
        totals = selection.summary_rows(connection, every, "condition")
        parts = [_period_part(site, connection, chosen, total) for total in totals if total.condition]
        period = chosen.since, until, 0 if chosen.job else MOST_LISTED
        history, rejected = views.model_history.c.time, views.rejected_files.c.received_at
        return PeriodReport(
            chosen,
            until,
            parts,
            sum(total.held for total in totals if not total.condition),
            [] if chosen.job else pages.alerts_during(connection, None, chosen.since, until),
            views.during(connection, views.HistoryRow, history, *period, condition=chosen.condition)[::-1],
            views.during(connection, views.RejectedRow, rejected, *period)[::-1],
        )


def _period_part(site: Site, connection: Connection, chosen: Selection, total: Summary) -> PeriodPart:
    listed = replace(chosen, condition=total.condition, verdict=chosen.verdict or Verdict.FAIL)
    chosen = replace(listed, verdict=None)
    first, last = pages.received_between(connection, chosen)
    period = chosen.since or first, max(chosen.until or datetime.now(UTC), last)
    pulls = [row for row in selection.drift_rows(connection, listed, MOST_LISTED)[::-1] if row.role != Role.REFERENCE]
    return PeriodPart(
        total,
        _method(connection, chosen),
        job_trends(connection, chosen) if chosen.job else present_trends(site, connection, chosen),
        selection.summary_rows(connection, chosen, "day"),
        [row for row in selection.summary_rows(connection, chosen, "job") if row.job],
        _reported_pulls(connection, chosen.job, pulls),
        [] if chosen.job else pages.alerts_during(connection, chosen.condition, *period),
    )


class _Status(msgspec.Struct, frozen=True):
    density_status: str | None = None


class _Present(msgspec.Struct, frozen=True):
    """A part of the findings whose contents do not matter here."""


class _Checked(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A Check without its value."""

    name: str
    limit: float
    binding: bool
    result: str
    kind: str | None = None
    ink: str | None = None


class _Judged(msgspec.Struct, frozen=True):
    """How a sheet was judged, without its figures. A year of sheets has few kinds of these, so they are counted."""

    checks: tuple[_Checked, ...] = ()
    against: str = "baseline"
    from_ok_sheet: _Present | None = None
    limit_set: str | None = None
    figures: _Status = _Status()


def _method(connection: Connection, chosen: Selection) -> Method:
    used: Counter[Limit] = Counter()
    over: Counter[Limit] = Counter()
    ways: set[tuple[str | None, ...]] = set()
    kinds = Counter(map(msgspec.json.Decoder(_Judged).decode, pages.findings_used(connection, chosen)))
    for found, sheets in kinds.items():
        ways.add(("OK sheet" if found.from_ok_sheet else found.against, found.limit_set, found.figures.density_status))
        results = [(_limit(check), check.result) for check in found.checks]
        used.update({limit: sheets for limit, result in results if result != "not evaluated"})
        over.update({limit: sheets for limit, result in results if result == "fail"})
    references, limit_sets, statuses = (sorted(filter(None, {way[n] for way in ways})) for n in range(3))
    setups = pages.setups_used(connection, chosen)
    instruments = {
        instrument_text(s.instrument, s.serial_number, s.backing) or "not stated in the files" for s in setups
    }
    return Method(setups, sorted(instruments), references, limit_sets, statuses, used, over)


@lru_cache(maxsize=1024)
def _limit(checked: _Checked) -> Limit:
    """A sheet records only the ink nearest to each ink tolerance, so those go by one name."""
    check = msgspec.convert(msgspec.to_builtins(checked) | {"value": None}, Check)
    is_of_any_ink = check.ink is not None and check.kind not in (CheckKind.LIMIT, CheckKind.SPOT, CheckKind.SPOT_TONE)
    return Limit(f"Any ink's {check_name(check.kind)}" if is_of_any_ink else check.name, check.limit, check.binding)
